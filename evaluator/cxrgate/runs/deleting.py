"""Deletes runs, with their audits' reruns, so that none of their patient data is left in the file."""

import logging
from collections.abc import Sequence
from pathlib import Path

from cxrgate.phrasing import some
from cxrgate.store import Store, fetch, find_run
from cxrgate.store.erasing import erase
from cxrgate.store.queries import refuse_ambiguous

log = logging.getLogger(__name__)

# A copy of a copy holds the cases too.
_RELATED = """
    WITH RECURSIVE made(run) AS (
        SELECT unnest($runs)
        UNION SELECT own.run FROM stored_runs AS own JOIN made ON made.run IN (parent, tags['replies_from'])
    )
    SELECT run, probe IS NOT NULL AS is_rerun FROM stored_runs JOIN made USING (run)
    WHERE NOT list_contains($runs, run) AND (probe IS NULL OR list_contains($runs, parent))
    ORDER BY run"""


def delete_runs(db: Path, runs: Sequence[str]) -> list[str]:
    """Gives the names of all that were deleted. Either all are, or none."""
    store = Store(db)
    with store.reading() as connection:
        for run in runs:
            refuse_ambiguous(connection, run)
        names = list(dict.fromkeys(find_run(connection, run)["run"] for run in runs))
        related = fetch(connection, _RELATED, {"runs": names}) if names else []
    names += [row["run"] for row in related if row["is_rerun"]]
    if names:
        erase(store, names)
    if copies := [row["run"] for row in related if not row["is_rerun"]]:
        log.warning("these runs were made from a deleted one, and still hold its cases: %s.", some(copies, 20))
    return names
