"""Copies a database that another program holds."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

from cxrgate.errors import IncompleteError

# Closing any handle on a file drops all of a process's POSIX locks on it, and the holder may be this very process
# (a notebook). So another process copies.
_COPY = """
import os, shutil, sys
for suffix in ("", ".wal"):
    if os.path.exists(sys.argv[2] + suffix):
        os.remove(sys.argv[2] + suffix)
    if os.path.exists(sys.argv[1] + suffix):
        shutil.copyfile(sys.argv[1] + suffix, sys.argv[2] + suffix)
"""


def copy_while_still(source: Path, target: Path) -> None:
    def stamps() -> list[tuple[int, int]]:
        found = []
        for path in (source, Path(f"{source}.wal")):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                found.append((status.st_size, status.st_mtime_ns))
        return found

    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        before = stamps()
        copying = subprocess.run([sys.executable, "-I", "-S", "-c", _COPY, source, target], capture_output=True)
        if stamps() == before:
            if copying.returncode:
                reason = copying.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise IncompleteError(f"{source} is in use, and no snapshot fits in {target.parent}: {reason}")
            return
    raise IncompleteError(f"Another program has been writing {source} for a minute; try again when it is done.")
