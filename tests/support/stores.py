"""A real PACS (Orthanc) and a real S3 server (SeaweedFS) for tests. `scripts/install_tools.sh` installs both.

Each keeps its data in the folder that it is given, so one that is started again there, on its port, has it still.
"""

import json
import os
import random
import shutil
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests

from support.isolated import isolated
from support.servers import ROOT, START_SECONDS, require

S3_KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests"}
PACS_USER = ("reader", "a-password-for-tests")


def use_environment(monkeypatch, variables):
    """Only these reach a store: none of the machine's own profiles, endpoints or credentials."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "CXRGATE_PACS"))]:
        monkeypatch.delenv(name)
    no_files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"], os.devnull)
    for name, value in (no_files | variables).items():
        monkeypatch.setenv(name, str(value))


@dataclass(frozen=True)
class Orthanc:
    port: int

    @property
    def url(self):
        return f"dicomweb+http://127.0.0.1:{self.port}/dicom-web"

    @property
    def environment(self):
        return dict(
            zip(("CXRGATE_PACS_URL", "CXRGATE_PACS_USER", "CXRGATE_PACS_PASSWORD"), (self.url, *PACS_USER), strict=True)
        )

    def call(self, method, path, data=None):
        response = requests.request(
            method, f"http://127.0.0.1:{self.port}/{path}", data=data, auth=PACS_USER, timeout=30
        )
        response.raise_for_status()
        return response.json()

    def store(self, files):
        for data in files:
            self.call("POST", "instances", data)


@contextmanager
def serve_orthanc(folder, *, port=0, delay=0, **settings):
    home = require(ROOT / ".tools" / "orthanc", "run `scripts/install_tools.sh orthanc`") / "usr"
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "StorageDirectory": str(folder / "storage"),
        "IndexDirectory": str(folder / "storage"),
        "HttpPort": 8042,
        "DicomServerEnabled": False,
        "AuthenticationEnabled": True,
        "RegisteredUsers": dict([PACS_USER]),
        "SyncStorageArea": False,
        "Plugins": [str(home / "share/orthanc/plugins/libOrthancDicomWeb.so")],
        "DicomWeb": {"Enable": True},
    }
    (folder / "orthanc.json").write_text(json.dumps(config | settings))
    environment = {"LD_LIBRARY_PATH": ":".join(map(str, home.glob("lib/*-linux-gnu")))}
    if dictionaries := list(home.glob("share/libdcmtk*/dicom.dic")):
        environment["DCMDICTPATH"] = str(dictionaries[0])
    command, log = [home / "sbin/Orthanc", folder / "orthanc.json"], folder / "orthanc.log"
    with isolated(command, 8042, log, port=port, environment=environment, delay=delay) as (process, port):
        server = Orthanc(port)
        _wait_until_ready(process, log, lambda: server.call("GET", "system"))
        yield server


@dataclass(frozen=True)
class SeaweedFs:
    port: int

    @property
    def environment(self):
        return S3_KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}", "AWS_DEFAULT_REGION": "us-east-1"}

    def client(self):
        import boto3
        from botocore.config import Config

        config = Config(retries={"total_max_attempts": 1}, read_timeout=60)
        keys = {name.lower(): value for name, value in S3_KEYS.items()}
        return boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{self.port}", config=config, **keys)

    def store(self, prefix, files):
        """Puts the files, which are bytes by name, in the bucket `cxr`. Gives the URL of their folder."""
        client = self.client()
        for name, data in files.items():
            client.put_object(Bucket="cxr", Key=f"{prefix}/{name}", Body=data)
        return f"s3://cxr/{prefix}"


@contextmanager
def serve_seaweedfs(folder, *, port=0, delay=0):
    """It answers in 3 s, but a new server makes the first file wait 15 s more."""
    weed = require(Path(shutil.which("weed") or ROOT / ".tools/conda/bin/weed"), "run `scripts/install_tools.sh weed`")
    folder.mkdir(parents=True, exist_ok=True)
    command = [weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3", "-s3.port.iceberg=0", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32"]
    # It also talks to itself through sockets in /tmp, named after its ports, which two servers must not share.
    ports = dict(
        zip(("master", "volume", "filer", "s3"), random.Random(str(folder)).sample(range(2000, 9999), 4), strict=True)
    )
    command += ["-volume.minFreeSpace=0", *(f"-{name}.port={number}" for name, number in ports.items())]
    log = folder / "seaweedfs.log"
    with isolated(command, ports["s3"], log, port=port, environment=S3_KEYS, delay=delay) as (process, port):
        server = SeaweedFs(port)
        client = server.client()

        def takes_files():
            if not client.list_buckets().get("Buckets"):
                client.create_bucket(Bucket="cxr")
            client.put_object(Bucket="cxr", Key="ready", Body=b"yes")

        try:
            _wait_until_ready(process, log, takes_files)
            yield server
        finally:
            for number in (*ports.values(), *(number + 10_000 for number in ports.values())):
                for path in Path("/tmp").glob(f"seaweedfs-*-{number}.sock"):
                    path.unlink()


def _wait_until_ready(process, log, attempt):
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            return attempt()
        except Exception as error:
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"The server did not start ({error}):\n{log.read_text()[-4000:]}")
            time.sleep(0.1)


@pytest.fixture(scope="session")
def orthanc(tmp_path_factory):
    with serve_orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        yield server


@pytest.fixture(scope="session")
def seaweedfs(tmp_path_factory):
    with serve_seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server
