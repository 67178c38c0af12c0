"""Matches a further label file, of corrections or of reads, to the cases and classes of a stored run."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.options import TableSource
from cxrgate.phrasing import some
from cxrgate.store import Row, fetch
from cxrgate.tables.ids import match_ids
from cxrgate.tables.options import LabelOptions
from cxrgate.tables.panels import Panel, check_adjudicators
from cxrgate.tables.sites import read_sites
from cxrgate.tables.table import Table
from cxrgate.task.cohort import Cohort, by_study, combine, require_studies
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MatchedLabels:
    name: str
    """The file's, without its folder."""
    ids: list[str]
    """The run's cases that the file has, whether the run holds them or left them out."""
    labels: NDArray[np.int8]
    """Those cases by the run's classes, with -1 for unknown."""
    covered: list[bool]
    """Which of the run's classes the file has."""
    panels: Sequence[Panel]
    notes: list[str]


class StoredCases:
    def __init__(self, connection: DuckDBPyConnection, run: Row, command: str) -> None:
        """`run` is a row of `runs`."""
        self._run = run["run"]
        query = "SELECT class FROM stored_classes WHERE run = ? AND position IS NOT NULL ORDER BY position"
        self.classes: list[str] = [row["class"] for row in fetch(connection, query, [self._run])]
        if not self.classes:
            raise InputError(f"Run {self._run} is a {run['task']} run, and `{command}` is for classification.")
        if run["completed"] + run["failed"] < run["total_cases"]:
            raise InputError(f"Run {self._run} has not finished, or lacks a shard; complete it before `{command}`.")
        query = "SELECT case_id, site FROM listed_cases WHERE run = ? ORDER BY case_id"
        self._sites: dict[str, str | None] = dict(connection.execute(query, [self._run]).fetchall())
        self._by_study = run["settings"].get("unit") == "study"

    def match(self, source: TableSource, options: LabelOptions) -> MatchedLabels:
        ids = list(self._sites)
        files = read_sites(source, options, images=None, metadata=None, keep_studies=self._by_study, predicted=ids)
        cohort, table = combine(files), files[0].labels.table
        check_adjudicators(table.path, options.adjudicators, cohort.panels)
        in_groups = self._by_study and any(cohort.studies) and cohort.studies != cohort.ids
        if in_groups:
            require_studies(files)
            cohort = by_study(cohort)[0]
        keys = set(map(label_key, cohort.classes))
        covered = [label_key(name) in keys for name in self.classes]
        if not any(covered):
            raise InputError(
                f"There is no class in common: {table.path} has {some(cohort.classes) or 'none'}, "
                f"and run {self._run} has {some(self.classes)}."
            )
        column = files[0].labels.id_column
        names = self._as_stored(cohort)
        if len(files) == 1 and not in_groups:
            table = table.with_column(column, names)
        else:
            table = Table(table.path, {column: pa.chunked_array([names])}, np.arange(len(names)) + 1)
        places = match_ids(table, column, ids, among=f"the cases of run {self._run}")
        matched = {
            row: ids[place]
            for row, place in enumerate(places)
            if place is not None and (not cohort.sites[row] or self._sites[ids[place]] in (None, cohort.sites[row]))
        }
        if not matched:
            raise table.error(
                0, column, f"is no case of run {self._run}, nor is any other. Its ids look like {ids[0]!r}"
            )
        if strangers := [name for row, name in enumerate(names) if row not in matched]:
            share = f"{len(strangers):,} of {len(names):,}"
            log.warning(
                "%s: %s ids are no case of the run, and are left out: %s.", table.path, share, some(strangers, 3)
            )
        if others := [name for name in cohort.classes if label_key(name) not in map(label_key, self.classes)]:
            log.info("%s: the run has no scores for %s.", table.path, some(others, 40))
        own, notes = cohort.take(list(matched)), [note for each in files if (note := each.labels.note)]
        return MatchedLabels(
            table.path.name, [*matched.values()], own.labels_of(self.classes), covered, own.panels, notes
        )

    def _as_stored(self, cohort: Cohort) -> list[str]:
        """The run's ids begin with their site or patient if any two were alike, which a few of them need not be."""
        found = []
        for name, site, patient in zip(cohort.ids, cohort.sites, cohort.patients, strict=True):
            longer = (f"{site}/{patient}/{name}", f"{site}/{name}", f"{patient}/{name}")
            found.append(next((each for each in longer if each in self._sites), name))
        return found
