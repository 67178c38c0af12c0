"""What a user chooses about a classification benchmark, whether it is run or imported."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args

from cxrgate.errors import InputError
from cxrgate.tables.options import Readers, Uncertain


@dataclass(frozen=True, kw_only=True)
class ClassifyOptions:
    images: Path | None = None
    classes: str | None = None
    """Presets, classes files and names, joined by commas. By default, those of the label file."""
    thresholds: Sequence[str] = ()
    """Each is VALUE or CLASS=VALUE, as are the prevalences."""
    prevalences: Sequence[str] = ()
    uncertain: Uncertain | None = None
    readers: Readers = "majority"
    metadata: Path | None = None
    attributes: Sequence[str] = ()
    dicom_tags: Sequence[str] = ()
    by_study: bool = False
    views: str | None = None
    """The views that the product is meant for, joined by commas."""
    patient_column: str | None = None

    def __post_init__(self) -> None:
        if self.uncertain not in (None, *get_args(Uncertain)) or self.readers not in get_args(Readers):
            raise InputError(f"uncertain is one of {get_args(Uncertain)}, and readers one of {get_args(Readers)}.")
        if self.views is not None and not self.view_names:
            raise InputError("--views names no view. Write them as in PA,AP.")

    @property
    def view_names(self) -> list[str]:
        return sorted({name.strip().upper() for name in (self.views or "").split(",")} - {""})

    def to_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        return {name: str(value.absolute()) if isinstance(value, Path) else value for name, value in fields.items()}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        paths = {name: Path(fields[name]) for name in ("images", "metadata") if fields[name]}
        return cls(**{**fields, **paths})
