"""Every layout resumes exactly in itself, and loads into every other."""

import itertools

import pytest
import torch
import torch.distributed as dist
from jobs import run_ranks
from layouts import LAYOUTS, Network, trainee_in
from runs import assert_same, config, manifest, program, stored_keys
from safetensors import safe_open

import cairn

NAMES = [f"{layout.__name__}-{size}" for size, layouts in LAYOUTS.items() for layout in layouts]


def named_layouts():
    return {f"{layout.__name__}-{dist.get_world_size()}": layout for layout in LAYOUTS[dist.get_world_size()]}


def train_and_save():
    """Gives each layout's state at steps 2 and 4."""
    states = {}
    for index, (name, layout) in enumerate(named_layouts().items()):
        trainee = trainee_in(layout, seed=0)
        settings = config(name, every={"steps": 2}, mode=["overlap", "async", "sync"][index % 3])
        settings["checkpoint"]["full"] = {"plugin": "ddp_full", "every": {"steps": 2}}
        settings["checkpoint"]["export"] = {"plugin": "hf_export"}
        with cairn.Checkpointer(settings) as checkpoints:
            checkpoints.track("default", trainee.tracked, trainee.optimizer)
            checkpoints.resume()
            checkpoints.save("export")
            for step in range(4):
                trainee.step(step)
                checkpoints.end_step()
                states[name, step + 1] = trainee.state()
    return states


def load_every_checkpoint():
    """Gives the state that each layout loads from each, and the one that it reaches from its own."""
    states = {}
    for (name, layout), (index, source) in itertools.product(named_layouts().items(), enumerate(NAMES)):
        trainee = trainee_in(layout, seed=1)
        stream = "state" if source == name or index % 2 else "full"
        with cairn.Checkpointer({"resume": {"from": f"{source}/{stream}/step-2"}}) as checkpoints:
            checkpoints.track("default", trainee.tracked, trainee.optimizer)
            assert checkpoints.resume().step == 2
            states[name, source] = trainee.state()
            for step in range(2, 4) if source == name else ():
                trainee.step(step)
                checkpoints.end_step()
                states[name, step + 1] = trainee.state()
    return states


def on_every_size(function):
    """Merges the ranks' states, which must agree where they overlap."""
    merged = {}
    for states in itertools.chain.from_iterable(run_ranks(size, function) for size in LAYOUTS):
        for key, state in states.items():
            for name, tensor in state.items():
                assert_same(merged.setdefault(key, {}).setdefault(name, tensor), tensor, f"{key} {name}")
    return merged


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layouts")


@pytest.fixture(scope="module")
def saved(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return on_every_size(train_and_save)


@pytest.fixture(scope="module")
def loaded(folder, saved):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return on_every_size(load_every_checkpoint)


@pytest.mark.parametrize("name", NAMES)
def test_it_loads_what_any_layout_has_saved(name, saved, loaded):
    for source in NAMES:
        assert len(saved[source, 2]) == 4 * len(Network().state_dict())
        assert_same(loaded[name, source], saved[source, 2], source)


@pytest.mark.parametrize("name", NAMES)
def test_it_resumes_to_the_bits_of_an_unbroken_run(name, saved, loaded):
    assert_same(loaded[name, 4], saved[name, 4])
    assert not torch.equal(saved[name, 2]["blocks.b.gain"], saved[name, 4]["blocks.b.gain"])


@pytest.mark.parametrize("name", NAMES)
def test_its_export_has_the_weights_of_the_model_before_it_was_cut(name, folder, saved):
    torch.manual_seed(0)
    assert_same(cairn.load_weights(folder / name / "export/step-0"), dict(Network().state_dict()))
    assert stored_keys(folder / name / "state/step-2") == sorted(saved[name, 2])


def test_only_chunks_take_the_newer_format_and_one_rule_serves_all_ranks(folder, saved):
    formats = {name: manifest(folder / name / "state/latest")["format"] for name in NAMES}
    chunked = {"fsdp-2", "fsdp-3", "tensor_parallel-2", "hsdp-4", "fsdp_over_tensor_parallel-4", "Pipeline-4"}
    assert formats == {name: 2 if name in chunked else 1 for name in NAMES}
    tensors = manifest(folder / "fsdp_over_tensor_parallel-4/state/latest")["catalog"]["tensors"]
    (rule,) = next(tensor for tensor in tensors if tensor["name"] == "blocks.a.up.weight")["layout"]
    assert rule["chunks"] == [{"dimension": 0, "parts": 2, "stride": 1}, {"dimension": 0, "parts": 2, "stride": 2}]


def test_the_counts_of_steps_that_every_rank_reads_lie_together(folder, saved):
    with safe_open(folder / "fsdp-2/state/step-2/default/optim-rank0-shard0.safetensors", "pt") as file:
        is_count = [key.endswith(":step") for key in file.offset_keys()]
    assert any(is_count)
    assert is_count == sorted(is_count)


def test_the_commands_read_a_chunked_checkpoint(folder, saved):
    source = folder / "fsdp-3/state/step-2"
    assert "3 chunks along 0" in program("inspect", source)
    program("verify", source)
    program("convert", source, "converted", "--plugin", "ddp_full")
    program("diff", source, "converted")
    assert manifest("converted")["format"] == 1
