"""Files in a real S3 server: SeaweedFS, on loopback."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress

import boto3
import pytest
from botocore.exceptions import BotoCoreError, ClientError

from tests import environment
from tests.gateway import call
from tests.storage.looking import restore, save
from tests.tools import owner_of
from useagent.journeys.stack import free_port, until
from useagent.server.processes import die_with_parent

pytestmark = [pytest.mark.journey, pytest.mark.thorough]
WEED = environment.ROOT / ".cache/seaweedfs/bin/weed"
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


@contextmanager
def seaweed():
    """Gives the process, and the settings that lead a server to it."""
    if not WEED.exists():
        install = ["micromamba", "create", "--yes", "--quiet", "--channel=conda-forge", "seaweedfs"]
        subprocess.run([*install, f"--prefix={WEED.parents[1]}"], check=True)
    folder, ports = environment.new_folder("bucket"), {name: free_port() for name in PORTS}
    admin = {"name": "admin", "credentials": [{"accessKey": "name", "secretKey": "word"}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [admin]}))
    command = [WEED, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3"]
    command += ["-s3.config=users.json", "-s3.port.iceberg=0", "-volume.max=50", "-master.volumeSizeLimitMB=100"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    settings = {"USEAGENT_S3_ENDPOINT": f"http://127.0.0.1:{ports['s3.port']}", "NO_PROXY": "127.0.0.1"}
    settings |= {"AWS_ACCESS_KEY_ID": "name", "AWS_SECRET_ACCESS_KEY": "word", "AWS_EC2_METADATA_DISABLED": "true"}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, preexec_fn=die_with_parent) as process,
    ):
        try:
            yield process, settings
        finally:
            process.kill()


@pytest.fixture
def bucket(monkeypatch):
    with seaweed() as (process, settings):
        for name in settings.keys() - {"USEAGENT_S3_ENDPOINT"}:
            monkeypatch.setenv(name, settings[name])
        made = boto3.Session().resource("s3", endpoint_url=settings["USEAGENT_S3_ENDPOINT"]).Bucket("files")

        def create():
            with suppress(BotoCoreError, ClientError):
                return made.create()

        until(create, 120, "SeaweedFS")
        made.process, made.settings = process, settings | {"USEAGENT_S3_BUCKET": "files", "USEAGENT_S3_PREFIX": "one"}
        yield made


def upload(user, content):
    return user.http.post("/uploads", params={"name": "file.bin"}, content=content)


def test_files_checkpoints_and_a_backup_go_through_a_bucket(bucket, make_stack, tmp_path):
    stack = make_stack(**bucket.settings)
    user, large = owner_of(stack), os.urandom(20_000_000)  # Sent in three parts.
    sent, empty = upload(user, large).json(), upload(user, b"").json()
    assert user.http.get(empty["url"]).content == b""
    for asked, wanted in (("0-0", large[:1]), ("8388000-8389999", large[8388000:8390000]), ("-5", large[-5:])):
        assert user.http.get(sent["url"], headers={"Range": f"bytes={asked}"}).content == wanted
    publish = call("publish_artifact", path="uploads/file.bin")
    first = user.run(f"({publish}) > /dev/null; cksum uploads/file.bin", uploads=[sent["id"]])
    [artifact] = user.get("/artifacts")["results"]
    assert user.http.get(artifact["url"]).content == large
    assert save(user, first, "pause")["status"] == "saved"
    assert stack.cli("backup", str(tmp_path / "backup")).stderr == ""
    assert not list(stack.home.glob("files/**/*"))

    home, elsewhere = environment.new_folder("restored"), bucket.settings | {"USEAGENT_S3_PREFIX": "two"}
    assert restore(tmp_path / "backup", home, **elsewhere).stderr == ""
    bucket.objects.filter(Prefix="one/").delete()
    assert "Every replica needs the same files" in user.reply(first, "true")["failure"]["message"]
    restored = owner_of(make_stack(home, DATABASE_URL="", **elsewhere))
    assert restored.reply(first, "cksum uploads/file.bin")["result"] == first["result"]
    assert restored.http.get(f"/uploads/{sent['id']}/content").content == large

    bucket.process.kill()
    assert upload(user, b"new").json()["code"] == "storage_unavailable"
    assert "bucket is not answering" in stack.cli("backup", str(tmp_path / "another")).stderr


def test_a_bucket_that_refuses_is_named_and_runs_go_on(bucket, make_stack):
    stack = make_stack(**bucket.settings | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    user = owner_of(stack)
    assert "The bucket cannot be used" in stack.log.read_text()
    assert upload(user, b"new").json()["code"] == "storage_refused"
    first = user.run("echo kept > file")
    assert "AWS_" in save(user, first, "pause")["failure"]
    assert user.reply(first, "cat file")["result"] == "kept\n"
