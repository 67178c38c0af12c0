"""Whether a run knows which cases share a patient. Its confidence intervals are too narrow where it does not."""

import shlex
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import counted
from cxrgate.store import Row, fetch
from cxrgate.tables.patients import holds_patient_ids, is_named_like_patients, is_no_id

_ALLOW = "(allow: unused_patient_ids)"

# Cases about one image that name no patient are grouped under the image's name.
_RUN = """
    SELECT
        listed IS NULL AS legacy, (recipe ->> '$.ungrouped_by_patient_id')::INTEGER AS ungrouped,
        count(case_id) AS cases,
        count(case_id) FILTER (patient IS NULL OR is_image) AS unknown, bool_or(is_image) AS by_image
    FROM stored_runs LEFT JOIN (
        SELECT
            run, case_id, patient,
            CASE WHEN len(images) > 0 THEN parse_filename(patient) = parse_filename(images[1]) END AS is_image
        FROM stored_cases
    ) AS named USING (run)
    WHERE run = ? GROUP BY ALL"""
_COLUMNS = "SELECT DISTINCT unnest(map_keys(attributes)) AS name FROM stored_cases WHERE run = ? ORDER BY name"
_VALUES = """
    SELECT
        attributes[$name] AS value, count(*) AS cases, count(DISTINCT patient) AS patients,
        count(*) - count(patient) AS unknown
    FROM stored_cases WHERE run = $run AND attributes[$name] IS NOT NULL GROUP BY site, value"""


class PatientFindings(NamedTuple):
    notes: list[str]
    shortcomings: list[str]


def patient_findings(connection: DuckDBPyConnection, run: str) -> PatientFindings:
    """The sentences name no case and no patient, since they travel with verdicts and reports."""
    (row,) = fetch(connection, _RUN, [run])
    shortcomings = []
    for name in (column["name"] for column in fetch(connection, _COLUMNS, [run])):
        if is_named_like_patients(name) and (cases := _ungrouped(connection, run, name)):
            fix = f"Run it again with --patient-column {shlex.quote(name)} --fresh"
            shortcomings.append(_shortcoming(f"The column {name!r} looks like a patient id", cases, fix))
    if row["ungrouped"]:
        fix = "Correct the patient column, or remove it so that the tag is used, and run it again with --fresh"
        if row["legacy"] and row["unknown"] == row["cases"]:
            fix = "Run it again with --fresh, which uses the tag"
        shortcomings.append(_shortcoming("The DICOM tag PatientID is not used", row["ungrouped"], fix))
    return PatientFindings([_unknown_note(row)] if row["unknown"] else [], shortcomings)


def _ungrouped(connection: DuckDBPyConnection, run: str, column: str) -> int:
    """How many cases share a value of the column with a case that counts as another patient's."""
    rows = [row for row in fetch(connection, _VALUES, {"run": run, "name": column}) if not is_no_id(row["value"])]
    values = {row["value"] for row in rows}
    # One value throughout is an anonymiser's, and would group nothing.
    if len(values) < 2 or not holds_patient_ids(column, values):
        return 0
    # Patients with ids of their own can be namesakes.
    if "name" in column.casefold():
        rows = [row for row in rows if row["unknown"]]
    return sum(row["cases"] for row in rows if row["patients"] + row["unknown"] > 1)


def _shortcoming(what: str, cases: int, fix: str) -> str:
    return (
        f"{what}, and its values repeat among {counted(cases, 'case')} that count as different patients, "
        f"so the confidence intervals are too narrow. {fix} {_ALLOW}."
    )


def _unknown_note(row: Row) -> str:
    cases = counted(row["cases"], "case")
    which = f"all {cases}" if row["unknown"] == row["cases"] else f"{row['unknown']:,} of the {cases}"
    treated = "their images" if row["by_image"] else "those cases"
    return (
        f"Patients are unknown for {which}, so the confidence intervals treat {treated} as independent, "
        "and are too narrow if some share a patient."
    )
