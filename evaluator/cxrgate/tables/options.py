"""What a user chooses about reading labels. The command line imports this, so it needs no heavy library."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

Uncertain = Literal["ignore", "negative", "positive"]
Readers = Literal["majority", "any", "all"]
LabelSource = Literal["list", "columns"]
StudyKey = Literal["AccessionNumber", "StudyInstanceUID"]

KEY_COLUMNS: dict[StudyKey, tuple[str, ...]] = {
    "AccessionNumber": (
        "AccessionNumber",
        "accession",
        "accession no",
        "accession no.",
        "accession #",
        "accession num",
    ),
    "StudyInstanceUID": ("StudyInstanceUID", "study uid"),
}


@dataclass(frozen=True)
class LabelOptions:
    # None is "ignore" where the layout defines -1, and refuses it elsewhere: some tables write -1 for negative.
    uncertain: Uncertain | None = None
    readers: Readers = "majority"
    # Readers whose label settles a case, besides one called "adjudicator".
    adjudicators: Sequence[str] = ()
    # False for a file of reads, whose readers form no reference standard.
    votes: bool = True
    # Columns that are no classes, whatever they hold.
    attributes: Sequence[str] = ()
    # The only classes that can be evaluated, when those are known.
    wanted: Collection[str] | None = None
    patient_column: str | None = None
    # See cxrgate.runs.legacy.
    legacy: bool = False
    id_column: str | None = None
    # Which to believe, where a file has both a list of findings and columns for single classes.
    labels_from: LabelSource | None = None
    # The DICOM tag by which each row names a study.
    key: StudyKey | None = None
