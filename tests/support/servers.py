"""Real model servers for tests, started on free loopback ports by scripts/real_servers.py."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).resolve().parents[2]
TRITON_MODELS = ROOT / "triton_models"
SERVERS_PYTHON = ROOT / ".tools" / "servers" / "bin" / "python"
START_SECONDS = 300


def require(path, fix):
    """Without `path` a test is skipped, except in CI, where it fails."""
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is missing; {fix}.")
    return path


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _serve(command, port, flags, log, environment):
    require(ROOT / ".tools" / "smolvlm", "run `python scripts/real_servers.py install`")
    arguments = [sys.executable, ROOT / "scripts" / "real_servers.py", command, "--port", str(port), *flags]
    with _running(command, arguments, lambda: listens(port), log, environment) as process:
        yield process


@contextmanager
def serve_framework(name, log, *, ports=1, ready_path="/v2/models/broken/ready"):
    """Runs support/frameworks/on_NAME.py in the framework's own environment, and gives its ports, HTTP's first."""
    require(ROOT / ".tools" / name / "installed", "run `python scripts/real_servers.py install`")
    numbers = [free_port() for _ in range(ports)]
    program = Path(__file__).parent / "frameworks" / f"on_{name}.py"

    def is_ready():
        url = f"http://127.0.0.1:{numbers[0]}{ready_path}"
        return all(map(listens, numbers)) and httpx.get(url, trust_env=False, timeout=START_SECONDS).is_success

    arguments = [ROOT / ".tools" / name / "bin" / "python", program, *map(str, numbers)]
    with _running(name, arguments, is_ready, log, {"PYTHONPATH": ""}, folder=log.parent):
        yield numbers


@contextmanager
def _running(name, arguments, is_ready, log, environment, folder=None):
    with log.open("w") as output:
        process = subprocess.Popen(
            arguments,
            cwd=folder,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | environment,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"The {name} server did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.1)
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(15)
        # Each Python model is a child process of Triton's.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@dataclass(frozen=True)
class Triton:
    port: int
    process: subprocess.Popen
    log: Path

    @property
    def endpoint(self):
        return f"triton://127.0.0.1:{self.port}"

    def client(self):
        from tritonclient.grpc import InferenceServerClient

        return InferenceServerClient(f"127.0.0.1:{self.port}")

    def load(self, model):
        with self.client() as client:
            if not client.is_model_ready(model):
                client.load_model(model)


@contextmanager
def serve_triton(log, models, *, repository=TRITON_MODELS, flags=(), environment=None, port=None):
    """Real Triton with `models` loaded. `Triton.load` adds others of the repository."""
    port = port or free_port()
    flags = [f"--repository={repository}", "--model-control-mode=explicit", "--exit-timeout-secs=3", *flags]
    flags += [f"--load-model={model}" for model in models]
    with _serve("triton", port, flags, log, environment or {}) as process:
        yield Triton(port, process, log)


@dataclass(frozen=True)
class Vlm:
    url: str
    model: str


@contextmanager
def serve_vlm(log):
    """SmolVLM behind `transformers serve`. `url` ends in /v1."""
    port = free_port()
    with _serve("vlm", port, [], log, {}):
        yield Vlm(f"http://127.0.0.1:{port}/v1", "./smolvlm")
