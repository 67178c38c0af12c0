"""Finds the run that a baseline's name stands for."""

from cxrgate.job.progress import Progress
from cxrgate.job.results import Results, Volume
from cxrgate.store import Store, fetch


def find_baseline(results: Results, history: list[Progress], release: str, name: str) -> str | None:
    """The run of this name, or else the newest that passed of the evaluation of this name, in this release if any."""
    passed = [progress for progress in history if progress.verdict == "pass"]
    own_first = sorted(passed, key=lambda progress: progress.first("release") != release)
    runs = [progress.stored_run for progress in own_first if progress.first("evaluation") == name]
    runs = [results.progress(name).stored_run if name in {each.run for each in history} else name, *runs]
    if isinstance(results, Volume) and results.db(name).exists():
        # The first version of the chart named the evaluation only in the run's tags.
        with Store(results.db(name)).reading() as connection:
            query = "SELECT run FROM stored_runs WHERE tags['evaluation'] = ? ORDER BY started_at DESC"
            tagged = [row["run"] for row in fetch(connection, query, [name])]
        runs += [run for run in tagged if run in {progress.run for progress in passed}]
    return next(filter(None, map(results.stored_name, runs)), None)
