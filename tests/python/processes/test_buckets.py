import os

import pytest
from hub_models import logits, write_model_folder
from jobs import run_ranks
from runs import assert_same, config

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
