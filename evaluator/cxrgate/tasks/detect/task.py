"""Detection's commands, metrics and probes."""

from pathlib import Path

from cxrgate.task.definition import Auditing, Command, Condition, Metric, Probe, Task
from cxrgate.tasks.detect.options import DetectImportOptions, DetectRunOptions

RATES = {f"sensitivity_at_{rate:g}": rate for rate in (0.125, 0.25, 0.5, 1, 2, 4, 8)}
"""The metrics of which `cpm` is the mean, each with its false marks an image."""

_HIT = ("hit",)
_PROBES = "cxrgate.tasks.detect.probes"

TASK = Task(
    name="detect",
    title="Localisation of lesions",
    folder=Path(__file__).parent,
    run=Command(
        "Detection: score where a model marks lesions, with boxes or points.",
        DetectRunOptions,
        "cxrgate.tasks.detect.benchmark:Detection",
    ),
    import_=Command(
        "Score a file of boxes or points against the true lesions.",
        DetectImportOptions,
        "cxrgate.tasks.detect.imported:ImportedMarks",
    ),
    metrics=(
        Metric("cpm", "CPM", defined_by=_HIT),
        Metric("ap50", "AP50"),
        Metric("pointing_game", "Pointing game", percent=True, defined_by=_HIT),
        Metric("auroc", "AUROC"),
        Metric("on_lesion", "Flags on the lesion", percent=True, at_threshold=True, defined_by=_HIT, compared=False),
        Metric("sensitivity", "Sensitivity", percent=True, at_threshold=True, defined_by=_HIT),
        Metric(
            "false_per_image",
            "False marks an image",
            from_0_to_1=False,
            at_threshold=True,
            defined_by=_HIT,
            compared=False,
        ),
        *(
            Metric(name, f"Sensitivity at {rate:g} false an image", percent=True, defined_by=_HIT, compared=False)
            for name, rate in RATES.items()
        ),
    ),
    # The view conditions_detect adds the hit rule, whose default is known only once the model has marked something.
    conditions=(Condition("lesion_sizes"), Condition("classes", required=False), Condition("spacings")),
    auditing=Auditing(
        metrics=("cpm", "auroc"),
        probes=(
            Probe("flip", "With the image mirrored", f"{_PROBES}:flip", follows=f"{_PROBES}:follow_flip"),
            Probe("shift", "With the image shifted sideways", f"{_PROBES}:shift", follows=f"{_PROBES}:follow_shift"),
        ),
        agreement=f"{_PROBES}:same_marks",
    ),
    export_view="model_marks",
    caveats="cxrgate.tasks.detect.caveats:mark_caveats",
    summary_reuses={"froc_cells": "subgroup_by IS NULL OR subgroup_by = 'site'"},
    kept_views=("froc_cells",),
)
