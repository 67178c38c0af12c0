"""Runs the cxrgate command: in this process where that will do, since it is quicker, or as a process."""

import contextlib
import io
import json
import logging
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from unittest import mock

import typer.main

from cxrgate.cli.main import main
from cxrgate.store import Store, fetch

# Typer builds every command and option anew at each call, which costs more than many a command.
_built_once = cache(typer.main.get_command)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def cxrgate(*arguments, status=None):
    out, err = io.StringIO(), io.StringIO()
    logger = logging.getLogger("cxrgate")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    level = logger.level
    try:
        with (
            mock.patch.object(sys, "argv", ["cxrgate", *map(str, arguments)]),
            mock.patch.object(typer.main, "get_command", _built_once),
            mock.patch.multiple(logger, handlers=[], propagate=True),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            main()
    except SystemExit as ending:
        ran = Ran(ending.code or 0, out.getvalue(), err.getvalue())
    finally:
        logger.setLevel(level)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert "Traceback" not in ran.err, ran.err
    assert status is None or ran.status == status, ran.err
    return ran


def start(*arguments, first=None, **options):
    """`first` is code for the child to run. A preexec_fn would fork beside gRPC's threads, which sometimes aborts."""
    entry = ["-c", f"{first}; from cxrgate.cli.main import main; main()"] if first else ["-m", "cxrgate"]
    command = [sys.executable, *entry, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def query(db, sql, *parameters):
    with Store(db).reading() as connection:
        return fetch(connection, sql, parameters)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


@contextlib.contextmanager
def held(db, *, read_only):
    """An analyst's session, left open in another process."""
    code = f"import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only={read_only}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code, db], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        try:
            yield
        finally:
            holder.communicate(b"\n")
