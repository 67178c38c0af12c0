"""Runs commands and servers, and reads what they cost."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figures import require

HOST = "127.0.0.1"
CXRGATE = (sys.executable, "-m", "cxrgate")

_START_SECONDS = 900  # Triton's first start installs it
_NO_LOOK_UPS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_MODE": "PRODUCTION",
    "NO_PROXY": HOST,
    "no_proxy": HOST,
}
# A child's peak memory starts at its parent's, so a small process in between starts it and takes its measure.
_MEASURE = """
import os, sys, time
started = time.monotonic()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run(*command: object, environment: Mapping[str, str] | None = None, folder: Path | None = None) -> Cost:
    words = list(map(str, command))
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _MEASURE, *words],
        env={**os.environ, **_NO_LOOK_UPS, **(environment or {})},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    require(not done.returncode, f"`{' '.join(words)}` ended with status {done.returncode}:\n{done.stderr[-3000:]}")
    return Cost(*map(float, done.stdout.split()))


@contextlib.contextmanager
def leaving_a_core() -> Iterator[None]:
    """Commands that start meanwhile keep off one core, which is then free for the servers that are running."""
    cores = os.sched_getaffinity(0)
    require(len(cores) > 1, "this needs two cores.")
    os.sched_setaffinity(0, cores - {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def url(self) -> str:
        return f"http://{self.address}/v1"

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextlib.contextmanager
def serving(*command: object, log: Path) -> Iterator[Server]:
    """`{port}` in the command becomes a free one."""
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        port = listener.getsockname()[1]
    words = [str(word).replace("{port}", str(port)) for word in command]
    with log.open("w") as output:
        process = subprocess.Popen(
            words, stdout=output, stderr=output, env=os.environ | _NO_LOOK_UPS, cwd=log.parent, start_new_session=True
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _listens(port):
            waiting = process.poll() is None and time.monotonic() < deadline
            require(waiting, f"`{' '.join(words)}` did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)
        yield Server(process.pid, port)
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        # Triton's models are its children.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
