"""The layouts of public label files. Each is recognised by all of its columns, never by its id alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from cxrgate.errors import InputError
from cxrgate.tables import patients, vocabulary
from cxrgate.tables.ids import ID_COLUMNS, find_id_column
from cxrgate.tables.table import Table, some


@dataclass(frozen=True)
class Layout:
    name: str
    columns: tuple[str, ...]
    # In CheXpert's labeller a blank means that the report did not mention the finding, which by custom is negative.
    chexpert_codes: bool = False


NIH = Layout("NIH", ("Image Index", "Finding Labels"))
VINDR = Layout("VinDr", ("image_id", "class_name", "rad_id"))
PADCHEST = Layout("PadChest", ("ImageID", "Labels"))
CHEXPERT = Layout("CheXpert", ("Path", "Sex", "Age", "Frontal/Lateral", "AP/PA"), chexpert_codes=True)
CXR_LT_2026 = Layout("CXR-LT 2026", ("ImageID", "StudyDate_DICOM", "PatientID"))
CXR_LT_2024 = Layout(
    "CXR-LT 2024", ("dicom_id", "fpath", "subject_id", "study_id", "ViewPosition", "ViewCodeSequence_CodeMeaning")
)
MIMIC = Layout("MIMIC-CXR-JPG", ("subject_id", "study_id"), chexpert_codes=True)
PLAIN = Layout("plain", ())

_LAYOUTS = (NIH, VINDR, PADCHEST, CHEXPERT, CXR_LT_2026, CXR_LT_2024, MIMIC)

PATIENT_COLUMNS = (*patients.USUAL_NAMES, *patients.HOSPITAL_NAMES)
STUDY_COLUMNS = ("study", "study_id", "StudyInstanceUID")
HEADER_NAMES = (*ID_COLUMNS, *PATIENT_COLUMNS, "site", *(name for layout in _LAYOUTS for name in layout.columns))

# What the named layouts call the attributes that subgroups are most often made of.
COMMON_ATTRIBUTES = {
    "sex": ("Sex", "Patient Gender", "Patient Sex", "PatientSex_DICOM"),
    "age": ("Age", "Patient Age"),
    "view": ("view", "View Position", "AP/PA", "Projection"),
}
VINDR_BOX_COLUMNS = ("class_id", "x_min", "y_min", "x_max", "y_max")


def find_patient_column(table: Table, named: str | None = None, *, legacy: bool = False) -> str | None:
    """The column called `named` if there is one, and else the first that has a known name."""
    if (column := table.find(*filter(None, [named]), *patients.USUAL_NAMES)) or legacy:
        return column
    found = filter(None, map(table.find, patients.HOSPITAL_NAMES))
    return next((column for column in found if patients.holds_patient_ids(column, table.coded(column)[0])), None)


def no_patient_column(path: object, named: str, columns: Sequence[str]) -> InputError:
    return InputError(f"--patient-column {named} is no column of {path}, which has {some(columns, 40)}.")


def recognise(table: Table) -> Layout:
    return next((layout for layout in _LAYOUTS if _fits(table, layout)), PLAIN)


def _fits(table: Table, layout: Layout) -> bool:
    if not all(table.find(name) for name in layout.columns):
        return False
    if layout is PADCHEST:
        return any(text.startswith("[") for text in table.coded(table.require("Labels"))[0])
    if layout is MIMIC:
        # Users often join MIMIC's labels to its images. That is still MIMIC if it has all of MIMIC's classes.
        return find_id_column(table) is None or all(table.find(name) for name in vocabulary.CHEXPERT)
    return True
