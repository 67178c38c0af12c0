"""The radiographs of the study that each row names by `--key`, and what their headers say of them."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

from cxrgate.phrasing import counted
from cxrgate.sources.headers import Search, Tags, find_instances
from cxrgate.sources.locations import join
from cxrgate.sources.radiographs import CHOOSING_TAGS, choose_radiographs, view_of
from cxrgate.tables.attributes import age_band, read_group_ids
from cxrgate.tables.layouts import COMMON_ATTRIBUTES, STUDY_COLUMNS
from cxrgate.tables.options import KEY_COLUMNS, StudyKey
from cxrgate.tables.patients import header_patient, patient_key
from cxrgate.tables.table import Table
from cxrgate_common.labels import composed, label_key

log = logging.getLogger(__name__)

_FACT_TAGS = (
    *("PatientID", "StudyInstanceUID", "StudyDate", "ViewPosition"),
    *("PatientSex", "PatientAge", "PatientBirthDate", "Manufacturer"),
)
# The columns of a label file that take the place of each fact.
_FACT_COLUMNS = {
    **COMMON_ATTRIBUTES,
    "view": (*COMMON_ATTRIBUTES["view"], "ViewPosition_DICOM", "Frontal/Lateral"),
    "study": STUDY_COLUMNS,
    "date": ("date", "StudyDate", "StudyDate_DICOM"),
    "age_band": ("age_band", *COMMON_ATTRIBUTES["age"]),
    "manufacturer": ("manufacturer",),
}
_PROBLEMS_SHOWN = 20
_DATE = re.compile(r"([0-9]{4})\.?([0-9]{2})\.?([0-9]{2})")
_AGE = re.compile(r"([0-9]{1,3})([YMWD]?)")
_UNITS_A_YEAR = {"": 1, "Y": 1, "M": 12, "W": 52, "D": 365}


@dataclass(frozen=True)
class Radiograph:
    location: str
    uid: str
    """Its SOPInstanceUID."""
    attributes: dict[str, str]
    """Study, date, view, sex, age, age_band and manufacturer, but for the label file's own. Blank if unknown."""
    view: str = ""
    """By its header, whatever the label file says of the study."""


@dataclass(frozen=True)
class Study:
    key: str
    radiographs: Sequence[Radiograph] = ()
    patient: str = ""
    problem: str = ""
    """Why there is no radiograph. The row must still be a case, which fails with this message."""
    location: str = ""
    """Stands in for the image of such a case."""


def key_column(table: Table, key: StudyKey) -> str:
    return table.find(*KEY_COLUMNS[key]) or table.require(key)


def read_keys(table: Table, column: str) -> list[str]:
    keys = read_group_ids(table, column, "study")
    if "" in keys:
        raise table.error(keys.index(""), column, "names no study. Export the column as text, or remove the row")
    return keys


def find_studies(
    table: Table,
    column: str,
    key: StudyKey,
    folder: str,
    *,
    known: Collection[str] = (),
    keywords: Sequence[str] = (),
    excluded: Collection[str] = (),
    patients: Sequence[str] = (),
) -> tuple[list[Study], list[str]]:
    """A study for each row, and notes for the run. Rows may repeat a key.

    `known` names the label file's own attributes, and `keywords` any tags that will be asked for later.
    A study that is `excluded` need not be readable. `patients` has each row's, if the label file names them.
    """
    keys = read_keys(table, column)
    wanted = list(dict.fromkeys([*CHOOSING_TAGS, *_FACT_TAGS, *keywords]))
    search = find_instances(folder, key, keys, wanted, optional=excluded)
    given = set(map(label_key, known))
    facts = [name for name, columns in _FACT_COLUMNS.items() if given.isdisjoint(map(label_key, columns))]
    passed_over: Counter[str] = Counter()
    studies = {value: _study(search, folder, key, value, facts, passed_over) for value in dict.fromkeys(keys)}
    doubts = _sharing_an_image(studies.values())
    doubts |= _of_other_patients(studies, dict(zip(keys, patients, strict=False)))
    studies |= {value: _without_images(folder, key, value, problem) for value, problem in doubts.items()}
    lacking = [study for study in studies.values() if study.problem]
    if len(lacking) == len(studies):
        first = f"has no radiograph in {folder}, nor has any other row: {lacking[0].problem.rstrip('.')}"
        raise table.error(0, column, f"{first}. Check --images and --key")
    in_headers = [study.patient for study in studies.values() if study.patient]
    if len(set(in_headers)) == 1 < len(in_headers):  # as some anonymisers leave it
        studies = {value: replace(study, patient="") for value, study in studies.items()}
    notes = []
    if lacking:
        notes.append(f"{len(lacking):,} of the {len(studies):,} labelled studies have no radiograph that can be used.")
    if unexplained := [f"{study.key}: {study.problem}" for study in lacking if study.key not in excluded]:
        more = [f"and {len(unexplained) - _PROBLEMS_SHOWN:,} more"] if len(unexplained) > _PROBLEMS_SHOWN else []
        log.warning("%s", "\n  ".join([notes[0], *unexplained[:_PROBLEMS_SHOWN], *more]))
    if passed_over:
        kinds = ", ".join(counted(count, kind) for kind, count in sorted(passed_over.items()))
        notes.append(f"Of the studies' DICOM instances, these are not used: {kinds}.")
    if search.unreadable:
        files = counted(search.unreadable, "file")
        notes.append(f"The DICOM header of {files} cannot be read, so a study may lack one of its images.")
    return [studies[value] for value in keys], notes


def _study(search: Search, folder: str, key: str, value: str, facts: Sequence[str], passed_over: Counter[str]) -> Study:
    instances = search.instances.get(value, {})
    chosen, others = choose_radiographs(instances)
    passed_over.update(others)
    uids = {tags.get("StudyInstanceUID") for tags in chosen.values()}
    patients = {composed(header_patient(tags.get("PatientID", ""))) for tags in chosen.values()} - {""}
    if value in search.problems:
        problem = search.problems[value]
    elif not instances:
        problem = f"no study has this {key}{_zeros_hint(value)}"
    elif not chosen:
        problem = "the study has no radiograph, only " + " and ".join(counted(n, kind) for kind, n in others.items())
    elif len(uids) > 1:
        problem = f"{len(uids)} studies have this {key}, and the label may be either's; use --key StudyInstanceUID"
    elif len(patients) > 1:
        problem = f"the study has images of {len(patients)} patients, and the label may be either's"
    else:
        radiographs = [
            Radiograph(location, tags.get("SOPInstanceUID") or location, _attributes(tags, facts), view_of(tags))
            for location, tags in chosen.items()
        ]
        return Study(value, radiographs, min(patients, default=""))
    return _without_images(folder, key, value, problem)


def _without_images(folder: str, key: str, value: str, problem: str) -> Study:
    return Study(value, problem=f"{problem}.", location=join(folder, f"{key}={quote(value, safe='')}"))


def _zeros_hint(value: str) -> str:
    return " (has a spreadsheet dropped leading zeros?)" if value.isdigit() else ""


def _sharing_an_image(studies: Collection[Study]) -> dict[str, str]:
    """Two orders can be filed as one study, whose images need not say which they belong to."""
    rows = Counter(image.location for study in studies for image in study.radiographs)
    return {
        study.key: "another row names the same radiograph, and the label may be either's"
        for study in studies
        if any(rows[image.location] > 1 for image in study.radiographs)
    }


def _of_other_patients(studies: Mapping[str, Study], listed: Mapping[str, str]) -> dict[str, str]:
    """A mistyped or reused number finds a stranger's study. The ids count only if they mostly agree, as one kind."""
    both = [value for value, patient in listed.items() if patient and studies[value].patient]
    differing = [value for value in both if patient_key(listed[value]) != patient_key(studies[value].patient)]
    if 2 * len(differing) >= len(both):
        return {}
    return {value: f"the study's PatientID is not this row's patient{_zeros_hint(value)}" for value in differing}


def _attributes(tags: Tags, facts: Sequence[str]) -> dict[str, str]:
    date, age = _DATE.fullmatch(tags.get("StudyDate", "")), _age(tags)
    found = {
        "study": tags.get("StudyInstanceUID", ""),
        "date": "-".join(date.groups()) if date else "",
        "view": view_of(tags),
        "sex": tags.get("PatientSex", "").upper(),
        "age": age,
        "age_band": age_band(age),
        "manufacturer": tags.get("Manufacturer", ""),
    }
    return {name: composed(found[name]) for name in facts}


def _age(tags: Tags) -> str:
    """In whole years. Anonymisers write 000Y for an age that they have removed."""
    if (age := _AGE.fullmatch(tags.get("PatientAge", "").upper())) and (int(age[1]) or age[2] not in ("", "Y")):
        return str(int(age[1]) // _UNITS_A_YEAR[age[2]])
    born, taken = (_DATE.fullmatch(tags.get(keyword, "")) for keyword in ("PatientBirthDate", "StudyDate"))
    years = (int("".join(taken.groups())) - int("".join(born.groups()))) // 10_000 if born and taken else -1
    return str(years) if age_band(str(years)) else ""
