"""Ctrl-C, SIGTERM and SIGHUP.

Python runs a signal's handler only in the main thread, and only when a long call such as a query has returned. So
another thread hears of the signal at once, to interrupt a query or to end a command that is slow to unwind.
"""

import contextlib
import functools
import os
import select
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

SECONDS_TO_UNWIND = 1.0
"""After this a command is ended where it stands, which the store survives as it does a kill."""

_last_steps: list[Callable[[], object]] = []


class _Stop:
    """The handler of a command. Only the first signal counts, so that a second cannot cut the tidying short."""

    def __init__(self) -> None:
        self.number = 0
        self._raised = False
        self._timed = threading.Lock()

    def __call__(self, number: int, _frame: object) -> None:
        if not self._raised:
            self._raised = True
            self.begin(number)
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    def begin(self, number: int) -> None:
        self.number = self.number or number
        if self._timed.acquire(blocking=False):
            threading.Timer(SECONDS_TO_UNWIND, self.end).start()

    def end(self) -> NoReturn:
        """A usual exit would wait for every worker thread."""
        for step in reversed(_last_steps.copy()):
            with contextlib.suppress(Exception):
                step()
        os._exit(128 + self.number)


@contextlib.contextmanager
def ending_on_signals() -> Iterator[None]:
    """For a command: a signal unwinds the stack and ends the process, whatever error a library turns it into."""
    stop = _Stop()
    # As a container's first process we would ignore SIGINT and SIGTERM. Under nohup we must go on ignoring SIGHUP.
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    earlier = {number: signal.signal(number, stop) for number in numbers}
    try:
        with _hearing(stop.begin):
            yield
    finally:
        if stop.number:
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            stop.end()
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def interrupted_by(interrupt: Callable[[], object]) -> Iterator[None]:
    """Calls `interrupt` on a signal that stops the main thread, and raises that stop instead of the call's error."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard: list[int] = []

    def hear(number: int) -> None:
        heard.append(number)
        interrupt()

    try:
        with _hearing(hear):
            yield
    except Exception:
        if not heard:
            raise
    if heard:
        raise KeyboardInterrupt if heard[0] == signal.SIGINT else SystemExit(128 + heard[0])


@contextlib.contextmanager
def before_ending(step: Callable[[], object]) -> Iterator[None]:
    """`step` is taken, from another thread, if a command is ended before it has unwound this far."""
    _last_steps.append(step)
    try:
        yield
    finally:
        _last_steps.remove(step)


@contextlib.contextmanager
def removing(path: Path) -> Iterator[Path]:
    """Removes a temporary file or folder afterwards, also when a signal ends the command."""
    remove = functools.partial(_remove, path)
    with before_ending(remove):
        try:
            yield path
        finally:
            try:
                remove()
            except (KeyboardInterrupt, SystemExit):
                remove()
                raise


def private_folder() -> contextlib.AbstractContextManager[Path]:
    """A temporary folder that only this user can open, for patient data."""
    return removing(Path(tempfile.mkdtemp(prefix="cxrgate-")))


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            path.unlink()


def _stops(number: int) -> bool:
    """A program that uses the Python API may have handlers of its own, which need not stop anything."""
    handler = signal.getsignal(number)
    return handler is signal.default_int_handler or isinstance(handler, _Stop)


@contextlib.contextmanager
def _hearing(hear: Callable[[int], object]) -> Iterator[None]:
    """Calls `hear` from a thread, again and again once a signal has come, since a query may be just starting."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def listen() -> None:
        heard = 0
        while True:
            if poller.poll(50 if heard else None):
                if not (numbers := os.read(reader, 64)):
                    return
                # An event loop, or an outer one of these, was listening first.
                with contextlib.suppress(OSError):
                    os.write(earlier, numbers)
                heard = heard or next(filter(_stops, numbers), 0)
            if heard:
                hear(heard)

    poller = select.poll()
    poller.register(reader, select.POLLIN)
    listener = threading.Thread(target=listen, name="signals", daemon=True)
    earlier = signal.set_wakeup_fd(writer)
    try:
        listener.start()
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        os.close(writer)
        if listener.ident:
            listener.join()
            os.close(reader)
