import logging
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers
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
from huggingface_runs import At, Stream, Texts, make_trainer, train
from runs import with_local_stream
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import cairn
import cairn.huggingface


def assert_resumes_exactly(steps=(2, 4, 6), callbacks=tuple, **options):
    """By default it is preempted within the first epoch, at its end, and within the second."""
    for step in steps:
        expect_preemption(train, config(every=100), At(step, terminate), *callbacks(), **options)
    assert_same(train(config(every=100), *callbacks(), **options), train(None, *callbacks(), **options))


def test_a_run_that_is_preempted_at_every_step_ends_as_one_without_cairn(caplog):
    assert_resumes_exactly(range(1, 12))
    assert saved_steps() == list(range(1, 13))
    assert not [record for record in caplog.records if record.name == "cairn" and record.levelno >= logging.WARNING]


def test_a_run_that_has_crashed_goes_on_exactly_from_a_local_stream(caplog):
    caplog.set_level(logging.INFO, "cairn")
    settings = with_local_stream(config(every=100), steps=3, copies=1)
    expect_crash(train, settings, At(5, crash))
    assert_same(train(settings), train(None))
    assert "/fast/step-3 at step 3" in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"eval_strategy": "steps", "eval_steps": 2, "eval_on_start": True}, id="evaluation by steps"),
        pytest.param({"max_steps": 7}, id="limit in steps"),
        pytest.param(
            {"lr_scheduler_type": "reduce_lr_on_plateau", "lr_scheduler_kwargs": {"patience": 0, "threshold": 0.5}},
            id="plateau schedule",
        ),
        pytest.param({"train_sampling_strategy": "group_by_length"}, id="grouping by length"),
        pytest.param({"dataloader_num_workers": 1, "eval_strategy": "no"}, id="workers"),
        pytest.param(
            {"dataloader_num_workers": 1, "dataloader_persistent_workers": True, "data": Texts(noisy=False)},
            id="persistent workers",
        ),
        pytest.param({"data": Stream(16), "max_steps": 10}, id="stream"),
        pytest.param({"data": Stream(14), "max_steps": 10}, id="stream that ends within a step"),
    ],
)
def test_a_resume_is_exact_with(options):
    # Workers are started in another way for the first epoch.
    steps = (2, 4, 6) if "dataloader_num_workers" in options else (4, 6)
    assert_resumes_exactly(steps, **{"num_train_epochs": 2} | options)


def test_a_resume_late_in_an_epoch_loads_only_a_few_batches_again():
    texts, options = Texts(40), {"num_train_epochs": 1, "eval_strategy": "no"}
    expect_preemption(train, config(every=100), At(9, terminate), data=Texts(40), **options)
    assert_same(train(config(every=100), data=texts, **options), train(None, data=Texts(40), **options))
    assert texts.reads == 2 * (3 + 2)


def test_a_subclass_with_a_stateful_loader_resumes_exactly():
    class Theirs(transformers.Trainer):
        def get_train_dataloader(self):
            return StatefulDataLoader(self.train_dataset, 2, shuffle=True)

    class Mine(cairn.huggingface.Trainer, Theirs):
        pass

    for step in (4, 6):
        expect_preemption(train, config(every=100), At(step, terminate), kind=Mine)
    assert_same(train(config(every=100), kind=Mine), train(None, kind=Theirs))


def test_a_resume_at_the_end_of_a_pass_over_a_stream_goes_on_with_the_next_pass():
    class Theirs(transformers.Trainer):
        def get_train_dataloader(self):
            return DataLoader(self.train_dataset, 2)

    class Mine(cairn.huggingface.Trainer, Theirs):
        pass

    options = {"data": Stream(16), "max_steps": 6}
    expect_preemption(train, config(every=100), At(4, terminate), kind=Mine, **options)
    assert_same(train(config(every=100), kind=Mine, **options), train(None, kind=Theirs, **options))


def test_a_larger_batch_is_warned_of_and_may_not_end_the_run(caplog):
    expect_preemption(train, config(every=100), At(8, terminate))
    with pytest.raises(cairn.MismatchError, match="step 8 of 12, but its epochs now make only 6 steps"):
        train(config(every=100), per_device_train_batch_size=4)
    assert train(config(every=100), per_device_train_batch_size=4, gradient_accumulation_steps=1)["counters"][0] == 12
    assert "a batch had 2 samples on 1 ranks, and now has 4 on 1" in caplog.text


def test_a_repeated_epoch_start_is_undone_or_warned_of(caplog):
    class Cooling(transformers.TrainerCallback):
        def on_epoch_begin(self, args, state, control, optimizer, **_):
            optimizer.param_groups[0]["eps"] *= 100

    class Shrinking(transformers.TrainerCallback):
        def on_epoch_begin(self, args, state, control, model, **_):
            model.transformer.ln_f.weight.detach().mul_(0.5)

    assert_resumes_exactly([2], lambda: [Cooling()], num_train_epochs=1)
    expect_preemption(train, config(dir="other"), At(2, terminate), Shrinking())
    train(config(every=100, dir="other"), Shrinking(), num_train_epochs=1)
    assert "has changed transformer.ln_f.weight a second time" in caplog.text


def test_a_second_train_is_warned_of(caplog):
    trainer = make_trainer(config(every=100), max_steps=1)
    trainer.train()
    assert "a second time" not in caplog.text
    trainer.train()
    assert "this model is trained a second time" in caplog.text


def test_a_killed_run_resumes_exactly_whatever_the_first_weights():
    expect_kill(train, config(every=3, mode="sync"), At(8, kill))
    assert saved_steps() == [3, 6]
    assert_same(train(config(every=3), first_seed=1), train(None))


def test_an_exception_saves_nothing_new_and_releases_the_run():
    mode = "overlap"
    expect_crash(train, config(every=3, mode=mode), At(5, crash))
    assert saved_steps() == [3]
    assert_same(train(config(every=3, mode=mode)), train(None))


@pytest.mark.parametrize("step", [2, 4])
def test_a_run_that_a_callback_has_stopped_goes_on_exactly(step):
    train(config(every=100), At(step, lambda: "stop"))
    assert saved_steps() == [step]
    assert_same(train(config(every=100)), train(None))


def test_a_finished_run_is_only_loaded(caplog):
    finished = train(config(every=100))
    assert_same(train(config(every=100), first_seed=1), finished)
    assert saved_steps() == [12]
    assert caplog.text.count("nothing is trained") == 1


def test_early_stopping_keeps_its_count_and_stays_stopped():
    def callbacks():
        return [transformers.EarlyStoppingCallback(2, early_stopping_threshold=1e9)]

    options = {"num_train_epochs": 9, "metric_for_best_model": "loss"}
    assert_resumes_exactly((4, 9), callbacks, **options)
    assert train(config(), *callbacks(), **options)["counters"][0] == 12


def test_a_grad_scaler_resumes_with_its_scale():
    def scale_after(settings, *callbacks):
        trainer = make_trainer(settings, *callbacks)
        # Accelerate makes one only for a GPU.
        trainer.accelerator.scaler = torch.amp.GradScaler("cpu", growth_interval=3)
        trainer.train()
        return trainer.accelerator.scaler.state_dict()

    expect_preemption(scale_after, config(every=100), At(5, terminate))
    assert scale_after(config(every=100)) == scale_after(None)


def test_the_export_is_a_complete_folder():
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "b": 1}, unk_token="a"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="a")
    export = {"plugin": "hf_export", "options": {"compression": "none"}}
    result = train(config(every=100, export=export), tokenizer=tokenizer, num_train_epochs=1)
    assert_same(transformers.AutoModelForCausalLM.from_pretrained("run/export/step-4").state_dict(), result["weights"])
    assert transformers.AutoTokenizer.from_pretrained("run/export/step-4")("b")["input_ids"] == [1]
    assert not list(Path("output").iterdir())


def test_the_best_checkpoint_is_of_the_step_that_was_evaluated():
    best = {
        "plugin": "hf_export",
        "every": {"epochs": 1},
        "keep": {"best": 1, "metric": "eval_loss", "prefer": "highest"},
    }
    logs = train(config(every=100, best=best))["logs"]
    worst = max((log for log in logs if "eval_loss" in log), key=lambda log: log["eval_loss"])
    assert worst["step"] != 12
    assert saved_steps("best") == [worst["step"], 12]


def test_load_best_model_at_end_finds_a_model_from_before_the_resume():
    options = {"load_best_model_at_end": True, "save_strategy": "epoch", "greater_is_better": True}
    expect_preemption(train, config(every=100), At(10, terminate), **options)
    result = train(config(every=100), resume_from_checkpoint=True, **options)
    assert_same(result, train(None, output_dir="other", **options))
    name = "transformer.wte.weight"
    assert_same(cairn.load_weights("run/recovery/step-12")[name], train(None)["weights"][name])
    assert not torch.equal(result["weights"][name], train(None)["weights"][name])


@pytest.mark.parametrize("step", [4, 6])
def test_resume_from_checkpoint_counts_until_cairn_has_a_checkpoint(step, caplog):
    options = {"data": Texts(noisy=False), "eval_strategy": "no"}
    expected = train(None, save_strategy="steps", save_steps=step, **options)
    options["resume_from_checkpoint"] = f"output/checkpoint-{step}"
    expect_preemption(train, config(every=100), At(7, terminate), **options)
    assert saved_steps() == [7]
    # The latest of transformers' own is that of the last step, after which its loop would have no epoch left.
    options["resume_from_checkpoint"] = True
    assert_same(train(config(every=100), **options)["weights"], expected["weights"])
    assert "and not from resume_from_checkpoint (step 12)" in caplog.text


@pytest.mark.parametrize("option", ["auto_find_batch_size", "enable_jit_checkpoint"])
def test_a_setting_that_cannot_resume_is_refused(option):
    with pytest.raises(cairn.UsageError, match=option):
        make_trainer(config(), **{option: True})


def test_a_transformers_that_lacks_the_hook_is_refused(monkeypatch):
    monkeypatch.delattr(transformers.Trainer, "_run_epoch")
    with pytest.raises(cairn.UsageError, match="does not work with transformers .* _run_epoch"):
        make_trainer(config())
