import json
import os
import subprocess
from types import SimpleNamespace

import pytest

from cxrgate.job import steps
from cxrgate_common.wire import CONFIGURATIONS_VARIABLE
from support.bundles import Bundle
from support.commands import cxrgate, start
from support.endpoint import ScriptedEndpoint
from support.servers import free_port

POLICY = "require: [{metric: detection_sensitivity, at_least: 0.6}]\n"


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    """A gateway with the model `m`, and the model `down`, whose server is not there."""
    folder = tmp_path_factory.mktemp("serving")
    bundle, address = Bundle(folder, paths=("revision_free",), copies=12), f"127.0.0.1:{free_port()}"
    with ScriptedEndpoint() as endpoint:
        models = {"m": {"endpoint": endpoint.url}, "down": {"endpoint": f"http://127.0.0.1:{free_port()}/v1"}}
        (folder / "gateway.yaml").write_text(json.dumps({"listen": address, "drain_seconds": 0, "models": models}))
        gateway = start("serve", "--config", folder / "gateway.yaml", env=os.environ | {CONFIGURATIONS_VARIABLE: "a b"})
        assert "listening" in gateway.stderr.readline()
        gateway.stderr.close()
        try:
            yield SimpleNamespace(bundle=bundle, endpoint=endpoint, address=address)
        finally:
            gateway.kill()
            gateway.wait()
            gateway.stdout.close()


class Pods:
    """Makes the command lines of a Job's pods."""

    def __init__(self, serving, folder):
        self.bundle, self.endpoint, self.address = serving.bundle, serving.endpoint, serving.address
        self.endpoint.reply = self.bundle.model()
        self.endpoint.requests.clear()
        self.results, self.policy = folder / "results", folder / "policy.yaml"
        self.db, self.folder = self.results / "cxrgate.duckdb", self.results / "job-00000001"
        self.policy.write_text(POLICY)

    def command(self, *more, uid="00000001-abcd", policy=True, model="m", task=()):
        own = ["--results", self.results, "--name", "job", "--uid", uid, "--evaluation", "release"]
        own += ["--model", model, "--gateway", self.address, *(["--policy", self.policy] if policy else [])]
        return ["job", *own, *more, "--", "chexpercept", self.bundle.folder, *task]

    def run(self, *more, status, **options):
        return cxrgate(*self.command(*more, **options), status=status)


@pytest.fixture
def pods(serving, tmp_path):
    return Pods(serving, tmp_path)


@pytest.fixture
def faults(monkeypatch):
    """`faults[step] = status` ends that step's next run. For speed, steps run in this process and reports are blank."""
    planned = {}

    def step(*arguments, capture=False):
        if arguments[0] in planned:
            return subprocess.CompletedProcess(arguments, planned.pop(arguments[0]), b"")
        if arguments[0] == "report":
            arguments[arguments.index("--out") + 1].touch()
            return subprocess.CompletedProcess(arguments, 0)
        ran = cxrgate(*arguments)
        return subprocess.CompletedProcess(arguments, ran.status, ran.out.encode())

    monkeypatch.setattr(steps, "cxrgate", step)
    return planned
