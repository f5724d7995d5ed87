"""A new bucket and a working folder: the built programs at work there, and a stock client to look at what they did."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xxhash
from s3_server import Server, client_environment

SOURCE_DIR = Path(__file__).parents[2]
BUILD_DIR = Path(os.environ.get("CAIRN_BUILD_DIR", SOURCE_DIR / "build"))
CAIRN, JOB = BUILD_DIR / "bin/cairn", BUILD_DIR / "tests/bin/plain_job"
SECONDS_TO_HANG = 600
MIB = 1 << 20

Words = Sequence[str | Path]


class Workplace:
    def __init__(self, server: Server, folder: Path) -> None:
        self.server = server
        self.client = server.client
        self.bucket = server.new_bucket()
        self.folder = folder

    def url(self, key: str) -> str:
        return f"s3://{self.bucket}/{key}"

    def start(self, command: Words, **variables: str | None) -> subprocess.Popen[str]:
        """Its output and its log come together on stdout. A variable that is None is left out."""
        merged = client_environment(self.server.endpoint) | variables
        environment = {name: value for name, value in merged.items() if value is not None}
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, command: Words, status: int = 0, **variables: str | None) -> str:
        process = self.start(command, **variables)
        output = output_of(process)
        assert process.returncode == status, f"{command} ended with {process.returncode}:\n{output}"
        return output

    def cairn(self, *arguments: str | Path, status: int = 0, **variables: str | None) -> str:
        return self.run([CAIRN, *arguments], status, **variables)

    def job(self, run: str, steps: int, *settings: str, elements: int = 300) -> Words:
        """The command for a job of plain_job.cpp, whose stream `saves` saves every step and keeps two."""
        stream = "checkpoint.saves={plugin='ddp_full', mode='sync', every={steps=1}, keep={last=2}}"
        return [JOB, str(steps), str(elements), f"run.dir={self.url(run)}", stream, *settings]

    def listing(self, url: str) -> list[dict[str, Any]]:
        listed: list[dict[str, Any]] = json.loads(self.cairn("ls", url, "--json", CAIRN_LOG="error"))
        return listed

    def keys(self, prefix: str = "") -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def read(self, key: str) -> bytes:
        return bytes(self.client.get_object(Bucket=self.bucket, Key=key)["Body"].read())

    def write(self, key: str, contents: bytes) -> None:
        self.client.put_object(Bucket=self.bucket, Key=key, Body=contents)

    def delete(self, *keys: str) -> None:
        for key in keys:
            self.client.delete_object(Bucket=self.bucket, Key=key)

    def unfinished_uploads(self, prefix: str = "") -> list[str]:
        uploads = self.client.list_multipart_uploads(Bucket=self.bucket).get("Uploads", [])
        return [upload["Key"] for upload in uploads if upload["Key"].startswith(prefix)]

    def upload(self, folder: str, prefix: str) -> None:
        """Follows links, as `aws s3 sync` does."""
        for parent, _, names in os.walk(self.folder / folder, followlinks=True):
            for file in (Path(parent, name) for name in names):
                self.client.upload_file(str(file), self.bucket, f"{prefix}/{file.relative_to(self.folder / folder)}")

    def download(self, prefix: str, folder: str) -> None:
        for key in self.keys(f"{prefix}/"):
            file = self.folder / folder / key.removeprefix(f"{prefix}/")
            file.parent.mkdir(parents=True, exist_ok=True)
            self.client.download_file(self.bucket, key, str(file))

    def whole_checkpoints(self, prefix: str) -> dict[str, int]:
        """The step of each that has a manifest, by its key. Every byte is checked, and not by Cairn."""
        steps = {}
        for folder in (key.removesuffix("/cairn.json") for key in self.keys(prefix) if key.endswith("/cairn.json")):
            manifest = json.loads(self.read(f"{folder}/cairn.json"))
            if "tombstone" in manifest:
                continue
            for record in manifest["files"]:
                data = self.read(f"{folder}/{record['name']}")
                blocks = "".join(xxhash.xxh3_64_hexdigest(data[at : at + MIB]) for at in range(0, len(data), MIB))
                assert blocks == record["blocks"], f"{folder}/{record['name']} is torn"
            steps[folder] = manifest["summary"]["step"]
        return steps


def output_of(process: subprocess.Popen[str]) -> str:
    try:
        return process.communicate(timeout=SECONDS_TO_HANG)[0]
    finally:
        process.kill()


def read_until(process: subprocess.Popen[str], text: str) -> str:
    assert process.stdout
    output = ""
    while text not in output:
        line = process.stdout.readline()
        assert line, f"it ended before it had printed '{text}':\n{output}"
        output += line
    return output
