"""Where the endpoint and the credentials come from, and what is said when they are wrong."""

import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from proxy import Fate, Proxy, Refusal
from s3_server import ACCESS_KEY, SECRET_KEY, new_client, running_server
from workplace import Workplace

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def refusal_of(place, url=None, **variables):
    """Of a job, which must not get as far as training."""
    output = place.run(place.job("run", 1, f"run.dir={url or place.url('run')}"), status=1, **variables)
    assert "resumed" not in output
    assert "run.dir" in output
    assert SECRET_KEY not in output
    assert place.keys() == []
    return output


def temporary_keys(server, *actions):
    policy = {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": actions, "Resource": "arn:aws:s3:::*"}],
    }
    sts = new_client(server.endpoint, "sts")
    role = {"RoleArn": "arn:aws:iam::0:role/test", "RoleSessionName": "test", "Policy": json.dumps(policy)}
    return sts.assume_role(**role)["Credentials"]


def in_minutes(count):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 60 * count))


def as_variables(keys):
    names = {"AWS_ACCESS_KEY_ID": "AccessKeyId", "AWS_SECRET_ACCESS_KEY": "SecretAccessKey"}
    return {name: keys[field] for name, field in (names | {"AWS_SESSION_TOKEN": "SessionToken"}).items()}


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({"AWS_SECRET_ACCESS_KEY": SECRET_KEY + "x"}, "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY"),
        ({"AWS_ACCESS_KEY_ID": "nobody"}, "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY"),
        (NO_KEYS, "found no AWS credentials"),
        ({"AWS_PROFILE": "absent"}, "AWS_PROFILE names 'absent'"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:9"}, "must look like https://HOST"),
        ({"AWS_ENDPOINT_URL": f"http://me:{SECRET_KEY}@127.0.0.1:9"}, "with no password in it"),
        ({"AWS_MAX_ATTEMPTS": "many"}, "AWS_MAX_ATTEMPTS must be a whole number"),
    ],
)
def test_a_wrong_setting_fails_at_startup_with_its_remedy(place, variables, remedy):
    assert remedy in refusal_of(place, **variables)


def test_a_wrong_bucket_is_named_by_jobs_and_commands(place):
    assert "there is no bucket 'absent'" in refusal_of(place, "s3://absent/run")
    for command in ("ls", "inspect", "verify"):
        assert "there is no bucket 'absent'" in place.cairn(command, "s3://absent/run", status=2)


def test_an_endpoint_that_is_closed_or_speaks_another_protocol_is_named(place):
    closed = HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler, bind_and_activate=False)
    closed.server_bind()
    with closed:
        endpoint = f"http://127.0.0.1:{closed.server_port}"
        assert f"cannot reach {endpoint}" in refusal_of(place, AWS_ENDPOINT_URL=endpoint)
    assert "AWS_ENDPOINT_URL" in refusal_of(place, AWS_ENDPOINT_URL=place.server.endpoint.replace("http", "https"))


@pytest.mark.usefixtures("only_minio")
def test_a_wrong_region_is_named(place):
    assert "not in the region eu-west-1" in refusal_of(place, AWS_REGION="eu-west-1")


@pytest.mark.parametrize(
    ("refusal", "remedy"),
    [
        (Refusal(403, "RequestTimeTooSkewed"), "Set the clock"),
        (Refusal(301, "PermanentRedirect", (("x-amz-bucket-region", "eu-north-1"),)), "Set AWS_REGION=eu-north-1"),
        (Refusal(400, "ExpiredToken"), "have expired"),
    ],
)
def test_what_only_aws_or_a_wrong_clock_would_answer_has_its_remedy(place, refusal, remedy):
    with Proxy(place.server.port, lambda _: refusal) as proxy:
        assert remedy in refusal_of(place, AWS_ENDPOINT_URL=proxy.endpoint)


def test_credentials_in_a_url_are_refused_and_not_shown(place):
    url = f"s3://{ACCESS_KEY}:{SECRET_KEY}/x@{place.bucket}/run"
    for output in (refusal_of(place, url), place.cairn("ls", url, status=2)):
        assert "credentials in it" in output
        assert SECRET_KEY not in output


@pytest.mark.usefixtures("only_minio")
def test_a_reader_needs_only_read_permission_and_a_writer_learns_at_startup_what_it_lacks(place):
    reader = as_variables(temporary_keys(place.server, "s3:GetObject", "s3:ListBucket"))
    assert "Writing also needs s3:PutObject" in refusal_of(place, **reader)
    no_delete = as_variables(temporary_keys(place.server, "s3:GetObject", "s3:ListBucket", "s3:PutObject"))
    output = place.run(place.job("other", 1), status=1, **no_delete)
    assert "s3:DeleteObject" in output
    assert "resumed" not in output

    place.run(place.job("run", 1))
    stream = place.url("run/saves")
    for command in (["ls"], ["inspect"], ["verify"], ["diff", stream]):
        place.cairn(*command, stream, **reader)
    place.cairn("convert", stream, "copy", "--plugin=ddp_full", **reader)
    assert "resumed 1" in place.run(place.job("run", 1, "run.dir=local", f"resume.from={stream}"), **reader)


@pytest.mark.parametrize(
    "where", ["endpoint_url = {0}", "services = mine\n[services mine]\ns3 =\n  endpoint_url = {0}"]
)
def test_a_profile_gives_the_endpoint_and_a_process_the_keys(place, where):
    keys = {"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY}
    (place.folder / "keys.json").write_text(json.dumps(keys))
    config = place.folder / "config"
    with Proxy(place.server.port) as proxy:
        config.write_text(f"[profile work]\ncredential_process = cat keys.json\n{where.format(proxy.endpoint)}\n")
        # Were the profile's endpoint not found, the request would go to this proxy too, and not to AWS.
        fence = {"HTTPS_PROXY": proxy.endpoint, "AWS_ENDPOINT_URL": None}
        place.run(place.job("run", 1), AWS_PROFILE="work", AWS_CONFIG_FILE=str(config), **NO_KEYS, **fence)
    assert proxy.requests
    assert list(place.whole_checkpoints("run/")) == ["run/saves/step-1"]


def test_keys_that_a_profile_names_in_capitals_get_a_remedy_that_works(place):
    file = place.folder / "credentials"
    variables = {"AWS_SHARED_CREDENTIALS_FILE": str(file), **NO_KEYS}
    file.write_text(f"[default]\nAWS_ACCESS_KEY_ID = {ACCESS_KEY}\nAWS_SECRET_ACCESS_KEY = {SECRET_KEY}\n")
    assert "in lower case" in refusal_of(place, **variables)
    file.write_text(f"[default]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n")
    assert "committed 1" in place.run(place.job("run", 1), **variables)


@pytest.mark.parametrize("source", ["credential_process = false", "sso_start_url = https://example.invalid"])
def test_a_profile_that_gives_no_keys_is_an_error_and_no_role_stands_in(place, source):
    (place.folder / "config").write_text(f"[default]\n{source}\n")
    with Proxy(place.server.port) as role:
        variables = {
            "AWS_CONFIG_FILE": str(place.folder / "config"),
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": role.endpoint,
        }
        assert "the AWS profile gave no credentials" in refusal_of(place, **variables, **NO_KEYS)
    assert role.requests == []


@pytest.mark.usefixtures("only_minio")
@pytest.mark.parametrize("tells_when", [True, False])
def test_a_roles_credentials_are_renewed_when_they_expire_in_the_middle_of_a_run(place, tells_when):
    old, new = (temporary_keys(place.server, "s3:*") for _ in range(2))
    current, refused = [old], []

    class Role(BaseHTTPRequestHandler):
        def do_GET(self):
            keys = current[0]
            # The old ones are either about to expire, or give no hint of it.
            expiry = in_minutes(1 if tells_when and keys is old else 600)
            text = json.dumps(keys | {"Token": keys["SessionToken"], "Expiration": expiry}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        def log_message(self, *_):
            pass

    def judge(request):
        if "step-2" in request.path:
            current[0] = new
        if old["AccessKeyId"] not in request.authorization or "step-3" not in request.path:
            return Fate.PASS
        refused.append(request)
        return Refusal(400, "ExpiredToken")

    with HTTPServer(("127.0.0.1", 0), Role) as role, Proxy(place.server.port, judge) as proxy:
        threading.Thread(target=role.serve_forever, daemon=True).start()
        source = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"http://127.0.0.1:{role.server_port}/", **NO_KEYS}
        output = place.run(place.job("run", 3), AWS_ENDPOINT_URL=proxy.endpoint, CAIRN_LOG="debug", **source)
        role.shutdown()
    assert "committed 3" in output
    assert bool(refused) != tells_when
    stored = b"".join(map(place.read, place.keys())).decode(errors="replace")
    for secret in (keys[field] for keys in (old, new) for field in ("SecretAccessKey", "SessionToken")):
        assert secret not in output + stored


def test_tls_needs_a_certificate_that_is_trusted(tmp_path):
    certificates = tmp_path / "server/certs"
    certificates.mkdir(parents=True)
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    files = ["-addext", "subjectAltName=DNS:localhost", "-keyout", "private.key", "-out", "public.crt"]
    subprocess.run([*request, *files], cwd=certificates, check=True, capture_output=True)
    with running_server(tmp_path / "server", certificate=certificates / "public.crt") as server:
        place = Workplace(server, tmp_path)
        assert "set AWS_CA_BUNDLE" in refusal_of(place)
        assert "cannot be read" in refusal_of(place, AWS_CA_BUNDLE=str(tmp_path / "absent"))
        job = place.job("run", 1, elements=2_200_000)
        assert "committed 1" in place.run(job, AWS_CA_BUNDLE=str(certificates / "public.crt"))
