"""Monitoring from end to end: checks the two runs, forms the periods, and stores the result."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

import numpy as np

from cxrgate.decide.compare import revision
from cxrgate.errors import InputError
from cxrgate.monitor.alarms import FEWEST_PATIENTS, is_large_enough, watch
from cxrgate.monitor.cohort import Cohort, read_cohort
from cxrgate.monitor.periods import PERIODS_A_YEAR, Period, name_of, read_dates, start_of
from cxrgate.phrasing import counted, some
from cxrgate.runs.ledger import now
from cxrgate.runs.patients import patient_findings
from cxrgate.stats.resampling import Indices
from cxrgate.store import Row, Store, fetch, find_run
from cxrgate.store.queries import refuse_ambiguous

_MOST_PERIODS = 1100
_MOST_UNTESTED = 0.1


@dataclass(frozen=True)
class Monitored:
    run: str
    reference: str
    result: Literal["steady", "alarm", "inconclusive"]
    notes: tuple[str, ...]


def monitor(db: Path, run: str, reference: str, by: Period = "month") -> Monitored:
    """The result takes the place of the run's earlier one."""
    if by not in PERIODS_A_YEAR:
        raise InputError(f"by is one of {', '.join(PERIODS_A_YEAR)}, not {by!r}.")
    store = Store(db)
    with store.reading() as connection:
        refuse_ambiguous(connection, run)
        live, accepted = find_run(connection, run), find_run(connection, reference)
        run, reference = live["run"], accepted["run"]
        _refuse_unlike(live, accepted)
        cohort, notes, lacking = read_cohort(connection, run, reference)
        notes += _model_notes(live, accepted) + patient_findings(connection, run).notes
        read = revision(connection, run, reference)
        has_other_split = fetch(
            connection, "FROM stored_left_out WHERE run = ? AND kind = 'other_split' LIMIT 1", [run]
        )
    usual = np.flatnonzero(cohort.counts & ~cohort.is_live)
    if not is_large_enough(cohort, usual):
        raise InputError(f"The reference {reference} has fewer than {FEWEST_PATIENTS} patients; name a larger run.")
    starts, periods = _periods(cohort, by)
    rows = [row | {"period_start": starts[row["period"]]} for row in watch(cohort, usual, periods, PERIODS_A_YEAR[by])]

    gaps = [
        f"Run {each['run']} has not finished, or lacks a shard." for each in (live, accepted) if _is_unfinished(each)
    ]
    if lacking:
        gaps.append(
            f"The live run has no scores for {some(lacking, 20)}. "
            "If it has labels, give each of these a column of them too, which may be blank."
        )
    if has_other_split:
        gaps.append(
            "Most of the listed images have no prediction. Either they are another split, or the model has stopped: "
            "import the list with no labels to see when."
        )
    large = {name for name, own in periods.items() if is_large_enough(cohort, own)}
    rates = [row for row in rows if row["metric"] == "alert_rate" and row["period"] in large]
    if sparse := sorted({str(row["class"]) for row in rates if row["alarm"] is None}):
        gaps.append(f"In some {by}s, too few patients have a score for {some(sparse, 20)} to test it.")
    listed = int(cohort.is_live.sum())
    if untested := listed - sum(len(own) for name, own in periods.items() if name in large):
        (gaps if untested > _MOST_UNTESTED * listed else notes).append(
            f"{untested:,} of {counted(listed, 'case')} were not tested: they are excluded or pending, "
            f"have no date, or are in a {by} of fewer than {FEWEST_PATIENTS} patients."
        )
    if empty := _empty_periods(starts, by):
        notes.append(f"The live run has no case in {some(empty, 12)}.")
    notes += _label_notes(cohort)
    is_alarm = any(row["alarm"] for row in rows)
    outcome = Monitored(run, reference, "alarm" if is_alarm else "inconclusive" if gaps else "steady", (*gaps, *notes))
    summary = {"reference_run": reference, "period_length": by, "result": outcome.result, "notes": outcome.notes}
    summary |= {
        "monitored_at": now(),
        "results_as_of": read["results_as_of"],
        "reference_as_of": read["baseline_as_of"],
    }
    store.write(run, replace={"stored_monitorings": [summary], "stored_drift": rows})
    return outcome


def _refuse_unlike(live: Row, accepted: Row) -> None:
    if live["run"] == accepted["run"]:
        raise InputError("A run cannot be its own reference; name the run on which the model was accepted.")
    units = [each["settings"].get("unit") for each in (live, accepted)]
    if units[0] != units[1] and all(units):
        raise InputError(
            f"{live['run']} scores each {units[0]}, and {accepted['run']} each {units[1]}; give both --by-study."
        )


def _model_notes(live: Row, accepted: Row) -> list[str]:
    was, serving = accepted["model_version"], live["model_version"]
    return [f"The model's version was {was}, and is now {serving}."] if was and serving and was != serving else []


def _label_notes(cohort: Cohort) -> list[str]:
    notes = []
    labelled = [each for each in cohort.classes if each.labelled[cohort.is_live].any()]
    if not all(each.labelled[cohort.is_live].all() for each in labelled):
        notes.append("Only some cases have labels. If those were chosen by the model's alerts, accuracy is biased.")
    if alone := [each.name for each in labelled if not each.labelled[~cohort.is_live].any()]:
        notes.append(f"The accuracy of {some(alone, 20)} is not monitored, since the reference has no labels for it.")
    return notes


def _empty_periods(starts: dict[str, date], by: Period) -> list[str]:
    first, last = min(starts.values()), max(starts.values())
    names = dict.fromkeys(name_of(first + timedelta(days), by) for days in range((last - first).days))
    return [name for name in names if name not in starts]


def _is_unfinished(run: Row) -> bool:
    return run["finished_at"] is None or run["planned"] < run["total_cases"]


def _periods(cohort: Cohort, by: Period) -> tuple[dict[str, date], dict[str, Indices]]:
    dates = read_dates(set(cohort.dates) - {""})
    starts = {text: start_of(day, by).toordinal() for text, day in dates.items()}
    ordinals = np.array([starts.get(text, 0) for text in cohort.dates]) * cohort.counts
    days = [date.fromordinal(each) for each in np.unique(ordinals).tolist() if each]
    if len(days) > _MOST_PERIODS:
        raise InputError(
            f"The dates span {len(days):,} {by}s, and the limit is {_MOST_PERIODS:,}; choose a longer --by."
        )
    if not days:
        raise InputError("Every case that has a date is excluded or pending, so there is nothing to monitor.")
    named = {name_of(day, by): day for day in days}
    return named, {name: np.flatnonzero(ordinals == day.toordinal()) for name, day in named.items()}
