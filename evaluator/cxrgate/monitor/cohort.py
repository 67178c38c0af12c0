"""The cases of the reference and of the live run, as one list with what monitoring needs of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.stats.cases import UNKNOWN
from cxrgate.stats.classification import ClassScores
from cxrgate.stats.resampling import Indices, Mask
from cxrgate.store import Row, fetch, fetch_columns
from cxrgate.tables.layouts import COMMON_ATTRIBUTES
from cxrgate_common.labels import label_key

_DATE_COLUMNS = ("date", "StudyDate", "StudyDate_DICOM")
# For each mix, the columns that may hold it, in order of preference.
_MIXES = {
    "scanner": ("scanner", "ManufacturerModelName", "manufacturer", "Manufacturer_DICOM", "device", "StationName"),
    "view": COMMON_ATTRIBUTES["view"],
    "sex": COMMON_ATTRIBUTES["sex"],
    "age": ("age_band",),
    "site": ("site",),
}
_SEXES = {"FEMALE": "F", "MALE": "M"}
_CASES = """
    FROM listed_cases LEFT JOIN stored_predictions USING (run, case_id)
    WHERE run IN ($live, $reference) AND status NOT IN ('other_view', 'other_split')
    ORDER BY run = $live, case_id"""
_ABOUT = f"""
    SELECT
        run = $live AS is_live, coalesce('patient ' || patient, 'case ' || case_id) AS cluster, site, attributes,
        status NOT IN ('excluded', 'pending') AS counts,
        (run, case_id) IN (SELECT (run, case_id) FROM declines WHERE run IN ($live, $reference)) AS declined
    {_CASES}"""
_OF_CLASS = f"""
    SELECT labels[if(run = $live, $new, $old)] AS label, scores[if(run = $live, $new, $old)] AS score {_CASES}"""


@dataclass(frozen=True)
class ScoredClass:
    name: str
    scores: ClassScores
    """With a score wherever the model gave one, labelled or not."""
    labelled: Mask


@dataclass(frozen=True)
class Cohort:
    is_live: Mask
    counts: Mask
    """False for a case that was excluded, or that the model has not been sent yet."""
    patients: Indices
    """One who is in both runs has one number."""
    dates: list[str]
    groups: dict[str, NDArray[np.str_]]
    declined: Mask
    classes: list[ScoredClass]


def read_cohort(connection: DuckDBPyConnection, live: str, reference: str) -> tuple[Cohort, list[str], list[str]]:
    """Also notes, and the reference's classes that the live run lacks."""
    runs = {"live": live, "reference": reference}
    old, new = _classes(connection, reference), _classes(connection, live)
    if not (shared := [key for key in old if key in new]):
        raise InputError(f"{live} and {reference} have no class in common; monitoring is for classification runs.")
    rows = fetch(connection, _ABOUT, runs)
    is_live, counts, declined = (np.array([row[name] for row in rows]) for name in ("is_live", "counts", "declined"))
    before, after = [row for row in rows if not row["is_live"]], [row for row in rows if row["is_live"]]
    dates = _column(after, _DATE_COLUMNS)
    if dates is None:
        raise InputError(
            f"Run {live} has no dates. Give its list of images a column called date, or add --dicom-tag StudyDate."
        )
    groups, notes = _groups(before, after)
    joined = {key: _joined(connection, runs, old[key], new[key]) for key in shared}
    # A class that is always blank would make every case unscored, and so hide the loss of another.
    classes = {key: each for key, each in joined.items() if each.scores.counted[~is_live].any()}
    if not classes:
        raise InputError(f"The reference {reference} has no scores; name the run on which the model was accepted.")
    if blank := [each.name for key, each in joined.items() if key not in classes]:
        notes.append(f"The reference has no scores for {some(blank, 20)}, which cannot be monitored.")
    if usual := [each.name for key, each in classes.items() if _deployed(old[key], new[key]) is None]:
        notes.append(
            f"The alert rate of {some(usual, 20)} is at 0.5; "
            f"`cxrgate thresholds {reference}` sets the deployed threshold."
        )
    patients = np.unique([row["cluster"] for row in rows], return_inverse=True)[1]
    cohort = Cohort(is_live, counts, patients, [""] * len(before) + dates, groups, declined, list(classes.values()))
    return cohort, notes, [row["class"] for key, row in old.items() if key not in new]


def _classes(connection: DuckDBPyConnection, run: str) -> dict[str, Row]:
    query = "FROM stored_classes WHERE run = ? AND position IS NOT NULL ORDER BY position"
    return {label_key(row["class"]): row for row in fetch(connection, query, [run])}


def _deployed(*rows: Row) -> float | None:
    return next((row["threshold"] for row in rows if row["threshold_source"] != "default"), None)


def _joined(connection: DuckDBPyConnection, runs: Mapping[str, str], old: Row, new: Row) -> ScoredClass:
    found = fetch_columns(connection, _OF_CLASS, {**runs, "old": old["position"], "new": new["position"]})
    labels, scores = (np.ma.filled(found[name].astype(np.float64), np.nan) for name in ("label", "score"))
    threshold = _deployed(old, new)
    return ScoredClass(
        new["class"],
        ClassScores(labels == 1, scores, old["threshold"] if threshold is None else threshold),
        ~np.isnan(labels),
    )


def _groups(old: Sequence[Row], new: Sequence[Row]) -> tuple[dict[str, NDArray[np.str_]], list[str]]:
    groups, lacking = {}, []
    for name, columns in _MIXES.items():
        # A scanner's model and its maker are not the same column, as two spellings of sex are.
        choices = [[column] for column in columns] if name == "scanner" else [list(columns)]
        pairs = ((_column(old, own), _column(new, own)) for own in choices)
        if values := next((before + after for before, after in pairs if before and after), None):
            groups[name] = _one_spelling(values, _SEXES if name == "sex" else {})
        elif name != "site":
            lacking.append(name)
    return groups, [f"The mix of {', '.join(lacking)} is not monitored, since a run has no such column."] * bool(
        lacking
    )


def _column(rows: Sequence[Row], names: Sequence[str]) -> list[str] | None:
    if names == ["site"]:
        values = [row["site"] or "" for row in rows]
    else:
        keys = {label_key(key): key for key in {key for row in rows for key in row["attributes"]}}
        key = next((keys[label_key(name)] for name in names if label_key(name) in keys), None)
        values = [row["attributes"].get(key, "") for row in rows]
    return values if any(values) else None


def _one_spelling(values: Sequence[str], synonyms: Mapping[str, str]) -> NDArray[np.str_]:
    first: dict[str, str] = {"": UNKNOWN}
    return np.array([first.setdefault(synonyms.get(value.upper(), value.upper()), value) for value in values])
