"""Segmentation's options and metrics."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any

from cxrgate.errors import InputError
from cxrgate.options import Location, Option, TableSource, TaskOptions
from cxrgate.task.definition import Auditing, Command, Condition, Metric, Task


def _as_written(cut_off: Any) -> float:
    """Its text is part of a run's identity, so 1 must not become 1.0, nor a float32's 0.3 gain digits."""
    if isinstance(cut_off, bool) or not isinstance(cut_off, Real):
        raise InputError(f"catastrophic_below takes a number, not {cut_off!r}.")
    return int(cut_off) if isinstance(cut_off, Integral) else float(str(cut_off))


@dataclass(frozen=True)
class SegmentOptions(TaskOptions):
    cases: Annotated[
        TableSource,
        Option(
            "A table: image, mask, and perhaps site and patient. Or a SIIM-ACR, COCO or ChestX-Det file.", "CASES.csv"
        ),
    ]
    _: KW_ONLY
    classes: Annotated[
        str | None, Option("Mask values, as in 'right lung=1,left lung=2'. Else non-zero is foreground.", "A=1,B=2")
    ] = None
    home: Annotated[str | None, Option("The site from which each other's drop is measured.", "SITE")] = None
    catastrophic_below: Annotated[
        float, Option("The Dice under which an image is a failure.", "DICE", convert=_as_written)
    ] = 0.5
    patient_column: Annotated[str | None, Option("The column of patient ids, if its name is unusual.", "COLUMN")] = None
    surface_tolerance: Annotated[
        float | None, Option("Adds surface Dice: the share of both outlines within this distance.", "MM")
    ] = None
    images: Annotated[
        Location | None, Option("The folder or URL of the images, if the table has only their ids.", "DIR")
    ] = None


@dataclass(frozen=True)
class SegmentImportOptions(SegmentOptions):
    masks: Annotated[
        Location,
        Option("Masks named after their images, or one file of run lengths or polygons.", "PREDICTED_MASKS_DIR"),
    ]
    _: KW_ONLY
    model: Annotated[str | None, Option("By default, the folder's name.", "NAME")] = None


def _upgrade(recipe: Mapping[str, Any]) -> Mapping[str, Any]:
    return {"cases" if name == "path" else name: value for name, value in recipe.items()}


_CUT_OFF, _TOLERANCE = ("catastrophic_below",), ("surface_tolerance",)

TASK = Task(
    name="segment",
    title="Segmentation",
    folder=Path(__file__).parent,
    run=Command(
        "Segmentation: do a model's masks hold up at every site?",
        SegmentOptions,
        "cxrgate.tasks.segment.benchmark:Segment",
    ),
    import_=Command(
        "Score predicted masks or NIfTI volumes.", SegmentImportOptions, "cxrgate.tasks.segment.benchmark:ImportedMasks"
    ),
    metrics=(
        Metric("dice", "Dice"),
        Metric("iou", "IoU"),
        Metric("catastrophic", "Share of catastrophic outlines", percent=True, defined_by=_CUT_OFF),
        Metric("hd95", "HD95", from_0_to_1=False),
        Metric("hd95_relative", "Relative HD95", compared=False),
        Metric("hd95_mm", "HD95 in mm", from_0_to_1=False),
        Metric("surface_dice", "Surface Dice", defined_by=_TOLERANCE),
        Metric("dice_present", "Dice where present"),
        Metric("iou_present", "IoU where present", compared=False),
        Metric(
            "catastrophic_present",
            "Share of catastrophic outlines where present",
            percent=True,
            defined_by=_CUT_OFF,
            compared=False,
        ),
        Metric("hd95_present", "HD95 where present", from_0_to_1=False, compared=False),
        Metric("hd95_relative_present", "Relative HD95 where present", compared=False),
        Metric("hd95_mm_present", "HD95 in mm where present", from_0_to_1=False, compared=False),
        Metric("surface_dice_present", "Surface Dice where present", defined_by=_TOLERANCE, compared=False),
        Metric("missed", "Share of structures missed", percent=True),
        Metric("false_alarm", "Share of false alarms", percent=True),
    ),
    conditions=(Condition("catastrophic_below", usual="0.5"), Condition("classes"), Condition("surface_tolerance")),
    auditing=Auditing(metrics=("dice", "iou")),
    export_view="segmentation_images",
    caveats="cxrgate.tasks.segment.caveats:spacing_caveats",
    comparison_notes="cxrgate.tasks.segment.ranking:ranking_notes",
    summary_reuses={"segmentation_cells": "true"},
    upgrade_recipe=_upgrade,
)
