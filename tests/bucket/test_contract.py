"""The suites that every place must pass, over the S3 plugin and a real server."""

import os

import pytest
from s3_server import running_server
from workplace import BUILD_DIR, Workplace

PLUGIN = BUILD_DIR / "lib/cairn/plugins/libcairn_s3.so"


def test_the_plugin_conforms(place):
    assert "conforms: all 11 checks passed" in place.cairn("plugins", "check", PLUGIN, "--url", place.url("scratch"))
    assert place.keys() == []
    assert place.unfinished_uploads() == []


@pytest.mark.parametrize(
    ("program", "cases"),
    [
        ("cairn_repository_test", "*/bucket"),
        ("cairn_bucket_test", "BucketRunTest.*:BucketCommandTest.*"),
        ("cairn_operator_test", "*InABucket"),
    ],
)
def test_the_suites_for_any_bucket_pass(place, program, cases):
    command = [BUILD_DIR / "tests/bin" / program, f"--gtest_filter={cases}", "--gtest_brief=1"]
    seeds = os.environ.get("CAIRN_OPERATOR_SEEDS", "1")
    output = place.run(command, CAIRN_TEST_BUCKET=place.url("mes modèles"), CAIRN_OPERATOR_SEEDS=seeds)
    assert " 0 tests" not in output
    assert place.keys("mes modèles/")


@pytest.mark.skipif("CAIRN_TEST_S3_SERVER" not in os.environ, reason="`make test-servers` installs rclone")
def test_a_server_that_ignores_conditions_is_found_out(tmp_path):
    with running_server(tmp_path / "server", "rclone") as server:
        place = Workplace(server, tmp_path)
        output = place.run(place.job("run", 2))
        print(output)
        assert "accepts conditional writes but ignores them" in output
        assert "resumed 2" in place.run(place.job("run", 1))
        assert "FAIL  honours" in place.cairn("plugins", "check", PLUGIN, "--url", place.url("scratch"), status=1)
