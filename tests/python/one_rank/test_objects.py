import collections
import enum
import functools
import json
import pathlib
import pickle
import random
import sys

import numpy
import pytest
import torch
from runs import assert_same, config, random_loss, resume, save, seed_everything, small_model
from torchdata.stateful_dataloader import StatefulDataLoader
from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler

import cairn
from cairn import _nested

Point = collections.namedtuple("Point", "x y")


class Phase(enum.IntEnum):
    WARM_UP = 1


class Box:
    def __init__(self, state=None):
        self.state = state

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state


LEAVES = [
    None,
    True,
    -(2**100),
    0.1,
    -0.0,
    float("inf"),
    float("-inf"),
    float("nan"),
    complex(1, float("inf")),
    "",
    "t\u00e9xt \0 \udc80",
    b"\xff\0",
    bytearray(b"ab"),
    range(1, 9, 2),
    frozenset({1, "a"}),
    {(1, 2), 3},
    {"tensor": "only looks like a tag"},
    Point(1, (2,)),
    Phase.WARM_UP,
    pathlib.Path("a/b"),
    collections.Counter({3: 1}),
    collections.defaultdict(list, a=[1]),
    collections.deque([1, 2], maxlen=3),
    torch.bfloat16,
    torch.device("cuda", 1),
    torch.Size([2, 3]),
    torch.arange(6).reshape(2, 3).t(),
    torch.ones(0),
    torch.tensor(1.5, dtype=torch.float16),
    torch.nn.Parameter(torch.ones(2)),
    numpy.float32("nan"),
    numpy.float64(2),
    numpy.bool_(True),
    numpy.str_("ab"),
    numpy.datetime64("2020-01-02"),
    numpy.array(3),
    numpy.zeros((0, 2)),
    numpy.arange(12, dtype=">u2").reshape(3, 4).T,
    numpy.broadcast_to(1.0, (2, 2)),
    numpy.array(["a", "bc"]),
    numpy.array([(1, 2.5)], dtype=[("id", "i4"), ("score", "f8")]),
]
KEYS = ["a", "a.b", "a:b", "", "\u00e9\n", 0, "0", 1.5, None, (1, "x"), b"k"]


def random_value(choices, depth):
    kind = choices.choice([list, tuple, dict, collections.OrderedDict]) if depth else None
    if kind in (list, tuple):
        return kind(random_value(choices, choices.randrange(depth)) for _ in range(choices.randrange(5)))
    if kind:
        return kind((key, random_value(choices, choices.randrange(depth))) for key in choices.sample(KEYS, 5))
    return choices.choice(LEAVES)


def test_nested_values_keep_their_types_and_nothing_is_pickled(monkeypatch):
    for name in ("dumps", "dump", "loads", "load", "Pickler", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    choices = random.Random(0)
    state = {"leaves": LEAVES, "trees": [random_value(choices, 4) for _ in range(60)]}
    save(Box(state))
    box = Box()
    resume(box)
    monkeypatch.undo()
    assert_same(box.state, state)
    queue, lists = (
        next(leaf for leaf in box.state["leaves"] if hasattr(leaf, it)) for it in ("maxlen", "default_factory")
    )
    assert (queue.maxlen, lists.default_factory) == (3, list)


def contains_itself():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (lambda step: step, "is of the type function"),
        (Box(), "has a state_dict() of its own"),
        (numpy.array([None]), "is a NumPy array of objects"),
        (collections.defaultdict(lambda: 1), "is of the type defaultdict"),
        ({torch.ones(1): 1}, "has a tensor for a key"),
        (torch.eye(2).to_sparse(), "is a sparse"),
        (contains_itself(), "contains itself"),
    ],
)
def test_a_value_that_cannot_be_stored_is_refused_at_track_with_its_path(value, problem):
    with cairn.Checkpointer(config()) as checkpoints, pytest.raises(cairn.UsageError) as refusal:
        checkpoints.track("box", Box({"outer": [0, {7: value}]}))
    assert str(refusal.value).startswith("the state of 'box'['outer'][1][7]")
    assert problem in str(refusal.value)


def test_a_value_that_turns_up_later_fails_the_save_with_its_path():
    box = Box({})
    with cairn.Checkpointer(config(every={"steps": 1})) as checkpoints:
        checkpoints.track("box", box)
        checkpoints.resume()
        box.state["late"] = print
        with pytest.raises(cairn.UsageError, match=r"'box'\['late'\] is of the type"):
            checkpoints.end_step()
        box.state.clear()


@pytest.mark.parametrize("tag", ["enum", "named_tuple"])
@pytest.mark.parametrize("name", ["builtins:list", "os:getcwd", "this:d"])
def test_a_checkpoint_can_neither_import_nor_call_what_it_names(tag, name):
    with pytest.raises(cairn.MismatchError, match=f"needs the class {name}"):
        _nested.decode(json.dumps({tag: [], "class": name}), None)
    assert "this" not in sys.modules


def test_an_object_that_the_checkpoint_lacks_is_named():
    save(Box(1))
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("default", Box())
        checkpoints.track("new", Box())
        with pytest.raises(cairn.MismatchError, match="the state of 'new' is missing"):
            checkpoints.resume()


def test_a_dict_and_generators_resume():
    def run(seed):
        tracked = {
            "values": {"best": seed},
            "torch": torch.Generator().manual_seed(seed),
            "numpy": numpy.random.default_rng(seed),
        }
        with cairn.Checkpointer(config()) as checkpoints:
            for name, source in tracked.items():
                checkpoints.track(name, source)
            if checkpoints.resume().step == 0:
                checkpoints.end_step()
        return tracked["values"], torch.rand(3, generator=tracked["torch"]), tracked["numpy"].random(3)

    assert_same(run(0), run(1))


def test_a_dict_keeps_the_keys_that_are_new_but_not_those_that_were_deleted():
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("default", values := {"deleted": 1})
        checkpoints.resume()
        values["added"] = values.pop("deleted")
    resume(values := {"deleted": 0, "new": 5})
    assert values == {"added": 1, "new": 5}


def test_a_dict_is_filled_in_place_only_where_the_program_changed_it_in_place():
    def run(train):
        weight, temperature, history = torch.zeros(2), torch.zeros(()), []
        values = {"best": weight, "inner": {"temperature": temperature}, "history": history}
        with cairn.Checkpointer(config()) as checkpoints:
            checkpoints.track("values", values)
            checkpoints.resume()
            if train:
                values["best"] = torch.ones(2)
                temperature += 2
                history.append(3)
                checkpoints.end_step()
        return weight, values["best"], temperature, history

    assert_same(run(train=True), run(train=False))


def test_an_average_of_the_weights_resumes_exactly():
    def run(steps, settings):
        seed_everything(0)
        model = small_model()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        average = torch.optim.swa_utils.AveragedModel(
            model, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(0.5)
        )
        with cairn.Checkpointer(settings) as checkpoints:
            checkpoints.track("default", model, optimizer)
            checkpoints.track("ema", average)
            for _ in range(checkpoints.resume().step, steps):
                optimizer.zero_grad()
                random_loss(model).backward()
                optimizer.step()
                average.update_parameters(model)
                checkpoints.end_step()
        return average

    run(2, config())
    resumed = run(4, config())
    assert_same(resumed.state_dict(), run(4, config("unbroken")).state_dict())
    assert_same(cairn.load_weights("run/state", model="ema")["0.weight"], resumed.module[0].weight.data)


def batches_until(steps, settings, make_loader, seed):
    """Each step's batch, and a number that it draws."""
    torch.manual_seed(seed)
    loader, seen = make_loader(), {}
    with cairn.Checkpointer(settings) as checkpoints:
        checkpoints.track("data", loader)
        checkpoints.resume()
        while checkpoints.progress.step < steps:
            if isinstance(loader.sampler, StatefulDistributedSampler):
                loader.sampler.set_epoch(checkpoints.progress.epoch)
            for batch in loader:
                seen[checkpoints.progress.step] = batch.tolist(), torch.rand(()).item()
                checkpoints.end_step(ends_epoch=checkpoints.progress.epoch_step + 1 == len(loader))
                if checkpoints.progress.step == steps:
                    break
    return seen


SAMPLES = list(range(10))
LOADERS = {
    "shuffled": functools.partial(StatefulDataLoader, SAMPLES, 3, shuffle=True),
    "with workers": functools.partial(StatefulDataLoader, SAMPLES, 3, shuffle=True, num_workers=2),
    "by epoch": lambda: StatefulDataLoader(SAMPLES, 3, sampler=StatefulDistributedSampler(SAMPLES, 1, 0)),
}


@pytest.mark.parametrize("name", LOADERS)
@pytest.mark.parametrize("stop", [2, 4, 6])
def test_a_stateful_data_loader_goes_on_with_the_same_batches_and_random_numbers(name, stop):
    unbroken = batches_until(10, config("unbroken"), LOADERS[name], seed=0)
    first = batches_until(stop, config(), LOADERS[name], seed=0)
    assert first | batches_until(10, config(), LOADERS[name], seed=1) == unbroken


def test_another_number_of_workers_is_refused_at_the_resume_with_the_one_that_works():
    batches_until(2, config(), LOADERS["shuffled"], seed=0)
    with pytest.raises(cairn.MismatchError, match="data can go on only with num_workers=0"):
        batches_until(4, config(), LOADERS["with workers"], seed=0)


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        (torch.utils.data.DataLoader(SAMPLES), "Use torchdata's StatefulDataLoader"),
        (7, "track a dict"),
        (torch.optim.SGD(small_model().parameters()), "Track it with its module"),
    ],
)
def test_what_cannot_be_tracked_gets_a_remedy(source, remedy):
    with cairn.Checkpointer(config()) as checkpoints, pytest.raises(cairn.UsageError, match=remedy):
        checkpoints.track("it", source)
