"""Deletes a release's old runs, but for those that are in use."""

import logging
import re
import time
from collections.abc import Sequence

from cxrgate.job.baselines import find_baseline
from cxrgate.job.progress import Progress
from cxrgate.job.results import PROGRESS, Results, Volume
from cxrgate.phrasing import counted
from cxrgate.runs.deleting import delete_runs
from cxrgate.store import Store, fetch

log = logging.getLogger(__name__)


def delete_old_runs(
    results: Results, release: str, days: float, evaluations: Sequence[str], baselines: Sequence[str]
) -> list[str]:
    """Spares each evaluation's newest verdict, what `baselines` stand for, and the baseline of any run in its time."""
    history, limit = results.history(), time.time() - days * 86_400
    old = {
        progress.run
        for progress in history
        if _is_of_release(progress, release, evaluations) and _last_written(results, progress) < limit
    }
    in_use = [progress for progress in history if progress.run not in old]
    for name in evaluations:
        in_use += [progress for progress in history if progress.is_of(release, name) and progress.verdict][:1]
    spared = {run for progress in in_use for run in (progress.run, progress.stored_run, *progress.all("baseline"))}
    for name in baselines:
        if run := find_baseline(results, history, release, name):
            spared |= {run, *(progress.run for progress in history if progress.stored_run == run)}
    expired = sorted(old - spared)
    # In S3 a run's database also holds its baseline.
    holders = {progress.run for progress in history if progress.first("baseline") in expired} - set(expired)
    for db in {results.db(run) for run in (expired if isinstance(results, Volume) else holders)}:
        results.load(db)
        if db.exists():
            with Store(db).reading() as connection:
                stored = {row["run"] for row in fetch(connection, "SELECT run FROM stored_runs")}
            if doomed := [run for run in expired if run in stored]:
                delete_runs(db, doomed)
                results.save(db)
    for run in expired:
        results.remove(results.root / run)
        log.info("Deleted run %s.", run)
    log.info(
        "Deleted %s older than %g days, and spared %d in use.", counted(len(expired), "run"), days, len(old & spared)
    )
    return expired


def _is_of_release(progress: Progress, release: str, evaluations: Sequence[str]) -> bool:
    """The first version of the chart recorded no release, and one release's name may begin with another's."""
    if (recorded := progress.first("release")) is not None:
        return recorded == release
    return any(re.fullmatch(rf"{re.escape(f'{release}-{name}')}-\d+-\w+", progress.run) for name in evaluations)


def _last_written(results: Results, progress: Progress) -> float:
    return float(progress.events[-1].get("at") or (results.root / progress.run / PROGRESS).stat().st_mtime)
