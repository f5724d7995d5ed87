"""Files that torch.save writes, read by torch_files."""

import argparse
import collections
import io
import math
import os
import pathlib
import random
import re
import zipfile

import numpy
import pytest
import torch
from torch_files_checks import assert_same_bits, converted, flip_bit_of, refusal, repack
from torch_files_host import Damaged, Opened

DTYPES = "float32 bfloat16 float16 float64 complex64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 float8_e4m3fn"
DTYPES += " float8_e5m2 float8_e8m0fnu float8_e4m3fnuz float8_e5m2fnuz float4_e2m1fn_x2"


@pytest.fixture
def saved(tmp_path):
    def save(value, name="a.pt", **options):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        torch.save(value, tmp_path / name, **options)
        return tmp_path / name

    torch.manual_seed(0)
    return save


def network():
    return torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))


def optimizer_state():
    model = torch.nn.Linear(2, 3)
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.ones(2)).sum().backward()
    optimizer.step()
    return optimizer.state_dict()


def test_every_dtype_comes_out_bit_for_bit(cairn, saved):
    noise = torch.randint(0, 256, (6, 40), dtype=torch.uint8)
    weights = {name: noise.clone().view(getattr(torch, name)) for name in DTYPES.split()} | {"bool": noise > 127}
    saved(weights, "no_extension")
    cairn.run("convert", "no_extension", "out", "--plugin=hf_export", "--option=compression=none")
    stored = (cairn.folder / "out/model.safetensors").read_bytes()
    assert stored.count(noise.numpy().tobytes()) == len(DTYPES.split())
    listing = cairn.run("inspect", "no_extension", "--json").decode()
    assert all(f'"{name}"' in listing for name in weights)
    known = {name: tensor for name, tensor in weights.items() if not re.search("fnu|x2", name)}
    assert_same_bits(converted(cairn, saved(known)), known)


@pytest.mark.parametrize("protocol", [2, 5])
def test_views_of_every_kind_come_out_as_their_values(cairn, saved, protocol):
    base, number = torch.randn(6, 8), torch.randn(4, 2, dtype=torch.complex64)
    marked = torch.randn(2)
    marked.note = "an attribute"
    weights = {
        "whole": base,
        "again": base,
        "rows": base[2:5],
        "columns": base[:, 1::3],
        "transposed": base.t(),
        "expanded": base[0, :3].expand(4, 3),
        "overlapping": base.view(-1).unfold(0, 5, 2),
        "scalar": base[3, 3],
        "empty": base[:0],
        "channels_last": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "parameter": torch.nn.Parameter(torch.randn(3)),
        "marked": marked,
        "conjugate": number.conj().t(),
        "negative": number.clone().conj().imag,
    }
    assert weights["negative"].is_neg()
    assert_same_bits(converted(cairn, saved(weights, pickle_protocol=protocol)), weights)


def test_any_slice_of_random_views_has_the_right_elements(saved):
    draw = random.Random(1)
    views = {}
    for index in range(150):
        shape = [draw.randint(1, 6) for _ in range(draw.randint(0, 4))] + [draw.choice([1, 5, 700])] * (index % 2)
        view = torch.randint(0, 127, shape, dtype=draw.choice([torch.int8, torch.int16, torch.int32, torch.int64]))
        view = view[tuple(slice(draw.randrange(size), None, draw.choice([1, 1, 2])) for size in shape)]
        view = view.permute(draw.sample(range(view.dim()), view.dim())) if index % 3 else view
        views[str(index)] = view.expand(3, *view.shape) if index % 5 == 0 else view
    opened = Opened(saved(views))
    for name, view in views.items():
        offset = [draw.randrange(size) * draw.randint(0, 1) for size in view.shape]
        extent = [
            draw.choice([size - at, draw.randint(1, size - at)]) for size, at in zip(view.shape, offset, strict=True)
        ]
        begin, end = sorted(draw.sample(range(math.prod(extent) + 1), 2))
        box = view[tuple(slice(at, at + size) for at, size in zip(offset, extent, strict=True))]
        assert torch.equal(opened.read(name, "default", offset, extent, begin, end), box.reshape(-1)[begin:end]), name
        assert torch.equal(opened.read(name), view), name


def test_views_larger_than_the_buffers_come_out_whole(cairn, saved):
    base = torch.arange(3100 * 3000, dtype=torch.int32).view(3100, 3000)
    weights = {"transposed": base.t(), "column": base[:, 7], "repeated": base.view(-1)[: 1 << 20].expand(2, -1)}
    assert_same_bits(converted(cairn, saved(weights)), weights)


def test_a_file_from_a_big_endian_machine_is_swapped(cairn, saved):
    weights = {"a": torch.randn(1_100_000), "b": torch.randn(3, dtype=torch.complex64), "c": torch.randn(2, 3).t()}

    def swap(name, data):
        if name.startswith("data/"):
            return numpy.frombuffer(data, "u4").byteswap().tobytes()
        return b"big" if name == "byteorder" else data

    repack(saved(weights), swap)
    assert_same_bits(torch.load(cairn.folder / "a.pt"), weights)
    assert_same_bits(converted(cairn, "a.pt"), weights)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_plain_values_keep_their_types(saved, protocol):
    values = {
        "numbers": [None, True, 0, 255, 65535, -1, 2**40, 2**64, -(2**127), 1.0, 0.1, 1e300, -math.inf, 1j],
        "text": ["", 'é"\n\0', "x" * 300, b"", bytes(range(256)), b"a", b"ab", bytearray(b"\xff"), bytearray()],
        "containers": [(), (1,), (1, 2, 3, 4), {1}, frozenset({2}), range(1, 9, 2), collections.deque([1], 3)],
        "dicts": [{1: 2, (3, 4): 5, None: 6}, collections.OrderedDict(a=1), collections.Counter([3, 3])],
        "factories": [collections.defaultdict(list, a=[1]), collections.defaultdict(int)],
        "others": [torch.Size([2]), torch.bfloat16, torch.device("cuda:1"), pathlib.Path("/a/b")],
        "random": random.Random(0).getstate(),
    }
    assert repr(Opened(saved(values, pickle_protocol=protocol)).value()) == repr(values)


def test_numpy_scalars_are_plain_numbers_and_arrays_stay_arrays(saved):
    scalars = [numpy.float64(0.1), numpy.float32(0.5), numpy.int16(-3), numpy.uint64(2**63), numpy.bool_(True)]
    state = numpy.random.RandomState(1).get_state()
    found = Opened(saved({"scalars": scalars, "random": state})).value()
    assert repr(found["scalars"]) == repr([scalar.item() for scalar in scalars])
    assert repr(found["random"]) == repr(state)


def test_a_training_checkpoint_has_its_weights_and_all_the_rest(saved):
    weights, optimizer = network().state_dict(), optimizer_state()
    opened = Opened(saved({"step": 10, "model": weights, "optimizer": optimizer, "a:b": torch.ones(1)}))
    assert opened.weights == [("default", name) for name in weights]
    assert {("checkpoint", "optimizer.state.0.exp_avg"), ("checkpoint", "a_b")} < set(opened.tensors)
    found = opened.value()
    assert_same_bits(found["model"], weights)
    assert_same_bits(found["optimizer"]["state"][1], optimizer["state"][1])
    assert (found["step"], found["optimizer"]["param_groups"]) == (10, optimizer["param_groups"])
    assert Opened(saved(weights)).text() == ""


W = {"fc.weight": torch.ones(2)}
ONE = ["default/fc.weight"]
LAYOUTS = {
    "state_dict": ({"state_dict": W, "ema": W, "epoch": 1}, ONE),
    "model_state_dict": ({"model_state_dict": W, "loss": torch.tensor(1.0)}, ONE),
    "wrapped": ({"app": {"module": W, "optim": {"state": {0: W}, "param_groups": []}}}, ONE),
    "at the top": ({**W, "step": torch.tensor(3), "rng": torch.get_rng_state(), "optimizer": {"state.a": W}}, ONE),
    "a buffer called step": ({**W, "step": torch.tensor(3)}, [*ONE, "default/step"]),
    "one other key": ({"net": W, "rng_states": {"cpu": torch.ones(9)}, "noise": torch.ones(4)}, ONE),
    "several other keys": ({"G": W, "D net": {"model": W}}, ["G/fc.weight", "D_net/fc.weight"]),
    "nested": ({"model": {"a": W, "a._extra_state": W}}, ["default/a.fc.weight"]),
    "a name that is text": ({"model": "resnet", "weights": W}, ONE),
    "a tuple": ((W, {"state": {0: W}, "param_groups": []}, 3), ONE),
    "a list of tensors": ([torch.ones(1)], ["default/0"]),
    "a tensor": (torch.ones(1), ["default/tensor"]),
    "an optimizer": ({"state": {0: W}, "param_groups": []}, []),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_weights_are_found(saved, layout):
    value, names = LAYOUTS[layout]
    assert ["/".join(name) for name in Opened(saved(value)).weights] == names


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        (["module._orig_mod.a.weight", "module.b._orig_mod.weight"], ["a.weight", "b.weight"]),
        (["_orig_mod.module.weight"], ["weight"]),
        (["module.weight", "n_averaged"], ["module.weight", "n_averaged"]),
    ],
)
def test_the_prefixes_of_ddp_and_compile_are_no_part_of_the_names(saved, keys, names):
    assert Opened(saved(dict.fromkeys(keys, torch.ones(1)))).weights == [("default", name) for name in names]


def test_the_user_chooses_among_several_usual_keys(cairn, saved):
    first, second, third = (network().state_dict() for _ in range(3))
    saved({"model": first, "state_dict": second, "more": {"ema.0.999": third}})
    assert re.search(r"PATH#KEY, as in \S*a.pt#model\. The keys are: model, state_dict", refusal(cairn, "a.pt", 2))
    assert_same_bits(converted(cairn, "a.pt#state_dict"), second)
    assert_same_bits(converted(cairn, "a.pt#more.ema.0.999"), third)
    assert "The keys are: model, state_dict, more" in refusal(cairn, "a.pt#modle", 2)


def test_a_folder_of_files_is_one_dict(cairn, saved):
    weights, other = network().state_dict(), network().state_dict()
    saved(weights, "run/net.pth")
    saved(optimizer_state(), "run/optimizer.pt")
    assert list(Opened(cairn.folder / "run").value()) == ["net", "optimizer"]
    assert_same_bits(converted(cairn, "run"), weights)
    assert b"optimizer" in cairn.run("inspect", "run/optimizer.pt").lower()
    saved({"model": other, "epoch": 1}, "run/best.pth.tar")
    assert re.search("name one file.*best, net", refusal(cairn, "run", 2))
    assert_same_bits(converted(cairn, "run#best"), other)


def test_whole_modules_give_their_state_dicts(cairn, saved):
    model = torch.nn.ModuleDict({"model": network(), "sampler": torch.nn.Linear(2, 2, bias=False)})
    model.register_buffer("cache", torch.ones(2), persistent=False)
    assert_same_bits(converted(cairn, saved(model)), model.state_dict())


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_module_gives_its_state_dict(cairn):
    model = network()
    torch.jit.save(torch.jit.script(model), cairn.folder / "a.pt")
    assert_same_bits(converted(cairn, "a.pt"), model.state_dict())


class Command:
    def __init__(self, command):
        self.command = command

    def __reduce__(self):
        return os.system, (self.command,)


def test_nothing_in_a_pickle_is_run(cairn, saved):
    mark = cairn.folder / "ran"
    file = saved({"model": W, "hooks": [Command(f"touch {mark}")], "args": argparse.Namespace(lr=1)})
    assert_same_bits(converted(cairn, file), W)
    opened = Opened(file)
    assert opened.value()["hooks"] == ["opaque posix.system"]
    (warning,) = opened.warnings
    assert warning.endswith("argparse.Namespace at args, posix.system at hooks.0")
    assert not mark.exists()


def test_tensors_beside_an_unknown_model_are_not_taken_for_it(saved):
    with pytest.raises(ValueError, match=r"argparse.Namespace as model.*#ema"):
        Opened(saved({"model": argparse.Namespace(), "ema": W}))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.eye(2).to_sparse(), "a sparse tensor"),
        (lambda: torch.quantize_per_tensor(torch.ones(2), 0.5, 0, torch.qint8), "quantization"),
        (lambda: torch.ones(2, device="meta"), "the meta device"),
        (lambda: torch.ones(2, dtype=torch.complex128), "ComplexDouble"),
        (lambda: torch.zeros(1).expand(1 << 20, 1 << 20), "expanded to more than 1 GiB"),
    ],
)
def test_a_weight_that_cannot_be_read_is_refused_by_name(saved, make, words):
    with pytest.raises(ValueError, match=f"the weight 'odd.weight' in .* is .*{words}"):
        Opened(saved({"model": {**W, "odd.weight": make()}}))
    (warning,) = Opened(saved({"model": W, "optimizer": {"odd": make()}})).warnings
    assert re.search(f"{words}.* at optimizer.odd", warning)


def test_pickles_that_would_never_end_are_refused(saved):
    cycle, doubling, deep = [], [], []
    cycle.append(cycle)
    for _ in range(60):
        doubling = [doubling, doubling]
    for _ in range(101):
        deep = [deep]
    for value, words in ((cycle, "contains itself"), (doubling, "repeat each other"), (deep, "more than 100 deep")):
        with pytest.raises(Damaged, match=words):
            Opened(saved({"model": W, "value": value}))


def test_a_view_beyond_its_storage_is_damage(saved):
    file = saved(W)
    repack(file, lambda name, data: data[:-1] if name == "data/0" else data)
    with pytest.raises(Damaged, match="reaches beyond data/0"):
        Opened(file)


def test_a_flipped_bit_is_damage(cairn, saved):
    weight = torch.randn(100)
    flip_bit_of(saved({"w": weight}), weight, 399)
    assert re.search(r"a.pt is damaged.*\(data/0\) do not match their CRC-32", refusal(cairn, "a.pt", 1))
    file = saved({"weight": weight})
    file.write_bytes(file.read_bytes().replace(b"weight", b"weighu"))
    assert "(data.pkl) do not match" in refusal(cairn, "a.pt", 1)


def test_no_slice_of_a_damaged_storage_is_given_until_checks_are_deferred(saved):
    weight = torch.randn(100)
    file = saved({"bad": weight, "good": torch.ones(3)})
    flip_bit_of(file, weight, 399)
    opened = Opened(file)
    for _ in range(2):
        with pytest.raises(Damaged):
            opened.read("bad", end=10)
    assert torch.equal(opened.read("good"), torch.ones(3))
    opened.defer_checks()
    assert torch.equal(opened.read("bad", end=10), weight[:10])
    with pytest.raises(Damaged):
        opened.finish_checks()
    with pytest.raises(Damaged):
        opened.read("bad", end=10)


def test_a_storage_is_read_once_in_order_and_verified_once(saved):
    opened = Opened(saved({"w": torch.randn(1 << 20)}))
    opened.defer_checks()
    for part in range(4):
        opened.read("w", begin=part << 18, end=(part + 1) << 18)
    opened.finish_checks()
    assert opened.bytes_read < 1.05 * (4 << 20)
    opened.bytes_read = 0
    opened.read("w", begin=5, end=10)
    assert opened.bytes_read == 20


def test_a_file_that_was_written_without_crcs_is_read(cairn, saved):
    weights = network().state_dict()
    torch.serialization.set_crc32_options(False)
    try:
        file = saved(weights)
    finally:
        torch.serialization.set_crc32_options(True)
    assert_same_bits(converted(cairn, file), weights)
    assert "saved without CRCs" in cairn.log_of("verify", file)
    assert "without CRCs" not in cairn.log_of("verify", saved(weights))


def test_each_kind_of_wrong_file_has_its_own_message_and_remedy(cairn, saved):
    file = saved(W, _use_new_zipfile_serialization=False)
    assert "before PyTorch 1.6" in refusal(cairn, file, 2)
    assert_same_bits(converted(cairn, saved(torch.load(file, map_location="cpu"))), W)

    repack(file, compression=zipfile.ZIP_DEFLATED)
    assert "zip -0 -r" in refusal(cairn, file, 2)
    repack(file)
    assert_same_bits(converted(cairn, file), W)

    file.write_bytes(file.read_bytes()[:-30])
    assert "is cut short" in refusal(cairn, file, 1)

    other = io.BytesIO()
    numpy.savez(other, a=numpy.ones(1))
    file.write_bytes(other.getvalue())
    assert "not one that torch.save or torch::save wrote" in refusal(cairn, file, 2)

    saved(W, "clone/model.pt").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal(cairn, "clone", 2)
    assert "git lfs pull" in refusal(cairn, "clone/model.pt", 2)


@pytest.mark.filterwarnings("ignore")
def test_a_lightning_checkpoint_gives_its_weights_and_its_optimizer(cairn):
    import lightning  # It is slow to import, and only this test needs it.

    class Learner(lightning.LightningModule):
        def __init__(self, width=3):
            super().__init__()
            self.save_hyperparameters()
            self.model = torch.nn.Linear(2, width)

        def training_step(self, batch):
            return self.model(batch).sum()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    learner = Learner()
    trainer = lightning.Trainer(accelerator="cpu", max_steps=2, barebones=True, default_root_dir=cairn.folder)
    trainer.fit(learner, torch.utils.data.DataLoader(torch.ones(4, 2)))
    trainer.save_checkpoint(cairn.folder / "last.ckpt")
    assert_same_bits(converted(cairn, "last.ckpt"), learner.state_dict())
    found = Opened(cairn.folder / "last.ckpt").value()
    assert found["global_step"] == 2
    assert_same_bits(found["optimizer_states"][0]["state"][0], trainer.optimizers[0].state_dict()["state"][0])
