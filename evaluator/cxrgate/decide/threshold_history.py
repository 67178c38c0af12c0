"""Where a run's stored thresholds and prevalences came from, and whether they were changed after the fact."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

from duckdb import DuckDBPyConnection

from cxrgate.decide.policy import Rule
from cxrgate.store import Row, fetch
from cxrgate_common.labels import label_key

_COLUMNS = {"threshold": "threshold", "prevalence": "deployment_prevalence"}


class ThresholdHistory:
    def __init__(self, connection: DuckDBPyConnection, run: Row, gated: Row) -> None:
        """`gated` is the run whose policy counts: retuning a baseline flatters the candidate as well."""
        self._connection, self._run, self._gated = connection, run, gated
        self._whose = "The" if run is gated else "The baseline's"

    def of(self, rule: Rule, classes: Iterable[str]) -> tuple[list[str], list[str]]:
        """Notes on the values that the rule takes from the store, and the shortcomings among them."""
        kinds = ["threshold"] if rule.threshold == "stored" else []
        kinds += ["prevalence"] if rule.metric.startswith("deployment_") and rule.prevalence is None else []
        notes, shortcomings = [], []
        for kind, row in ((kind, self._classes.get(label_key(name))) for kind in kinds for name in classes):
            if row and (changed_at := self._changed_at(row, kind)):
                source = f" ({row['threshold_source']})" if kind == "threshold" else ""
                fact = f"{self._whose} {kind} of {row['class']} was set after its run began"
                notes.append(f"{fact}{source}, by {changed_at:%Y-%m-%d %H:%M:%S} UTC.")
                if fault := self._fault(changed_at, chosen=kind == "threshold" and _is_chosen(row)):
                    shortcomings.append(f"{self._whose} {kind} of {row['class']} {fault} (allow: changed_thresholds).")
            elif row and (earlier := self._judged_with_another(row, kind)):
                shortcomings.append(
                    f"Run {earlier} has these very predictions, and had a verdict with another {kind} of "
                    f"{row['class']} before this policy was registered (allow: changed_thresholds)."
                )
        if "threshold" in kinds and not self._classes and (earlier := self._judged_with_another_setting):
            shortcomings.append(
                f"Run {earlier} has these very predictions, and had a verdict with another --threshold before this "
                "policy was registered (allow: changed_thresholds)."
            )
        return notes, shortcomings

    @cached_property
    def _judged_with_another_setting(self) -> str | None:
        """For a task whose thresholds are settings, which only a new run can change."""
        if not self._run["policy_sha256"] or self._run is not self._gated:
            return None
        query = """
            SELECT arg_min(run, started_at) AS run FROM stored_runs
            WHERE settings['predictions'] = ? AND settings['threshold'] IS DISTINCT FROM ?
                AND run IN (SELECT run FROM stored_verdicts WHERE decided_at < ?)"""
        own = [*map(self._run["settings"].get, ("predictions", "threshold")), self._run["started_at"]]
        earlier: str | None = fetch(self._connection, query, own)[0]["run"]
        return earlier

    def _judged_with_another(self, row: Row, kind: str) -> str | None:
        """Importing the same predictions again is one more way to change a threshold."""
        if not self._run["policy_sha256"] or self._run is not self._gated:
            return None
        column = _COLUMNS[kind]
        same = (each for each in self._judged_before if each["class"] == row["class"])
        return next((each["run"] for each in same if each[column] != row[column]), None)

    @cached_property
    def _judged_before(self) -> list[Row]:
        query = """
            SELECT run, class, threshold, deployment_prevalence FROM stored_classes JOIN stored_runs USING (run)
            WHERE settings['predictions'] = ? AND run IN (SELECT run FROM stored_verdicts WHERE decided_at < ?)
            ORDER BY started_at"""
        return fetch(self._connection, query, [self._run["settings"].get("predictions"), self._run["started_at"]])

    def _fault(self, changed_at: datetime, *, chosen: bool) -> str | None:
        if not self._gated["policy_sha256"] or (
            self._run is not self._gated and changed_at < self._gated["started_at"]
        ):
            return None
        if not chosen:
            return "changed after the policy was registered, and was not chosen --on another run"
        if self._first_verdict and changed_at > self._first_verdict:
            return "was chosen after the policy was registered and the first verdict was known"
        return None

    def _changed_at(self, row: Row, kind: str) -> datetime | None:
        if set_at := row[f"{kind}_set_at"]:
            return set_at  # type: ignore[no-any-return]
        # Store format 1 kept no time, but the settings show what the run began with, and finished_at moved on a change.
        value = row[_COLUMNS[kind]]
        began_with = self._run["settings"].get(kind, "")
        if value is None or began_with == str(value) or f", {row['class']}={value}, " in f", {began_with}, ":
            return None
        if kind == "threshold" and row["threshold_source"] in ("default", None):
            return None
        return self._run["finished_at"] or self._run["started_at"]  # type: ignore[no-any-return]

    @cached_property
    def _classes(self) -> dict[str, Row]:
        rows = fetch(self._connection, "FROM stored_classes WHERE run = ?", [self._run["run"]])
        return {label_key(row["class"]): row for row in rows}

    @cached_property
    def _first_verdict(self) -> datetime | None:
        query = "SELECT min(decided_at) AS first FROM stored_verdicts WHERE run = ?"
        first: datetime | None = fetch(self._connection, query, [self._gated["run"]])[0]["first"]
        return first


def _is_chosen(row: Row) -> bool:
    return str(row["threshold_source"]).startswith(("sensitivity ", "specificity "))
