"""A run's cases, read from the store in an order that does not depend on how they were written."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from cxrgate.stats.classification import ClassScores
from cxrgate.stats.resampling import Floats, Indices, Mask
from cxrgate.store import Row, fetch

Subgroup = tuple[str | None, str | None]
WHOLE_RUN: Subgroup = (None, None)

# The cases of $run that $other has too. A patient whom either run knows is known.
_NUMBERED = """
    SELECT
        case_id,
        row_number() OVER (ORDER BY case_id) - 1 AS row,
        dense_rank() OVER (ORDER BY coalesce('patient ' || coalesce(ours, theirs), 'case ' || case_id)) - 1 AS patient
    FROM (SELECT case_id, patient AS ours FROM stored_cases WHERE run = $run)
    JOIN (SELECT case_id, patient AS theirs FROM stored_cases WHERE run = $other) USING (case_id)"""


class Key(NamedTuple):
    """Names a figure, as the columns of `metrics` do. A gap has a `subgroup_by` and no `subgroup`."""

    metric: str
    class_name: str | None = None
    part_by: str | None = None
    part: str | None = None
    subgroup_by: str | None = None
    subgroup: str | None = None

    @classmethod
    def of(cls, row: Row) -> "Key":
        return cls(*(row.get(column) for column in KEY_COLUMNS))  # type: ignore[arg-type]

    @property
    def cases(self) -> Subgroup:
        return self.subgroup_by, self.subgroup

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
        scores = replace(self.scores, positive=self.scores.positive[rows], scores=self.scores.scores[rows])
        return replace(self, labelled=self.labelled[rows], scores=scores)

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
    """What each case adds to a figure that is a mean over cases."""

    applies: Mask
    values: Floats
    """NaN where the figure does not apply, or the case is not completed."""
    ceilings: Floats
    is_share: bool
    better: str


class Cases:
    """The cases of a run, or those that it shares with another, in the order of their ids."""

    def __init__(self, connection: DuckDBPyConnection, run: str, shared_with: str | None = None) -> None:
        self._connection = connection
        self._runs = {"run": run, "other": shared_with or run}
        numbered = connection.execute(f"SELECT patient FROM ({_NUMBERED}) ORDER BY row", self._runs).fetchnumpy()
        self.patients: Indices = np.asarray(numbered["patient"], np.intp)
        self.subgroups: dict[Subgroup, Indices] = {WHOLE_RUN: np.arange(len(self.patients))}
        query = f"""
            SELECT subgroup_by, subgroup, list(row) FROM case_groups JOIN ({_NUMBERED}) USING (case_id)
            WHERE run = $run AND subgroup_by IS NOT NULL GROUP BY ALL ORDER BY subgroup_by, subgroup"""
        for subgroup_by, subgroup, rows in connection.execute(query, self._runs).fetchall():
            self.subgroups[subgroup_by, subgroup] = np.sort(np.array(rows, np.intp))

    def ids(self) -> list[str]:
        query = f"SELECT case_id FROM ({_NUMBERED}) ORDER BY row"
        return [case_id for (case_id,) in self._connection.execute(query, self._runs).fetchall()]

    def rows(self, subgroup: Subgroup) -> Indices:
        return self.subgroups.get(subgroup, np.arange(0))

    def classes(self, run: str) -> list[ClassColumn]:
        specs = fetch(self._connection, "SELECT * FROM classes WHERE run = ? ORDER BY position, class", [run])
        evaluated = sum(spec["position"] is not None for spec in specs)
        labels = np.full((len(specs), len(self.patients)), -1, np.int8)
        scores = np.full(labels.shape, np.nan)
        query = f"""
            SELECT row, labels, scores FROM stored_cases
            JOIN ({_NUMBERED}) USING (case_id) LEFT JOIN stored_predictions USING (run, case_id) WHERE run = $of"""
        if evaluated:
            for batch in self._connection.sql(query, params=self._runs | {"of": run}).to_arrow_reader(10_000):
                for matrix, lists, missing in (labels, batch["labels"], -1), (scores, batch["scores"], np.nan):
                    rows = batch["row"].filter(lists.is_valid()).to_numpy()
                    matrix[:evaluated, rows] = lists.flatten().fill_null(missing).to_numpy().reshape(-1, evaluated).T
        scores[labels < 0] = np.nan
        return [
            ClassColumn(
                spec["class"],
                _parts(spec),
                its_labels >= 0,
                ClassScores(its_labels == 1, its_scores, spec["threshold"], spec["deployment_prevalence"]),
            )
            for spec, its_labels, its_scores in zip(specs, labels, scores, strict=True)
        ]

    def values(self, run: str, *, shares: bool = True) -> dict[Key, CaseValues]:
        query = f"""
            SELECT
                metric, class, part_by, part, is_share, better,
                list(row) AS rows, list(value) AS values, list(coalesce(ceiling, 1)) AS ceilings
            FROM case_values JOIN ({_NUMBERED}) USING (case_id) WHERE run = $of AND ($shares OR NOT is_share)
            GROUP BY ALL ORDER BY metric, class NULLS FIRST, part_by NULLS FIRST, part"""
        found = {}
        for row in fetch(self._connection, query, self._runs | {"of": run, "shares": shares}):
            applies, values = np.zeros(len(self.patients), np.bool_), np.full(len(self.patients), np.nan)
            applies[row["rows"]] = True
            values[row["rows"]] = np.array(row["values"], np.float64)
            ceilings = np.ones_like(values)
            ceilings[row["rows"]] = row["ceilings"]
            found[Key.of(row)] = CaseValues(applies, values, ceilings, row["is_share"], row["better"])
        return found


def _parts(spec: Row) -> dict[str, str]:
    parts = {"band": spec["band"], "seen": {True: "seen", False: "unseen"}.get(spec["seen"])}
    return {part_by: part for part_by, part in parts.items() if part}
