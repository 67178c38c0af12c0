"""The layouts of public label files. Each is recognised by all of its columns, never by its id alone."""

from dataclasses import dataclass

from cxrgate.tables import vocabulary
from cxrgate.tables.ids import ID_COLUMNS, find_id_column
from cxrgate.tables.table import Table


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

PATIENT_COLUMNS = ("patient", "PatientID", "subject_id")
STUDY_COLUMNS = ("study", "study_id", "StudyInstanceUID")
HEADER_NAMES = (*ID_COLUMNS, *PATIENT_COLUMNS, "site", *(name for layout in _LAYOUTS for name in layout.columns))

# What the named layouts call the attributes that subgroups are most often made of.
COMMON_ATTRIBUTES = {
    "sex": ("Sex", "Patient Gender", "Patient Sex", "PatientSex_DICOM"),
    "age": ("Age", "Patient Age"),
    "view": ("view", "View Position", "AP/PA", "Projection"),
}
VINDR_BOX_COLUMNS = ("class_id", "x_min", "y_min", "x_max", "y_max")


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
