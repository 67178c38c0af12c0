"""A run that was begun in store format 1 keeps the reading of its files that it began with.

That reading knows only three names for a patient column, takes no patient from a DICOM header unless asked, scores a
study on those of its images that have a prediction, leaves names in the Unicode form that they were written in, and
takes no class from a column beside a list of findings. A task's option `legacy` chooses it.
"""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar

from cxrgate.errors import InputError
from cxrgate.options import ImportOptions
from cxrgate.runs.identity import choose_name, default_name
from cxrgate.store import Row, Store
from cxrgate.task.benchmark import CaseSet

log = logging.getLogger(__name__)

Reading = TypeVar("Reading", bound=CaseSet[Any])
Outcome = TypeVar("Outcome")


class _NoOldRunError(Exception):
    """Only the legacy reading accepts the files, and the command names no run that began with it."""


def start_or_resume(
    read: Callable[[bool], Reading], start: Callable[[Reading], Outcome], options: ImportOptions
) -> Outcome:
    """Files that are refused today still resume the run of format 1 that was begun on them. `read` takes `legacy`."""
    try:
        current = read(False)
    except InputError as error:
        refusal = error
    else:
        return start(current)
    try:
        legacy = read(True) if any(_old_or_new(options).values()) else None
    except InputError:
        legacy = None
    if legacy is not None:
        with contextlib.suppress(_NoOldRunError):
            outcome = start(legacy)
            log.warning("A new run on these files would be refused, so this one's results may be wrong: %s", refusal)
            return outcome
    raise refusal


def _old_or_new(options: ImportOptions) -> dict[str, bool]:
    """Whether each run that the command could resume is of format 1."""
    store = Store(options.db)
    if options.fresh or store.is_blank():
        return {}
    with store.reading() as connection:
        return dict(connection.execute("SELECT run, listed IS NULL FROM stored_runs WHERE probe IS NULL").fetchall())


def stored_reading(
    current: Reading, read_legacy: Callable[[], Reading], row_of: Callable[[Reading], Row], options: ImportOptions
) -> Reading:
    """The legacy reading if the command names a run of format 1, and otherwise the current one."""
    store, is_old = Store(options.db), _old_or_new(options)
    if not any(is_old.values()):
        return current

    def name_of(reading: Reading) -> str:
        family = default_name(row_of(reading)) if options.name is None else options.name
        return choose_name(store, family, fresh=False)

    # A run that --fresh has started since comes first.
    name = name_of(current)
    if current.options.legacy and not is_old.get(name):
        raise _NoOldRunError
    if (name in is_old or options.name is not None) and not is_old.get(name):
        return current
    try:
        legacy = read_legacy()
        name = name_of(legacy)
    except InputError:
        return current  # no run of format 1 was made from files that it could not read
    if not is_old.get(name):
        return current
    log.info(
        "Run %s was begun by an earlier version, and keeps its reading of the files; --fresh reads them the new way.",
        name,
    )
    return legacy
