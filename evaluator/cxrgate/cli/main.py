"""The entry point: errors become one message and an exit status."""

import atexit
import ctypes
import gc
import importlib
import logging
import os
import pkgutil
import signal
import sys
import traceback
from typing import NoReturn

from cxrgate.cli import commands
from cxrgate.errors import IN_JOB, CxrgateError
from cxrgate.stopping import ending_on_signals
from cxrgate.terminal import printable
from cxrgate_common.cores import usable_cores
from cxrgate_common.errors import GatewayError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, so that a notice lands above a live progress bar.
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(printable(prefix + record.getMessage()), file=sys.stderr, flush=True)


def main() -> None:
    # Few of our objects form cycles, and by default a large run would walk all its cases again and again.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # or Python would walk them all again on its way out
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Arrow's own allocator keeps what it has freed. OpenBLAS's threads would spin on the cores that ours need.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _tune_glibc()
    logger = logging.getLogger("cxrgate")
    logger.handlers = [_Notices()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        with ending_on_signals():
            from cxrgate.cli.app import app

            for module in pkgutil.iter_modules(commands.__path__):
                importlib.import_module(f"{commands.__name__}.{module.name}")
            app(prog_name="cxrgate")
    except (CxrgateError, GatewayError) as error:
        _fail(str(error), _status(error))
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.", _status(error))
    except Exception:
        # Python's own status for a crash is 1, which a pipeline would read as a verdict.
        _fail(f"this is a fault in cxrgate; please report it with the trace below.\n{traceback.format_exc()}", 70)


def _tune_glibc() -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # It keeps freed memory in eight heaps a core, and the threads that fetch images would fill every one.
        mallopt(_M_ARENA_MAX, max(1, usable_cores() // 2))
        # Or each picture's buffers go back to the kernel, which must then clear new pages for the next.
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 16 << 20)


def _status(error: Exception) -> int:
    if os.environ.get(IN_JOB):
        from cxrgate.job.faults import may_pass

        if may_pass(error):
            return os.EX_TEMPFAIL
    return error.exit_status if isinstance(error, CxrgateError) else 2


def _fail(message: str, status: int) -> NoReturn:
    print(printable(f"error: {message}".rstrip()), file=sys.stderr)
    sys.exit(status)
