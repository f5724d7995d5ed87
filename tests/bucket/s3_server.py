"""Real S3 servers on the loopback, and an environment in which a client can reach nothing else."""

import contextlib
import json
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
import botocore.config
import botocore.exceptions

ACCESS_KEY, REGION = "test-access-key", "us-east-1"
# One for each test program and its children, so that none can take another's server for its own.
SECRET_KEY = os.environ.setdefault("CAIRN_TEST_S3_SECRET", f"test-secret-{os.getpid()}")
SECONDS_TO_START = 180

Command = tuple[list[str], dict[str, str]]  # with its variables


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def is_client_setting(name: str) -> bool:
    return name.startswith(("AWS_", "CAIRN_S3_", "CAIRN_LOG")) or name.lower().endswith("_proxy")


def client_settings(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def client_environment(endpoint: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not is_client_setting(name)} | client_settings(
        endpoint
    )


def new_client(endpoint: str, service: str = "s3", **options: Any) -> Any:
    """A stock client. It reads none of the user's AWS settings."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(client_settings(endpoint))
    config = botocore.config.Config(proxies={}, retries={"max_attempts": 1}, max_pool_connections=16)
    return boto3.Session().client(service, region_name=REGION, config=config, **options)


def minio(folder: Path, port: int) -> Command:
    variables = {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY, "MINIO_SITE_REGION": REGION}
    variables |= {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
    # It serves TLS if this folder has a certificate.
    certificates = f"--certs-dir={folder / 'certs'}"
    return ["minio", "server", str(folder / "data"), f"--address=127.0.0.1:{port}", certificates, "--quiet"], variables


def seaweedfs(folder: Path, port: int) -> Command:
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    others = [
        "s3.port.grpc",
        *(f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")),
    ]
    ports = [f"-{name}={number}" for name, number in zip(others, free_ports(len(others)), strict=True)]
    server = ["weed", "server", f"-dir={folder / 'data'}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    volumes = ["-master.telemetry=false", "-volume.max=1000", "-master.volumeSizeLimitMB=64"]
    s3 = ["-s3", f"-s3.port={port}", "-s3.port.iceberg=0", f"-s3.config={folder / 's3.json'}"]
    return [*server, *volumes, *s3, *ports], {}


def rclone(folder: Path, port: int) -> Command:
    keys = f"--auth-key={ACCESS_KEY},{SECRET_KEY}"
    return ["rclone", "serve", "s3", str(folder / "data"), f"--addr=127.0.0.1:{port}", keys], {}


SERVERS: dict[str, Callable[[Path, int], Command]] = {"minio": minio, "seaweedfs": seaweedfs, "rclone": rclone}


@dataclass
class Server:
    kind: str
    port: int
    endpoint: str
    client: Any

    def new_bucket(self) -> str:
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return name


def becomes_ready(server: Server, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + SECONDS_TO_START
    while process.poll() is None and time.monotonic() < deadline:
        try:
            server.client.put_object(Bucket=server.new_bucket(), Key="ready", Body=b"x" * 10_000)
            return True
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            time.sleep(0.2)
    return False


@contextlib.contextmanager
def running_server(folder: Path, kind: str = "minio", certificate: Path | None = None) -> Iterator[Server]:
    (folder / "data").mkdir(parents=True, exist_ok=True)
    log = folder / "server.log"
    # Another process may take the port before the server does.
    for _ in range(3):
        (port,) = free_ports(1)
        endpoint = f"https://localhost:{port}" if certificate else f"http://127.0.0.1:{port}"
        server = Server(kind, port, endpoint, new_client(endpoint, verify=certificate and str(certificate)))
        command, variables = SERVERS[kind](folder, port)
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder)} | variables
        with log.open("ab") as out, subprocess.Popen(command, env=environment, stdout=out, stderr=out) as process:
            try:
                if becomes_ready(server, process):
                    yield server
                    return
            finally:
                process.kill()
    raise RuntimeError(f"{kind} did not start:\n{log.read_text()[-2000:]}")
