import functools
import logging
import multiprocessing
import signal
import subprocess
from pathlib import Path

import lightning
import pytest
import torch
from framework_runs import (
    assert_same,
    config,
    crash,
    expect_crash,
    expect_kill,
    expect_preemption,
    kill,
    saved_steps,
    terminate,
)
from lightning.pytorch.callbacks import (
    BaseFinetuning,
    GradientAccumulationScheduler,
    ModelCheckpoint,
    WeightAveraging,
)
from lightning.pytorch.plugins import MixedPrecision
from lightning_runs import LOADERS, At, Data, Model, Samples, fit, never_improving
from runs import with_local_stream
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import cairn
import cairn.lightning

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def assert_resumes_exactly(batches=(4, 7, 11), settings=None, callbacks=tuple, options=dict):
    """By default it is preempted within the first epoch, at its end, and within the second."""
    settings = settings or config(every=100)
    for batch in batches:
        expect_preemption(fit, settings, At(batch, terminate), *callbacks(), **options())
    assert_same(fit(settings, *callbacks(), **options()), fit(None, *callbacks(), **options()))


def test_a_run_that_is_preempted_at_every_step_ends_as_one_without_cairn(caplog):
    assert_resumes_exactly([2, 4, 6, 7, 9, 11, 13, 14, 16, 18, 20])
    assert saved_steps() == list(range(1, 13))
    assert not [record for record in caplog.records if record.name == "cairn" and record.levelno >= logging.WARNING]


@pytest.mark.parametrize("loader", sorted(LOADERS.keys() - {"shuffled"}))
def test_each_kind_of_loader_goes_on_where_it_was(loader):
    assert_resumes_exactly(options=lambda: {"loader": loader, "max_epochs": 2})


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"make_model": functools.partial(Model, "epoch")}, id="schedule by epoch"),
        pytest.param({"make_model": functools.partial(Model, "plateau")}, id="plateau schedule"),
        pytest.param({"val_check_interval": 3}, id="validation within epochs"),
        pytest.param({"max_epochs": None, "max_steps": 10, "num_sanity_val_steps": 0}, id="limit in steps"),
    ],
)
def test_a_resume_is_exact_with(options):
    assert_resumes_exactly((7, 11), options=lambda: options)


def test_data_that_is_reloaded_every_few_epochs_resumes_exactly():
    options = {"reload_dataloaders_every_n_epochs": 2, "loader": "stateful"}
    assert_resumes_exactly((7, 11, 14, 16), options=lambda: options)


def test_persistent_workers_for_validation_draw_no_second_seed(monkeypatch):
    def loader(_):
        return DataLoader(Samples(4, noisy=False), 2, num_workers=1, persistent_workers=True)

    monkeypatch.setattr(Data, "val_dataloader", loader)
    assert_resumes_exactly([11], options=lambda: {"num_sanity_val_steps": 0, "max_epochs": 2})


def test_workers_that_start_before_the_loop_outlive_a_launchers_signal(monkeypatch):
    class Counting(Model):
        def configure_optimizers(self):
            assert self.trainer.estimated_stepping_batches
            return super().configure_optimizers()

    def signal_workers():
        workers = [str(child.pid) for child in set(multiprocessing.active_children()) - others]
        assert len(workers) == 2
        # From another process, since a worker obeys its parent.
        subprocess.run(["sh", "-c", "kill " + " ".join(workers)], check=True)

    others = set(multiprocessing.active_children())
    monkeypatch.setattr(Data, "val_dataloader", lambda _: LOADERS["persistent workers"]())
    fit(config(every=100), At(1, signal_workers), make_model=Counting, loader="workers", max_epochs=1)
    assert saved_steps() == [4]


def test_a_killed_run_resumes_exactly_whatever_the_script_seeds():
    expect_kill(fit, config(every=3, mode="sync"), At(13, kill))
    assert saved_steps() == [3, 6]
    assert_same(fit(config(every=3), first_seed=1), fit(None))


def test_an_exception_saves_nothing_new_and_releases_the_run():
    mode, handler = "async", signal.getsignal(signal.SIGTERM)
    expect_crash(fit, config(every=3, mode=mode), At(9, crash))
    assert saved_steps() == [3]
    assert signal.getsignal(signal.SIGTERM) == handler
    assert_same(fit(config(every=3, mode=mode)), fit(None))


def test_a_run_that_has_crashed_goes_on_exactly_from_a_local_stream(caplog):
    caplog.set_level("INFO", "cairn")
    settings = with_local_stream(config(every=100), steps=3, copies=1)
    expect_crash(fit, settings, At(9, crash))
    assert_same(fit(settings), fit(None))
    assert "/fast/step-3 at step 3" in caplog.text


@pytest.mark.parametrize("batch", [4, 5, 7])
def test_a_run_that_a_callback_has_stopped_goes_on_exactly(batch):
    fit(config(every=100), At(batch, lambda: "stop"))
    assert saved_steps() == [(batch + 1) // 2]
    assert_same(fit(config(every=100)), fit(None))


def test_a_higher_limit_extends_a_run_exactly():
    fit(config(every=100), max_steps=2)
    fit(config(every=100), max_epochs=2)
    assert_same(fit(config(every=100)), fit(None))


def test_a_finished_run_is_only_loaded(caplog):
    finished = fit(config(every=100))
    assert_same(fit(config(every=100), first_seed=1), finished)
    assert saved_steps() == [12]
    assert caplog.text.count("nothing is trained") == 1


def test_a_second_fit_is_warned_of(caplog):
    model = Model()
    fit(config(every=100), make_model=lambda: model, max_epochs=1)
    assert "a second time" not in caplog.text
    fit(config(every=100), make_model=lambda: model, max_epochs=2)
    assert "this model is trained a second time" in caplog.text


def test_a_run_with_averaged_weights_exports_them_and_is_extended_from_the_others():
    def averaged(settings, **options):
        return fit(settings, WeightAveraging(use_buffers=False), **options)

    settings = config(every=100, export={"plugin": "hf_export"})
    averaged(settings, max_steps=2)
    finished = averaged(settings, max_epochs=1)["weights"]
    assert_same(cairn.load_weights("run/export/step-4"), finished)
    assert_same(averaged(settings, max_epochs=1)["weights"], finished)
    assert_same(averaged(settings, max_epochs=2), averaged(None, max_epochs=2))


def test_the_hooks_find_the_entries_of_lightnings_own_checkpoint():
    class Inspecting(Model):
        def __init__(self, unstorable=print):
            super().__init__()
            self.save_hyperparameters()

        def on_save_checkpoint(self, checkpoint):
            assert all(checkpoint[key] for key in ("optimizer_states", "lr_schedulers", "loops"))
            checkpoint["hyper_parameters"]["history"] = self.history

        def on_load_checkpoint(self, checkpoint):
            assert all(checkpoint[key] for key in ("optimizer_states", "lr_schedulers", "loops"))
            self.history = checkpoint["hyper_parameters"]["history"]

    assert_resumes_exactly([11], options=lambda: {"make_model": Inspecting, "max_epochs": 2})


def test_early_stopping_keeps_its_count_and_stays_stopped():
    options = {"max_epochs": 9}
    assert_resumes_exactly((7, 16), callbacks=lambda: [never_improving(2)], options=lambda: options)
    assert fit(config(), never_improving(2), **options)["counters"] == [12, 3, 21]


def test_callbacks_that_change_accumulation_or_average_weights_resume_exactly():
    assert_resumes_exactly(
        callbacks=lambda: [GradientAccumulationScheduler({0: 2, 1: 4}), WeightAveraging(use_buffers=False)],
        options=lambda: {"accumulate_grad_batches": 1},
    )


def test_a_grad_scaler_resumes_with_its_scale_and_skipped_updates():
    def options():
        scaler = torch.amp.GradScaler("cpu", init_scale=2.0**18, growth_interval=3)
        return {"plugins": [MixedPrecision("16-mixed", "cpu", scaler)]}

    assert_resumes_exactly(settings=config(mode="overlap"), options=options)
    assert saved_steps() == list(range(1, 13))


class TwoOptimizers(Model):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False

    def training_step(self, batch):
        for optimizer in self.optimizers():
            self.zero_grad()
            self.manual_backward(self.loss(batch))
            optimizer.step()
        self.lr_schedulers().step()

    def configure_optimizers(self):
        first, last = torch.optim.Adam(self.net[0].parameters()), torch.optim.SGD(self.net.parameters(), 0.01, 0.9)
        return [first, last], [torch.optim.lr_scheduler.ExponentialLR(last, 0.9)]


def test_several_optimizers_resume_exactly_and_a_step_is_a_batch():
    assert_resumes_exactly(options=lambda: {"make_model": TwoOptimizers, "accumulate_grad_batches": 1})
    assert saved_steps() == [4, 7, 11, 21]


def test_a_stateful_loader_reads_nothing_twice():
    samples = Samples()
    assert_resumes_exactly([4], options=lambda: {"loader": lambda: StatefulDataLoader(samples, 2, shuffle=True)})
    assert samples.reads == 2 * 3 * len(samples)


def test_data_that_does_not_come_back_the_same_is_warned_of(caplog):
    expect_preemption(fit, config(), At(4, terminate))
    fit(config(), loader=lambda: DataLoader(Samples(), 2))
    assert "this resume is not exact: batch 4 " in caplog.text


def test_parameters_that_change_at_an_epochs_start_are_warned_of(caplog):
    class Shrinking(Model):
        def on_train_epoch_start(self):
            super().on_train_epoch_start()
            self.net[0].bias.detach().mul_(0.5)

    expect_preemption(fit, config(), At(4, terminate), make_model=Shrinking)
    fit(config(), make_model=Shrinking)
    assert "has changed net.0.bias a second time" in caplog.text


def test_the_best_export_is_of_the_step_that_was_validated():
    class BestInSecondEpoch(Model):
        def validation_step(self, batch):
            self.log("val_loss", abs(self.current_epoch - 1.0))

    export = {"plugin": "hf_export", "every": {"steps": 1}, "keep": {"best": 2, "metric": "val_loss"}}
    by_epoch = {"plugin": "ddp_full", "every": {"epochs": 1}}
    result = fit(config(every=100, export=export, by_epoch=by_epoch), make_model=BestInSecondEpoch)
    assert Path("run/export/best").resolve().name == "step-8"
    assert not {9, 10, 11} & set(saved_steps("export"))
    assert saved_steps("by_epoch") == [4, 8, 12]
    assert_same(cairn.load_weights("run/export/step-12"), result["weights"])


def test_a_preempted_run_exports_nothing():
    expect_preemption(fit, config(export={"plugin": "hf_export"}), At(4, terminate))
    assert saved_steps("export") == []


def test_lightning_writes_its_own_checkpoints_only_when_asked():
    fit(config(), max_epochs=1)
    assert not list(Path().rglob("*.ckpt"))
    fit(config(), ModelCheckpoint("own"), max_epochs=2)
    assert list(Path("own").glob("*.ckpt"))


def test_ckpt_path_counts_until_cairn_has_a_checkpoint(caplog):
    fit(None, ModelCheckpoint("own", "old"), max_epochs=1, enable_checkpointing=True)
    expected = fit(None, ckpt_path="own/old.ckpt")
    expect_preemption(fit, config(every=100), At(16, terminate), ckpt_path="own/old.ckpt")
    assert saved_steps() == [9]
    assert_same(fit(config(every=100), ckpt_path="own/old.ckpt"), expected)
    assert "and not from ckpt_path" in caplog.text


def test_a_plain_loop_goes_on_from_lightnings_own_file():
    fit(None, ModelCheckpoint("own", "old"), max_epochs=1, enable_checkpointing=True)
    stored = torch.load("own/old.ckpt", weights_only=False)
    model = Model()
    [optimizer], _ = model.configure_optimizers()
    with cairn.Checkpointer({"resume": {"from": "own/old.ckpt"}}) as checkpoints:
        checkpoints.track("default", model, optimizer)
        assert checkpoints.resume().step == stored["global_step"] > 0
    assert_same(model.state_dict(), stored["state_dict"])
    assert_same(optimizer.state_dict(), stored["optimizer_states"][0])


def test_lightnings_own_file_in_resume_from_is_sent_to_ckpt_path():
    fit(None, ModelCheckpoint("own", "old"), max_epochs=1, enable_checkpointing=True)
    with pytest.raises(cairn.UsageError, match="give it as ckpt_path"):
        fit(config() | {"resume": {"from": "own/old.ckpt", "partial": True}})


def test_a_fast_dev_run_leaves_the_run_alone():
    fit(config(), fast_dev_run=True)
    assert not Path("run").exists()


def test_fsdp1_is_refused():
    trainer = lightning.Trainer(accelerator="cpu", logger=False)
    trainer._accelerator_connector.strategy = lightning.pytorch.strategies.FSDPStrategy()
    with pytest.raises(cairn.UsageError, match="FSDPStrategy.*ModelParallelStrategy"):
        cairn.lightning.Checkpoint(config()).setup(trainer, Model(), "fit")


def test_a_callback_that_adds_parameter_groups_is_refused_before_it_trains():
    class Unfreezing(BaseFinetuning):
        def freeze_before_training(self, module):
            self.freeze(module.net[0])

    with pytest.raises(cairn.UsageError, match="Unfreezing changes the parameters"):
        fit(config(), Unfreezing())


def test_a_lightning_that_lacks_a_hook_is_refused(monkeypatch):
    monkeypatch.delattr(lightning.pytorch.loops._TrainingEpochLoop, "on_advance_end")
    with pytest.raises(cairn.UsageError, match="does not work with Lightning .* has no on_advance_end"):
        fit(config())
