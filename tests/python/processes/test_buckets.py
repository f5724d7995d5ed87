import json
import os

import pytest
from hub_models import logits, write_model_folder
from jobs import run_ranks
from runs import SOURCE_DIR, assert_same, config

import cairn


def train_in_bucket(environment, url, steps):
    os.environ.clear()
    os.environ.update(environment, GLOO_SOCKET_IFNAME="lo")
    model = cairn.from_pretrained("base")
    settings = config(url)
    settings["checkpoint"]["export"] = {"plugin": "hf_export", "every": {"steps": 1}, "options": {"delta": "last_full"}}
    with cairn.Checkpointer(settings) as checkpoints:
        checkpoints.track("default", model)
        start = checkpoints.resume().step
        for _ in range(start, steps):
            model.transformer.ln_f.bias.data += 1
            checkpoints.end_step()
    assert_same(logits(cairn.from_pretrained(f"{url}/export")), logits(model))
    with pytest.raises(cairn.UsageError, match=f"{url}/absent"):
        cairn.load_weights(f"{url}/absent")
    return start, cairn.load_weights(f"{url}/state")["transformer.ln_f.bias"][0].item()


@pytest.mark.usefixtures("with_s3")
def test_a_run_in_a_bucket_resumes_and_its_deltas_open(tmp_path):
    import s3_server

    write_model_folder("base")
    with s3_server.running_server(tmp_path / "server") as server:
        arguments = s3_server.client_environment(server.endpoint), f"s3://{server.new_bucket()}/run"
        assert run_ranks(2, train_in_bucket, *arguments, 2) == [(0, 2)] * 2
        assert run_ranks(1, train_in_bucket, *arguments, 3) == [(2, 3)]


TRAINING = f"""
model = {{ layers = 1, hidden_size = 16, heads = 2 }}
data = {{ path = "{SOURCE_DIR}/configs/corpus.txt", sequence_length = 8, batch_size = 2 }}
train = {{ steps = 1000000, threads = 1 }}
checkpoint.fast = {{ plugin = "zero_sharded", every.steps = 1, local = {{ dir = "scratch", copies = 1 }} }}
"""


@pytest.mark.usefixtures("with_s3")
def test_the_trainers_metrics_in_a_bucket_follow_a_local_stream_and_it_warns_if_they_could_not(tmp_path):
    import s3_server
    from proxy import Fate, Proxy
    from workplace import CAIRN, Workplace, output_of, read_until

    def hold_up_metrics(request):
        return Fate.HANG if request.method == "PUT" and request.path.endswith("/metrics.jsonl") else Fate.PASS

    (tmp_path / "run.toml").write_text(TRAINING)
    with s3_server.running_server(tmp_path / "server") as server:
        place = Workplace(server, tmp_path)
        training = ["train", "run.toml", f"--set=run.dir={place.url('run')}"]
        place.cairn(*training, "--stop-after=2")
        with Proxy(server.port, hold_up_metrics) as proxy:
            job = place.start([CAIRN, *training], AWS_ENDPOINT_URL=proxy.endpoint)
            try:
                log = read_until(job, "/fast/step-4 ")
            finally:
                job.kill()
            output_of(job)
        assert "/fast/step-2 at step 2" in log
        assert "lacks" not in log
        place.delete("run/.cairn-lease")  # saves the wait for it
        last = max(int(path.name.removeprefix("step-")) for path in tmp_path.glob("scratch/*/fast/step-*"))
        assert f"lacks the last lines up to step {last}," in place.cairn(*training, f"--stop-after={last + 1}")
        assert [json.loads(line)["step"] for line in place.read("run/metrics.jsonl").splitlines()] == [1, 2, last + 1]
