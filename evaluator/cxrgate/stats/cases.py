"""A run's cases, read from the store in an order that does not depend on how they were written."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.stats.classification import ClassScores
from cxrgate.stats.resampling import Floats, Indices, Mask
from cxrgate.store import Row, fetch, fetch_columns

Subgroup = tuple[str | None, str | None]
WHOLE_RUN: Subgroup = (None, None)
UNKNOWN = "unknown"
"""The subgroup of the cases that have no value in its column."""

# The cases of $run that $other has too. A patient whom either run knows is known.
_NUMBERED = """
    SELECT
        case_id,
        row_number() OVER (ORDER BY case_id) - 1 AS row,
        dense_rank() OVER (ORDER BY coalesce('patient ' || coalesce(ours, theirs), 'case ' || case_id)) - 1 AS patient
    FROM (SELECT case_id, patient AS ours FROM {cases} WHERE run = $run)
    JOIN (SELECT case_id, patient AS theirs FROM {cases} WHERE run = $other) USING (case_id)"""
# Another split, and views that the product is not meant for, were never the model's to score.
_WITH_LEFT_OUT = "(FROM listed_cases WHERE status NOT IN ('other_split', 'other_view'))"


class MetricKey(NamedTuple):
    """Names a metric, as the columns of `metrics` do. A gap has a `subgroup_by` and no `subgroup`."""

    metric: str
    class_name: str | None = None
    part_by: str | None = None
    part: str | None = None
    subgroup_by: str | None = None
    subgroup: str | None = None

    @classmethod
    def of(cls, row: Row) -> "MetricKey":
        return cls(*(row.get(column) for column in KEY_COLUMNS))  # type: ignore[arg-type]

    @property
    def cases(self) -> Subgroup:
        return self.subgroup_by, self.subgroup

    @property
    def whole(self) -> "MetricKey":
        """The same metric on the whole run."""
        return self._replace(subgroup_by=None, subgroup=None)

    @property
    def is_gap(self) -> bool:
        return self.subgroup_by is not None and self.subgroup is None

    @property
    def group_by(self) -> str | None:
        return "/".join(filter(None, (self.subgroup_by, self.part_by))) or None

    @property
    def group_value(self) -> str | None:
        return "/".join(name for name in (self.subgroup, self.part) if name is not None) or None


KEY_COLUMNS = ("metric", "class", "part_by", "part", "subgroup_by", "subgroup")


@dataclass(frozen=True)
class ClassColumn:
    """A class that was asked for. One that was not evaluated has no label and no score."""

    name: str
    parts: dict[str, str]
    """Its band, and whether it is seen, as far as known."""
    labelled: Mask
    scores: ClassScores

    def take(self, rows: Indices) -> "ClassColumn":
        if len(rows) == len(self.labelled):
            return self
        return replace(self, labelled=self.labelled[rows], scores=self.scores.take(rows))

    def at(self, threshold: float | None, prevalence: float | None = None) -> "ClassColumn":
        """What is None stays as it is."""
        scores = replace(
            self.scores,
            threshold=self.scores.threshold if threshold is None else threshold,
            deployment_prevalence=prevalence or self.scores.deployment_prevalence,
        )
        return replace(self, scores=scores)


@dataclass(frozen=True)
class CaseValues:
    """What each case adds to a metric that is a mean over cases."""

    applies: Mask
    values: Floats
    """NaN where the metric does not apply, or the case is not completed."""
    ceilings: Floats
    is_share: bool
    better: str
    is_measured: bool = False
    """Continuous, as Dice is, and not a count of right answers."""
    must_hold_on_positives: bool = False


class Cases:
    """The cases of a run, or those that it shares with another, in the order of their ids."""

    def __init__(
        self, connection: DuckDBPyConnection, run: str, shared_with: str | None = None, *, with_left_out: bool = False
    ) -> None:
        """`with_left_out` adds the excluded and unpredicted cases, which have no results."""
        self._connection = connection
        self._source = _WITH_LEFT_OUT if with_left_out else "stored_cases"
        self._runs = {"run": run, "other": shared_with or run}
        # Sorted once for all the queries below, in a table that lasts as long as the connection.
        self._numbered = f"temp.main.numbered_{json_sha256([self._runs, with_left_out])[:16]}"
        numbering = _NUMBERED.format(cases=self._source)
        fetch(connection, f"CREATE OR REPLACE TEMP TABLE {self._numbered} AS {numbering}", self._runs)
        self.patients: Indices = self._columns(f"SELECT patient FROM {self._numbered} ORDER BY row")["patient"]
        self.subgroups: dict[Subgroup, Indices] = {WHOLE_RUN: np.arange(len(self.patients))}
        query = f"""
            SELECT subgroup_by, subgroup_of(subgroup_by, site, attributes) AS subgroup, list(row) AS rows
            FROM {self._source} JOIN {self._numbered} USING (case_id)
            JOIN (SELECT run, unnest(subgroups) AS subgroup_by FROM stored_runs) USING (run)
            WHERE run = $run GROUP BY ALL ORDER BY subgroup_by, subgroup"""
        for subgroup_by, subgroup, rows in zip(*self._columns(query, run=run).values(), strict=True):
            self.subgroups[subgroup_by, subgroup] = np.sort(np.asarray(rows, np.intp))
        self._left_out: dict[str, Indices] = {}
        if with_left_out:
            query = f"""
                SELECT kind, list(row) AS rows FROM stored_left_out JOIN {self._numbered} USING (case_id)
                WHERE run = $run GROUP BY kind"""
            self._left_out = dict(zip(*self._columns(query, run=run).values(), strict=True))

    def __len__(self) -> int:
        return len(self.patients)

    def left_out(self, *kinds: str) -> Mask:
        """The cases left out for any of these reasons; with none given, for any reason."""
        found = np.zeros(len(self), np.bool_)
        for kind, rows in self._left_out.items():
            found[rows] = not kinds or kind in kinds
        return found

    def with_rows(self, subgroup: Subgroup, rows: Indices) -> "Cases":
        """The same cases, but for who belongs to one subgroup."""
        changed = copy.copy(self)
        changed.subgroups = {**self.subgroups, subgroup: np.sort(rows)}
        return changed

    def ids(self) -> list[str]:
        return list(self._columns(f"SELECT case_id FROM {self._numbered} ORDER BY row")["case_id"])

    def rows(self, subgroup: Subgroup) -> Indices:
        return self.subgroups.get(subgroup, np.arange(0))

    def classes(self, run: str) -> list[ClassColumn]:
        specs = fetch(self._connection, "SELECT * FROM classes WHERE run = ? ORDER BY position, class", [run])
        if not specs:
            return []
        positions = [spec["position"] for spec in specs]
        all_labels = self._list_items(run, self._source, "labels", positions, np.int8(-1))
        all_scores = self._list_items(run, "stored_predictions", "scores", positions, np.float64(np.nan))
        found = []
        for spec, labels, scores in zip(specs, all_labels, all_scores, strict=True):
            scores[labels < 0] = np.nan
            scored = ClassScores(labels == 1, scores, spec["threshold"], spec["deployment_prevalence"])
            found.append(ClassColumn(spec["class"], _parts(spec), labels >= 0, scored))
        return found

    def values(self, run: str) -> dict[MetricKey, CaseValues]:
        query = f"""
            SELECT
                metric, class, part_by, part, is_share, better, is_measured, must_hold_on_positives,
                list(row) AS rows, list(value) AS values, list(coalesce(ceiling, 1)) AS ceilings
            FROM case_values JOIN {self._numbered} USING (case_id) WHERE run = $of
            GROUP BY ALL ORDER BY metric, class NULLS FIRST, part_by NULLS FIRST, part"""
        found = {}
        for row in fetch(self._connection, query, {"of": run}):
            applies, values = np.zeros(len(self.patients), np.bool_), np.full(len(self.patients), np.nan)
            applies[row["rows"]] = True
            values[row["rows"]] = np.array(row["values"], np.float64)
            ceilings = np.ones_like(values)
            ceilings[row["rows"]] = row["ceilings"]
            traits = bool(row["is_measured"]), bool(row["must_hold_on_positives"])
            better = checked_direction(row["metric"], row["better"])
            found[MetricKey.of(row)] = CaseValues(applies, values, ceilings, row["is_share"], better, *traits)
        return found

    def labels(self, run: str) -> dict[str | None, NDArray[np.int8]]:
        """For each class, which cases are its positives (1) and its negatives (0); -1 where that is not known."""
        query = f"""
            SELECT class, list(row) AS rows, list(label) AS labels
            FROM case_labels JOIN {self._numbered} USING (case_id)
            WHERE run = $of AND label IS NOT NULL GROUP BY class ORDER BY class"""
        found = {}
        for row in fetch(self._connection, query, {"of": run}):
            found[row["class"]] = np.full(len(self), -1, np.int8)
            found[row["class"]][row["rows"]] = row["labels"]
        return found

    def declined(self, run: str) -> Mask:
        query = f"SELECT row FROM declines JOIN {self._numbered} USING (case_id) WHERE run = $of"
        found = np.zeros(len(self), np.bool_)
        found[self._columns(query, of=run)["row"]] = True
        return found

    def decline_flags(self, run: str) -> Floats | None:
        """The column of the view `case_declines`, with NaN for NULL. None for a run that the view lacks."""
        query = f"SELECT row, declined FROM case_declines JOIN {self._numbered} USING (case_id) WHERE run = $of"
        found, flags = self._columns(query, of=run), np.full(len(self), np.nan)
        flags[found["row"]] = np.ma.filled(found["declined"].astype(np.float64), np.nan)
        return flags if len(found["row"]) else None

    def other_scores(self, run: str) -> dict[str, Floats]:
        """For each class, a declined study's highest score on its other images. NaN where there is none."""
        query = "SELECT class, position FROM stored_classes WHERE run = ? AND position IS NOT NULL"
        positions = {row["class"]: row["position"] for row in fetch(self._connection, query, [run])}
        items = self._list_items(run, "stored_declines", "other_scores", [*positions.values()], np.float64(np.nan))
        return dict(zip(positions, items, strict=True))

    def task_of(self, run: str) -> str:
        return str(fetch(self._connection, "SELECT task FROM stored_runs WHERE run = ?", [run])[0]["task"])

    def numbers(self, query: str, run: str) -> dict[str, Floats]:
        """The columns of a query on $run that has `case_id`, in the order of these cases. NaN where there is none."""
        found = self._connection.execute(query, {"run": run}).fetchnumpy()
        places = {case_id: place for place, case_id in enumerate(self.ids())}
        rows = np.array([places.get(case_id, -1) for case_id in found.pop("case_id")], np.intp)
        columns = {name: np.full(len(self), np.nan) for name in found}
        for name, values in found.items():
            columns[name][rows[rows >= 0]] = np.ma.filled(values.astype(np.float64), np.nan)[rows >= 0]
        return columns

    def columns(self, query: str, run: str) -> dict[str, Any]:
        """For a query on the run $of with any number of rows a case. Its `case_id` becomes `row`, among these cases."""
        numbered = f"SELECT case_id, row FROM {self._numbered}"
        return self._columns(f"SELECT * EXCLUDE (case_id) FROM ({query}) JOIN ({numbered}) USING (case_id)", of=run)

    def facts(self, query: str, run: str) -> list[Row]:
        """The rows of a query on $run as a whole."""
        return fetch(self._connection, query, {"run": run})

    def _columns(self, query: str, **runs: str) -> dict[str, Any]:
        return fetch_columns(self._connection, query, runs)

    def _list_items(
        self, run: str, table: str, column: str, positions: Sequence[int | None], missing: np.generic
    ) -> Iterator[NDArray[Any]]:
        """For each position, that item of every case's list."""
        items = "".join(f", {column}[{at}] AS at_{at}" for at in positions if at is not None)
        query = f"SELECT row {items} FROM {table} JOIN {self._numbered} USING (case_id) WHERE run = $of"
        found = self._columns(query, of=run)
        for at in positions:
            cells = np.full(len(self.patients), missing)
            if at is not None:
                cells[found["row"]] = np.ma.filled(found.pop(f"at_{at}"), missing)
            yield cells


def checked_direction(metric: str, better: str | None) -> str:
    """Any word but `higher` would otherwise count as `lower`, and turn a comparison round."""
    if better not in ("higher", "lower"):
        raise InputError(f"The task's view gives {metric} `better` = {better!r}; it must be 'higher' or 'lower'.")
    return better


def _parts(spec: Row) -> dict[str, str]:
    parts = {"band": spec["band"], "seen": {True: "seen", False: "unseen"}.get(spec["seen"])}
    return {part_by: part for part_by, part in parts.items() if part}
