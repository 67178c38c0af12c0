"""What a user says that the model was trained on: folders of images, and lists of images or patients."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.files import read_text
from cxrgate.options import TableSource
from cxrgate.sources.locations import locate, scheme_of
from cxrgate.sources.paths import InputPath
from cxrgate.sources.reading import image_exists, list_folder
from cxrgate.sources.registry import installed_sources
from cxrgate.sources.spelling import as_on_disk
from cxrgate.tables.attributes import read_group_ids
from cxrgate.tables.ids import ID_COLUMNS, find_id_column
from cxrgate.tables.layouts import PATIENT_COLUMNS, find_patient_column
from cxrgate.tables.patients import patient_key as patient_key
from cxrgate.tables.read import read_table
from cxrgate_common.labels import form_key, label_key

_NOT_IMAGES = (".csv", ".tsv", ".json", ".jsonl", ".txt", ".xml", ".md", ".yaml", ".xlsx", ".parquet", ".gz", ".zip")
_EXTENSION = re.compile(r"\.(png|jpe?g|tiff?|dcm|dicom)$")
_CHEXPERT_PATIENT = re.compile(r"patient[0-9]+(?=[/\\_]study[0-9])", re.IGNORECASE)


def path_parts(name: str) -> tuple[str, ...]:
    """A name's folders and stem, the same whatever its case, kind of slash or extension."""
    return tuple(
        part for part in re.split(r"[/\\]", _EXTENSION.sub("", form_key(name).casefold())) if part not in ("", ".")
    )


@dataclass
class Training:
    files: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    patients: set[tuple[str, str]] = field(default_factory=set)
    """Each with its site, or "" where the list gives none."""
    anonymous: int = 0
    """Rows whose patient is blank, or was rounded by a spreadsheet."""


def read_training(given: Sequence[TableSource | str]) -> Training:
    """Each item is a folder, a list, or as text the URL of a folder."""
    training = Training()
    for item in given:
        if isinstance(item, str) or (isinstance(item, Path) and item.is_dir()):
            names = [name for name in list_folder(str(item)) if not name.lower().endswith(_NOT_IMAGES)]
            if not names:
                raise InputError(f"The training folder {item} holds no images; check the path.")
            training.files += (locate(name, item) for name in names)
        else:
            _read_list(item, training)
    return training


def _read_list(path: TableSource, training: Training) -> None:
    names, patients, sites = _bare_list(path) if isinstance(path, InputPath) else None, [], []
    if names and not any(re.search(r"[/\\.]", name) for name in names):
        patients = names  # with no header and no extension, they may be either
    elif names is None:
        table = read_table(path, expect=(*ID_COLUMNS, *PATIENT_COLUMNS))
        id_column, patient_column = find_id_column(table), find_patient_column(table)
        if id_column is None and patient_column is None:
            raise InputError(f"{path} has no column of images or patients; call one `image` or `patient`.")
        names = table.text(id_column) if id_column else []
        patients = read_group_ids(table, patient_column, "patient") if patient_column else []
        sites = table.text(site) if (site := table.find("site")) else []
    if not any(names) and not any(patients):
        raise InputError(f"The training list {path} names no image and no patient.")
    patients = patients or [found[0] if (found := _CHEXPERT_PATIENT.search(name)) else "" for name in names]
    scoped = zip(sites or [""] * len(patients), patients, strict=True)
    training.patients |= {(label_key(site), patient_key(patient)) for site, patient in scoped if patient}
    training.anonymous += patients.count("") if any(patients) else 0
    training.names += filter(None, names)
    folder = str(path.parent) if isinstance(path, InputPath) else ""
    # A URL that no source reads is still a name to look for.
    readable = (name for name in names if name and scheme_of(name) in installed_sources().usable)
    training.files += filter(image_exists, (as_on_disk(locate(name, folder)) for name in readable))


def _bare_list(path: InputPath) -> list[str] | None:
    """One name a line with no header, as NIH's train_val_list.txt. A table reader would take the first for a header."""
    if path.suffix.lower() not in (".txt", ".lst", ".csv"):
        return None
    try:
        lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    except InputError:
        return None
    headers = set(map(label_key, (*ID_COLUMNS, *PATIENT_COLUMNS)))
    is_table = not lines or label_key(lines[0].strip('"')) in headers or any(re.search(r"[,;\t]", x) for x in lines[:9])
    return None if is_table else [line.strip('"') for line in lines]
