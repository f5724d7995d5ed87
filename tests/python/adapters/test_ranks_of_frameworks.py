import os

import huggingface_runs
import lightning_runs
import pytest
import torch.distributed as dist
from framework_runs import assert_same, config, expect_preemption, saved_steps, terminate
from jobs import run_ranks
from lightning.pytorch.plugins.environments import TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy, ModelParallelStrategy
from torch.distributed.fsdp import fully_shard
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader
from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def terminate_second_rank():
    if dist.get_rank() == 1:
        terminate()


class Sharded(lightning_runs.Model):
    def configure_model(self):
        fully_shard(self.net, mesh=self.device_mesh["data_parallel"])


def ordinary_loader():
    return DataLoader(lightning_runs.Samples(28), 2, shuffle=True)


def stateful_loader():
    samples = lightning_runs.Samples(28)
    return StatefulDataLoader(samples, 2, sampler=StatefulDistributedSampler(samples))


def fit_on_two(settings, *callbacks, sharded, loader):
    """An epoch has 7 batches, as on one rank."""
    return lightning_runs.fit(
        settings,
        *callbacks,
        make_model=Sharded if sharded else lightning_runs.Model,
        loader=loader,
        strategy=ModelParallelStrategy(2, 1) if sharded else DDPStrategy(),
        devices=2,
        plugins=[TorchElasticEnvironment()],
    )


def resume_lightning(sharded, loader):
    settings, options = config(every=100, plugin="zero_sharded"), {"sharded": sharded, "loader": loader}
    for batch in (7, 11):
        expect_preemption(fit_on_two, settings, lightning_runs.At(batch, terminate_second_rank), **options)
    assert_same(fit_on_two(settings, **options), fit_on_two(None, **options))


@pytest.mark.parametrize(
    ("sharded", "loader"), [(False, ordinary_loader), (True, stateful_loader)], ids=["DDP", "FSDP2"]
)
def test_lightning_resumes_exactly_on_two_ranks(sharded, loader):
    run_ranks(2, resume_lightning, sharded, loader)


def preempt_sharded_lightning():
    stop = lightning_runs.At(4, terminate_second_rank)
    expect_preemption(fit_on_two, config(every=100), stop, sharded=True, loader=stateful_loader)


def test_lightning_goes_on_with_the_rest_of_the_epoch_on_fewer_ranks(caplog):
    run_ranks(2, preempt_sharded_lightning)
    result = lightning_runs.fit(
        config(every=100), loader=lambda: StatefulDataLoader(lightning_runs.Samples(28), 2), max_epochs=1
    )
    # Two ranks have had 16 of the 28 samples in 4 batches each, which leaves 6 batches.
    assert result["counters"] == [2 + 3, 1, 4 + 6]
    assert "goes on after batch 8 of 2 samples" in caplog.text


def train_on_two(settings, *callbacks):
    os.environ.update(MASTER_ADDR="127.0.0.1", LOCAL_WORLD_SIZE="2", OMP_NUM_THREADS="1")
    return huggingface_runs.train(settings, *callbacks, data=huggingface_runs.Texts(28), ddp_backend="gloo")


def resume_trainer():
    for step in (4, 6):
        expect_preemption(train_on_two, config(every=100), huggingface_runs.At(step, terminate_second_rank))
    assert_same(train_on_two(config(every=100)), train_on_two(None))


def test_the_trainer_resumes_exactly_on_two_ranks():
    run_ranks(2, resume_trainer)
    assert saved_steps() == [4, 6, 12]


def preempt_trainer():
    expect_preemption(train_on_two, config(every=100), huggingface_runs.At(2, terminate_second_rank))


def test_the_trainer_goes_on_with_the_rest_of_the_epoch_on_fewer_ranks():
    run_ranks(2, preempt_trainer)
    by_epoch = {"plugin": "ddp_full", "every": {"epochs": 1}}
    options = {"data": huggingface_runs.Texts(28), "gradient_accumulation_steps": 4, "num_train_epochs": 2}
    huggingface_runs.train(config(every=100, by_epoch=by_epoch), **options)
    assert saved_steps("by_epoch") == [4, 8]
