"""A run that was begun in store format 1 keeps the reading of its files that it began with.

That reading knows only three names for a patient column, takes no patient from a DICOM header unless asked, scores a
study on those of its images that have a prediction, leaves names in the Unicode form that they were written in, and
takes no class from a column beside a list of findings. A task's option `legacy` chooses it.
"""

import logging
from collections.abc import Callable
from typing import TypeVar

from cxrgate.errors import InputError
from cxrgate.options import ImportOptions
from cxrgate.runs.identity import choose_name, default_name
from cxrgate.store import Row, Store

log = logging.getLogger(__name__)

Reading = TypeVar("Reading")


def stored_reading(
    current: Reading, read_legacy: Callable[[], Reading], row_of: Callable[[Reading], Row], options: ImportOptions
) -> Reading:
    """The legacy reading if the command names a run of format 1, and otherwise the current one."""
    store = Store(options.db)
    if options.fresh or store.is_blank():
        return current
    with store.reading() as connection:
        is_old = dict(connection.execute("SELECT run, listed IS NULL FROM stored_runs WHERE probe IS NULL").fetchall())
    if not any(is_old.values()):
        return current

    def name_of(reading: Reading) -> str:
        family = default_name(row_of(reading)) if options.name is None else options.name
        return choose_name(store, family, fresh=False)

    # A run that --fresh has started since comes first.
    name = name_of(current)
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
