import gc
import inspect
import logging
import threading
from pathlib import Path

import pytest
import torch
from runs import assert_same, config, manifest, resume, save, small_model, steps_in

import cairn


def started(settings, **options):
    checkpoints = cairn.Checkpointer(settings, **options)
    checkpoints.track("default", small_model())
    checkpoints.resume()
    return checkpoints


def test_a_file_with_overrides_and_a_dict_say_the_same():
    Path("run.toml").write_text('[run]\ndir = "a"\n[checkpoint.state]\nplugin = "ddp_full"\nevery = { steps = 9 }\n')
    overrides = ["checkpoint.state.every.steps=2"]
    for settings in (Path("run.toml"), config(Path("b"), plugin="ddp_full", every={"steps": 9}, keep=None)):
        with started(settings, overrides=overrides) as checkpoints:
            for _ in range(5):
                checkpoints.end_step()
        assert steps_in(f"{checkpoints.dir}/state") == [2, 4, 5]
    assert manifest("b/state/latest")["format"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (config(evry={}), "the config: unknown key 'checkpoint.state.evry'. Did you mean 'every'?"),
        (config(every={"steps": "often"}), "the config: checkpoint.state.every.steps must be a whole number"),
        (config(plugin="zero_shardd"), "zero_sharded"),
        (config(every=print), "checkpoint.state.every must be a number, text"),
        ("absent.toml", "cannot read the config absent.toml"),
        (7, "a config is the path of a TOML file"),
    ],
)
def test_a_bad_config_is_a_usage_error(settings, message):
    with pytest.raises(cairn.UsageError) as refusal:
        cairn.Checkpointer(settings)
    assert message in str(refusal.value)


@pytest.mark.parametrize("overrides", [["checkpoints.state.mode=sync"], ["dir=b"], {"run.dir": "b"}])
def test_an_override_that_would_change_nothing_is_refused(overrides):
    with pytest.raises(cairn.UsageError, match="cannot override.*such as 'run.dir=runs/b'"):
        cairn.Checkpointer(config(), overrides=overrides)


@pytest.mark.parametrize("mode", ["async", "overlap"])
@pytest.mark.parametrize("steps", [2, 3])
def test_after_an_exception_the_saves_in_flight_commit_and_no_other_starts(mode, steps):
    def fail():
        with started(config(every={"steps": 2}, mode=mode)) as checkpoints:
            for _ in range(steps):
                checkpoints.end_step()
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail()
    assert steps_in() == [2]


def test_a_stop_saves_what_resumes_and_a_finish_exports_too():
    settings = config()
    settings["checkpoint"]["export"] = {"plugin": "hf_export"}
    with started(settings) as checkpoints:
        assert checkpoints.end_step(stop=True) == cairn.StepResult(stop=True)
    assert (steps_in(), steps_in("run/export")) == ([1], [])
    with started(settings) as checkpoints:
        assert checkpoints.end_step(finished=True, ends_epoch=True).stop
    assert (steps_in(), steps_in("run/export")) == ([1, 2], [2])
    assert resume(small_model(), settings=settings) == cairn.Start(2, 1, 0, 0, "run/state/step-2", finished=True)


def test_metrics_may_be_tensors_and_decide_what_is_kept():
    saves = []
    with started(config(every={"steps": 1}, keep={"best": 1, "last": 1, "metric": "loss"})) as checkpoints:
        checkpoints.on_saved(saves.append)
        checkpoints.set_progress(cairn.Progress(step=10))
        with pytest.raises(cairn.UsageError, match="the metric 'loss' must be one number"):
            checkpoints.end_step(metrics={"loss": torch.ones(2)})
        for loss in (3.0, 1.0, 2.0):
            checkpoints.end_step(metrics={"loss": torch.tensor(loss, requires_grad=True)})
    assert steps_in() == [12, 13]
    assert [(saved.step, saved.pruned) for saved in saves] == [(11, ()), (12, ("run/state/step-11",)), (13, ())]
    assert checkpoints.progress.step == 13


def test_the_log_goes_to_logging_and_not_to_stderr(caplog, capfd):
    with caplog.at_level(logging.INFO, "cairn"):
        save(small_model())
    (record,) = caplog.records
    assert (record.name, record.levelname) == ("cairn", "INFO")
    assert record.message.startswith("saved run/state/step-1")
    assert capfd.readouterr().err == ""


def test_a_damaged_checkpoint_is_passed_over_or_raises():
    with started(config(every={"steps": 1})) as checkpoints:
        checkpoints.end_step()
        checkpoints.end_step()
    file = next(Path("run/state/step-2").glob("**/*.safetensors"))
    file.write_bytes(file.read_bytes()[:-1] + bytes([file.read_bytes()[-1] ^ 1]))
    with pytest.raises(cairn.DamagedError, match=file.name):
        cairn.load_weights("run/state/step-2")
    assert resume(small_model()).step == 1


def test_an_exception_in_state_dict_is_the_cause_of_the_error():
    class Broken:
        broken = False
        load_state_dict = None

        def state_dict(self):
            return 1 / (not self.broken)

    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("it", source := Broken())
        checkpoints.resume()
        source.broken = True
        with pytest.raises(cairn.Error, match="ZeroDivisionError: division by zero") as failure:
            checkpoints.save()
        source.broken = False
    assert isinstance(failure.value.__cause__, ZeroDivisionError)


def test_a_finish_that_has_failed_can_be_called_again():
    checkpoints = cairn.Checkpointer(config())
    checkpoints.track("values", values := {})
    checkpoints.resume()
    checkpoints.end_step()
    values["unstorable"] = print
    with pytest.raises(cairn.UsageError, match="unstorable"):
        checkpoints.finish()
    values.clear()
    checkpoints.finish()
    assert steps_in() == [1]


def test_the_users_code_runs_on_the_users_thread_and_cannot_call_back():
    threads = set()

    class Witness:
        def state_dict(self):
            threads.add(threading.current_thread())
            return {}

        def load_state_dict(self, state):
            threads.add(threading.current_thread())
            with pytest.raises(cairn.UsageError, match="in the middle of another call"):
                checkpoints.save()

    save(Witness())
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("default", Witness())
        assert checkpoints.resume().step == 1
    assert threads == {threading.current_thread()}


def test_calls_out_of_order_say_what_to_do():
    with cairn.Checkpointer(config()) as checkpoints:
        with pytest.raises(cairn.UsageError, match=r"call resume\(\) before end_step\(\)"):
            checkpoints.end_step()
        with pytest.raises(cairn.UsageError, match="takes a name first"):
            checkpoints.track(small_model(), {})
        checkpoints.resume()
        with pytest.raises(cairn.UsageError, match="takes its metrics by name"):
            checkpoints.end_step(torch.ones(()))
        with pytest.raises(cairn.UsageError, match=r"track 'late' before resume\(\)"):
            checkpoints.track("late", {})
    with pytest.raises(cairn.UsageError, match="has been finished or closed"):
        checkpoints.end_step()


def test_a_checkpointer_that_is_dropped_lets_go_of_the_run_and_of_the_optimizer():
    model = small_model()
    optimizer = torch.optim.SGD(model.parameters())
    checkpoints = cairn.Checkpointer(config(every={"steps": 1}))
    checkpoints.track("default", model, optimizer)
    checkpoints.resume()
    checkpoints.end_step()
    del checkpoints
    gc.collect()
    other = small_model()
    assert resume(other, torch.optim.SGD(other.parameters())).step == 1
    assert_same(other.state_dict(), model.state_dict())
    assert not optimizer._optimizer_step_pre_hooks


def test_the_package_is_typed_and_all_that_is_public_has_a_docstring():
    assert Path(cairn.__file__).with_name("py.typed").exists()
    public = [getattr(cairn, name) for name in cairn.__all__ if not name.isupper()]
    public += [member for name, member in vars(cairn.Checkpointer).items() if not name.startswith("_")]
    assert [each for each in public if not inspect.getdoc(each)] == []
