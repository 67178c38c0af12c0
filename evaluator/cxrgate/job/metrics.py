"""Serves the verdicts of a release's evaluations to Prometheus."""

import itertools
import logging
import time
from collections.abc import Iterator, Sequence
from typing import NoReturn

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cxrgate.job.progress import Progress
from cxrgate.job.results import Results

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 15
_VERDICTS = ("pass", "fail", "inconclusive", "alarm")
_STATES = ("running", "outage", "bad_input", "concluded")


class Verdicts(Collector):
    """A scrape gets what was last read, so that a slow store cannot make it time out."""

    def __init__(self, results: Results, release: str, evaluations: Sequence[str]) -> None:
        self._results, self._release, self._evaluations = results, release, evaluations
        self._runs: dict[str, Progress] = {}
        self._read_at, self._began = 0.0, time.time()

    def refresh(self) -> None:
        try:
            final = {run: progress for run, progress in self._runs.items() if progress.has_ended}
            self._runs = {run: final.get(run) or self._results.progress(run) for run in self._results.runs()}
            self._read_at = time.time()
        except OSError as error:
            log.warning("The results cannot be read: %s.", error)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("cxrgate_results_read_timestamp_seconds", "When they were last read.", self._read_at)
        verdict = _gauge("verdict", "1 for the newest verdict.", "verdict")
        runs = _gauge("runs", "The runs that are kept, by verdict.", "verdict")
        state = _gauge("state", "1 for the state of the newest run.", "state")
        decided = _gauge("last_verdict_timestamp_seconds", "When the newest verdict was given.")
        started = _gauge("last_start_timestamp_seconds", "When the newest run began; with none, when this server did.")
        unfinished = _gauge("unfinished_since_timestamp_seconds", "Since when every run has left no word of its end.")
        for name in self._evaluations:
            own = [progress for progress in self._runs.values() if progress.is_of(self._release, name)]
            own.sort(key=lambda progress: -progress.started)
            concluded = [progress for progress in own if progress.verdict]
            for each in _VERDICTS:
                verdict.add_metric([name, each], any(progress.verdict == each for progress in concluded[:1]))
                runs.add_metric([name, each], sum(progress.verdict == each for progress in concluded))
            for each in _STATES:
                state.add_metric([name, each], any(progress.state == each for progress in own[:1]))
            if concluded:
                decided.add_metric([name], concluded[0].time_of("verdict"))
            started.add_metric([name], own[0].started if own else self._began)
            if silent := _silent_runs(own):
                unfinished.add_metric([name], silent[-1].started)
        yield from (verdict, runs, state, decided, started, unfinished)


def _silent_runs(runs: list[Progress]) -> list[Progress]:
    """The newest in a row that never ended. A Job that is killed every night is always younger than its deadline."""
    fingerprint = runs[0].first("fingerprint") if runs else None
    return list(
        itertools.takewhile(lambda run: (run.state, run.first("fingerprint")) == ("running", fingerprint), runs)
    )


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"cxrgate_evaluation_{name}", meaning, labels=["evaluation", *labels])


def serve_metrics(verdicts: Verdicts, host: str, port: int) -> NoReturn:
    verdicts.refresh()
    registry = CollectorRegistry()
    registry.register(verdicts)
    start_http_server(port, host, registry)
    while True:
        time.sleep(_REFRESH_SECONDS)
        verdicts.refresh()
