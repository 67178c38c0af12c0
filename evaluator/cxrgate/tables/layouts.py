"""The layouts of public label files. Each is recognised by all of its columns, never by its id alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.tables import patients, vocabulary
from cxrgate.tables.ids import ID_COLUMNS, find_id_column
from cxrgate.tables.table import Table


@dataclass(frozen=True)
class Layout:
    name: str
    columns: tuple[str, ...]
    # In CheXpert's labeller a blank means that the report did not mention the finding, which by custom is negative.
    chexpert_codes: bool = False
    # The column that gives an image's findings, where the classes do not each have their own.
    list_column: str | None = None
    # An image has a row for each box or mask.
    several_rows: bool = False
    # The columns that describe one such row.
    row_columns: tuple[str, ...] = ()
    # A class of the file, and then what models call it, the likeliest first.
    synonyms: tuple[str, ...] = ()

    @property
    def has_readers(self) -> bool:
        return "rad_id" in self.columns


_CORNERS = ("x_min", "y_min", "x_max", "y_max")
RSNA_BOX = ("x", "y", "width", "height")

NIH = Layout("NIH", ("Image Index", "Finding Labels"), list_column="Finding Labels")
VINDR = Layout(
    "VinDr",
    ("image_id", "class_name", "rad_id"),
    list_column="class_name",
    several_rows=True,
    row_columns=("class_id", *_CORNERS),
)
VINDR_TEST = replace(VINDR, name="VinDr test", columns=("image_id", "class_name", *_CORNERS))
RSNA = Layout(
    "RSNA",
    ("patientId", *RSNA_BOX, "Target"),
    list_column="Target",
    several_rows=True,
    synonyms=("Target", "Pneumonia", "Lung Opacity"),
)
SIIM = Layout("SIIM-ACR", ("ImageId", "EncodedPixels"), list_column="EncodedPixels", several_rows=True)
PADCHEST = Layout("PadChest", ("ImageID", "Labels"), list_column="Labels")
CHEXPERT = Layout("CheXpert", ("Path", "Sex", "Age", "Frontal/Lateral", "AP/PA"), chexpert_codes=True)
CXR_LT_2026 = Layout("CXR-LT 2026", ("ImageID", "StudyDate_DICOM", "PatientID"))
CXR_LT_2024 = Layout(
    "CXR-LT 2024", ("dicom_id", "fpath", "subject_id", "study_id", "ViewPosition", "ViewCodeSequence_CodeMeaning")
)
MIMIC = Layout("MIMIC-CXR-JPG", ("subject_id", "study_id"), chexpert_codes=True)
MIMIC_TEST = Layout(
    "MIMIC-CXR-JPG test",
    ("study_id",),
    chexpert_codes=True,
    synonyms=("Airspace Opacity", "Lung Opacity"),
)
PLAIN = Layout("plain", ())

BY_METADATA = (MIMIC, MIMIC_TEST)
"""These label studies, and name their images in a second file."""
_LAYOUTS = (NIH, VINDR, PADCHEST, CHEXPERT, CXR_LT_2026, CXR_LT_2024, MIMIC)
# Store format 1 took these for plain tables, where it could read them at all.
_LATER_LAYOUTS = (VINDR_TEST, RSNA, SIIM, MIMIC_TEST)

PATIENT_COLUMNS = (*patients.USUAL_NAMES, *patients.HOSPITAL_NAMES)
STUDY_COLUMNS = ("study", "study_id", "StudyInstanceUID")
# Not RSNA's `x` and `y`, which a row of labels may hold too.
HEADER_NAMES = (
    *(*ID_COLUMNS, *PATIENT_COLUMNS, *STUDY_COLUMNS, "site"),
    *(name for layout in _LAYOUTS for name in layout.columns),
)

# What the named layouts call the attributes that subgroups are most often made of.
COMMON_ATTRIBUTES = {
    "sex": ("Sex", "Patient Gender", "Patient Sex", "PatientSex_DICOM"),
    "age": ("Age", "Patient Age"),
    "view": ("view", "View Position", "AP/PA", "Projection"),
}


def find_patient_column(table: Table, named: str | None = None, *, legacy: bool = False) -> str | None:
    """The column called `named` if there is one, and else the first that has a known name."""
    if (column := table.find(*filter(None, [named]), *patients.USUAL_NAMES)) or legacy:
        return column
    found = filter(None, map(table.find, patients.HOSPITAL_NAMES))
    return next((column for column in found if patients.holds_patient_ids(column, table.coded(column)[0])), None)


def no_patient_column(path: object, named: str, columns: Sequence[str]) -> InputError:
    return InputError(f"--patient-column {named} is no column of {path}, which has {some(columns, 40)}.")


def recognise(table: Table, named_id: str | None = None, *, legacy: bool = False) -> Layout:
    """`named_id` is a column that the user has named as the id. It stands in for that of a list of findings."""
    known = _LAYOUTS if legacy and _has_one_row_an_image(table) else (*_LAYOUTS, *_LATER_LAYOUTS)
    return next((layout for layout in known if _fits(table, layout, named_id)), PLAIN)


def _has_one_row_an_image(table: Table) -> bool:
    column = find_id_column(table)
    return column is not None and not repeats(table, column)


def repeats(table: Table, id_column: str) -> bool:
    sites = table.text(site) if (site := table.find("site")) else [""] * len(table)
    return len(set(zip(sites, table.text(id_column), strict=True))) < len(table)


def _fits(table: Table, layout: Layout, named_id: str | None) -> bool:
    if not all(table.find(name) for name in layout.columns[bool(named_id and layout.list_column) :]):
        return False
    if layout is MIMIC_TEST:
        has_classes = table.find("Airspace Opacity") or all(table.find(name) for name in vocabulary.CHEXPERT)
        return bool(has_classes) and find_id_column(table) is None and named_id in (None, table.find("study_id"))
    if layout is PADCHEST:
        return any(text.startswith("[") for text in table.coded(table.require("Labels"))[0])
    if layout is MIMIC:
        # Users often join MIMIC's labels to its images. That is still MIMIC if it has all of MIMIC's classes.
        by_study = (named_id or find_id_column(table)) in (None, table.find("study_id"))
        return by_study or all(table.find(name) for name in vocabulary.CHEXPERT)
    return True
