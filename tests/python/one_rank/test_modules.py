import copy

import pytest
import torch
from runs import assert_same, config, manifest, random_loss, resume, save, small_model, stored_keys
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

import cairn


class Holder(nn.Module):
    def __init__(self, **contents):
        super().__init__()
        for name, value in contents.items():
            if isinstance(value, nn.Parameter | nn.Module):
                setattr(self, name, value)
            else:
                self.register_buffer(name, value)


def test_names_carry_no_wrapper_prefixes_but_keep_a_module_of_their_own():
    def make():
        return Holder(module=nn.Linear(2, 2), first=nn.Linear(2, 2), second=nn.Linear(2, 2))

    model = make()
    expected = copy.deepcopy(model.state_dict())
    model.first = torch.compile(checkpoint_wrapper(model.first), backend="eager")
    model.second = nn.DataParallel(model.second)
    save(torch.compile(nn.DataParallel(model), backend="eager"))
    assert stored_keys() == sorted(expected)
    plain = make()
    resume(plain)
    assert_same(plain.state_dict(), expected)


def test_a_compiled_model_and_a_compiled_step_train_on_after_a_resume():
    def run(steps, settings):
        torch.manual_seed(0)
        model = torch.compile(nn.Linear(4, 2), backend="eager")
        optimizer = torch.optim.AdamW(model.parameters())
        update = torch.compile(lambda: optimizer.step(), backend="eager")
        with cairn.Checkpointer(settings) as checkpoints:
            checkpoints.track("default", model, optimizer)
            for _ in range(checkpoints.resume().step, steps):
                optimizer.zero_grad()
                model(torch.randn(3, 4)).square().sum().backward()
                update()
                checkpoints.end_step()
        return model.state_dict()

    run(2, config())
    assert_same(run(4, config()), run(4, config("unbroken", mode="overlap", every={"steps": 1})))


def test_tied_weights_are_stored_once_and_stay_tied():
    def make():
        model = Holder(embedding=nn.Embedding(5, 3), head=nn.Linear(3, 5, bias=False))
        model.head.weight = model.embedding.weight
        return model, torch.optim.AdamW(model.parameters())

    model, optimizer = make()
    model.head(model.embedding.weight).sum().backward()
    optimizer.step()
    save(model, optimizer)
    assert manifest()["catalog"]["tensors"][-1]["tied_to"] == "embedding.weight"
    other, resumed = make()
    resume(other, resumed)
    assert other.head.weight is other.embedding.weight
    assert_same((other.state_dict(), resumed.state_dict()), (model.state_dict(), optimizer.state_dict()))
    weights = cairn.load_weights("run/state")
    assert weights["head.weight"] is weights["embedding.weight"]


def awkward_tensors():
    with torch.inference_mode():
        inference = torch.randn(3, 2).t()
    tensors = {
        "transposed": torch.randn(3, 5).t(),
        "large_and_strided": torch.randn(1100, 1000).t(),
        "channels_last": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "offset": torch.randn(9)[4:],
        "expanded": torch.randn(1, 3).expand(4, 3),
        "conjugate": torch.randn(3, dtype=torch.complex64).conj(),
        "scalar": torch.randn(()),
        "no_elements": torch.randn(0, 3),
        "inference": inference,
    }
    for dtype in ("bfloat16", "float16", "float64", "float8_e4m3fn", "int8", "int64", "uint16", "bool"):
        tensors[f"of_{dtype}"] = (torch.rand(16) * 9).floor().to(getattr(torch, dtype))
    return tensors


def test_any_strides_and_dtypes_come_back_bit_for_bit():
    model, other = Holder(**awkward_tensors()), Holder(**awkward_tensors())
    save(model)
    resume(other)
    assert_same(other.state_dict(), model.state_dict())
    assert other.channels_last.is_contiguous(memory_format=torch.channels_last)


def test_weights_and_their_state_are_cast_to_the_precision_of_the_run():
    model, other = small_model(), small_model().bfloat16()
    optimizer, resumed = torch.optim.AdamW(model.parameters()), torch.optim.AdamW(other.parameters())
    random_loss(model).backward()
    optimizer.step()
    save(model, optimizer)
    resume(other, resumed)
    assert_same(other[0].weight.data, model[0].weight.data.bfloat16())
    assert_same(resumed.state[other[0].weight]["exp_avg"], optimizer.state[model[0].weight]["exp_avg"].bfloat16())
    assert resumed.state[other[0].weight]["step"].dtype == torch.float32


def test_a_buffer_that_has_grown_resumes_but_is_no_weight_that_fits():
    model = Holder(queue=torch.arange(5.0))
    model.register_buffer("cache", torch.ones(2), persistent=False)
    save(model)
    assert stored_keys() == ["queue"]
    other = Holder(queue=torch.empty(0))
    with cairn.Checkpointer({}) as checkpoints, pytest.raises(cairn.MismatchError, match="queue has the shape"):  # noqa: PT012
        checkpoints.track("default", other)
        checkpoints.load_weights("run/state")
    resume(other)
    assert_same(other.queue, model.queue)


def test_a_buffer_that_starts_as_none_resumes():
    save(model := Holder(centers=torch.rand(2, 3)))
    resume(other := Holder(centers=None))
    assert_same(other.state_dict(), model.state_dict())


class Quantized(nn.Linear):
    scale = None

    def _save_to_state_dict(self, destination, prefix, keep_vars):
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[prefix + "scale"] = torch.tensor(self.scale or 1.0)

    def _load_from_state_dict(self, state, prefix, *rest):
        self.scale = state.pop(prefix + "scale").item()
        super()._load_from_state_dict(state, prefix, *rest)


def test_a_tensor_that_only_state_dict_has_is_exported_and_loaded():
    model, other = Quantized(2, 2), Quantized(2, 2)
    model.scale = 0.5
    save(model, settings=config(plugin="hf_export"))
    assert_same(cairn.load_weights("run/state"), dict(model.state_dict()))
    with cairn.Checkpointer({}) as checkpoints:
        checkpoints.track("default", other)
        checkpoints.load_weights("run/state")
    assert other.scale == 0.5


class WithExtraState(nn.Linear):
    extra = None

    def get_extra_state(self):
        return self.extra

    def set_extra_state(self, state):
        self.extra = state


def test_extra_state_is_kept():
    model, other = nn.Sequential(WithExtraState(2, 2)), nn.Sequential(WithExtraState(2, 2))
    model[0].extra = {"scales": torch.rand(3), "version": (1, 2)}
    save(torch.compile(model, backend="eager"))
    resume(other)
    assert_same(other.state_dict(), model.state_dict())


def test_a_parameter_that_state_dict_hides_is_stored_all_the_same():
    def make():
        model = nn.Linear(2, 2)
        model.register_state_dict_post_hook(lambda module, state, *_: state.update(weight=state.pop("bias") * 0))
        return model

    model, other = make(), make()
    save(model)
    resume(other)
    assert_same(list(other.parameters()), list(model.parameters()))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(3, 3)),
        pytest.param(
            lambda: torch.jit.script(small_model()),
            marks=pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript"),
        ),
    ],
    ids=["parametrized", "scripted"],
)
def test_a_module_that_pytorch_has_rewritten_resumes(make):
    model, other = make(), make()
    save(model)
    resume(other)
    assert_same(other.state_dict(), model.state_dict())


def test_an_embedding_that_its_forward_pass_rescales_can_be_overlapped():
    model = nn.Embedding(4, 3, max_norm=0.1)
    saved = model.weight.detach().clone()
    with cairn.Checkpointer(config(mode="overlap", every={"steps": 1})) as checkpoints:
        checkpoints.track("default", model, torch.optim.SGD(model.parameters()))
        checkpoints.resume()
        checkpoints.end_step()
        model(torch.arange(4))
        checkpoints.end_step()
    assert_same(cairn.load_weights("run/state/step-1")["weight"], saved)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Linear(2, 2, device="meta"), "default/weight is on the meta device.*to_empty"),
        (lambda: [nn.Linear(2, 2), nn.Linear(2, 2)], "several modules of 'default' have a tensor named weight"),
        (lambda: nn.LazyLinear(2), "default/weight has no shape yet"),
        (lambda: Holder(graph=torch.eye(2).to_sparse()), "default/graph is a sparse"),
        (lambda: Holder(wide=torch.ones(2, dtype=torch.complex128)), "default/wide is a tensor of torch.complex128"),
    ],
)
def test_a_tensor_that_cannot_be_stored_is_refused_at_once(make, message):
    with cairn.Checkpointer(config()) as checkpoints, pytest.raises(cairn.UsageError, match=message):
        checkpoints.track("default", make())


def test_an_optimizer_of_another_module_is_refused_and_the_name_stays_free():
    model = small_model()
    with cairn.Checkpointer(config()) as checkpoints:
        with pytest.raises(cairn.UsageError, match=r"parameter of shape \[7, 4\] that is not its module's"):
            checkpoints.track("default", model, torch.optim.SGD(small_model().parameters()))
        checkpoints.track("default", model, torch.optim.SGD(model.parameters()))
