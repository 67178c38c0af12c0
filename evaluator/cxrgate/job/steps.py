"""A Job's steps are child processes, so that one that crashes or is killed for memory cannot pass for a verdict."""

import collections
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO

from cxrgate.errors import IN_JOB, IncompleteError
from cxrgate.stopping import before_ending

said: collections.deque[str] = collections.deque(maxlen=500)
"""The end of this pod's log, which is stored since a rollback deletes the pod."""


def interrupted(step: str, status: int) -> IncompleteError:
    how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    return IncompleteError(f"{step} {how}, which is no verdict; the same command carries on from here.")


def cxrgate(*arguments: str | Path, capture: bool = False) -> subprocess.CompletedProcess[bytes]:
    # -P keeps a folder of results from being imported.
    command = [sys.executable, "-P", "-m", "cxrgate", *arguments]
    stdout, environment = subprocess.PIPE if capture else None, os.environ | {IN_JOB: "1"}
    with (
        subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, env=environment) as child,
        before_ending(lambda: _stop(child)),
    ):
        relay = threading.Thread(target=_relay, args=[child.stderr], daemon=True)
        relay.start()
        try:
            output = child.stdout.read() if child.stdout else b""
            child.wait()
        except BaseException:
            # Only this process is sent the eviction's signal. The child must close its journal before we leave.
            child.terminate()
            child.wait()
            raise
        finally:
            relay.join()
    return subprocess.CompletedProcess(command, child.returncode, output)


def _relay(stream: IO[bytes]) -> None:
    for line in stream:
        said.append(line.decode(errors="replace").rstrip("\n"))
        print(said[-1], file=sys.stderr, flush=True)


def _stop(child: subprocess.Popen[bytes]) -> None:
    """The child's time to unwind began a little after ours, and the container ends with us."""
    child.terminate()
    child.wait(0.5)
