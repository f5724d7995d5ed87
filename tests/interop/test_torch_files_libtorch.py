"""The archives that torch::save writes. Python's torch.jit.load and optimizers say what they must hold."""

import subprocess

import pytest
import torch
from programs import BUILD_DIR
from torch_files_checks import assert_same_bits, converted
from torch_files_host import Opened

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
OPTIONS = {
    "SGD": {"momentum": 0.25},
    "Adam": {"amsgrad": True},
    "AdamW": {"betas": (0.5, 0.75)},
    "RMSprop": {"momentum": 0.25, "centered": True},
    "Adagrad": {},
}


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    subprocess.run(BUILD_DIR / "tests/bin/write_torch_archives", cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("file", ["model.pt", "under_keys.pt", "together.pt"])
def test_a_module_has_its_dotted_names(cairn, archives, file):
    weights = torch.jit.load(archives / "model.pt").state_dict()
    assert {"model.0.weight", "head.seen"} < set(weights)
    assert_same_bits(converted(cairn, archives / file), weights)


def test_tensors_are_named_by_their_positions(cairn, archives):
    assert_same_bits(converted(cairn, archives / "tensor.pt"), {"0": torch.arange(6).view(2, 3).t()})
    assert_same_bits(converted(cairn, archives / "vector.pt"), {"0": torch.arange(2), "1": torch.arange(3)})


@pytest.mark.parametrize("name", OPTIONS)
def test_an_optimizer_has_the_state_dict_of_pythons(archives, name):
    parameters = [torch.zeros(shape) for shape in ((3, 2), (3,), (1, 3), (1,))]
    optimizer = getattr(torch.optim, name)(
        [{"params": parameters[:3]}, {"params": parameters[3:]}], 0.5, **OPTIONS[name]
    )
    for index in range(1, 4):
        parameters[index].grad = torch.full_like(parameters[index], index)
    for _ in range(3):
        optimizer.step()
    expected = optimizer.state_dict()

    opened = Opened(archives / f"{name}.pt")
    found = opened.value()
    assert opened.weights == []
    for group, python_group in zip(found["param_groups"], expected["param_groups"], strict=True):
        assert {"params", "lr", "weight_decay", *OPTIONS[name]} <= set(group)
        assert group == {key: python_group[key] for key in group}
    assert list(found["state"]) == list(expected["state"])
    for position, state in expected["state"].items():
        if "step" in state:
            assert repr(found["state"][position].pop("step")) == str(int(state.pop("step")))
        torch.testing.assert_close(found["state"][position], state)


@pytest.mark.parametrize("file", ["under_keys.pt", "together.pt"])
def test_an_archive_has_its_optimizer_beside_the_module(archives, file):
    found, alone = Opened(archives / file).value(), Opened(archives / "AdamW.pt").value()
    assert repr(found["optimizer"]) == repr(alone)
    if file == "under_keys.pt":
        assert (found["step"].item(), found["epoch"]) == (3, 1)
