"""How a run's classes are recorded: as rows of stored_classes, as settings, and as notes."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from cxrgate.files import json_sha256
from cxrgate.phrasing import some
from cxrgate.store import Row, Rows
from cxrgate.tables.panels import Panel
from cxrgate.task.classes import ClassSpec
from cxrgate_common.labels import label_key

DEFAULT_THRESHOLD = 0.5

LeftOut = Mapping[ClassSpec, str]
"""Classes that were asked for but are not evaluated, each with the reason."""


def class_rows(evaluated: Sequence[ClassSpec], left_out: LeftOut) -> list[Row]:
    return [
        *(_row(spec) | {"position": position} for position, spec in enumerate(evaluated, 1)),
        *(_row(spec) | {"not_evaluated": reason} for spec, reason in left_out.items()),
    ]


def _row(spec: ClassSpec) -> Row:
    count, images = spec.training_count, spec.training_images
    return {
        "class": spec.name,
        "prompt_name": spec.prompt_name,
        "model_label": spec.model_label,
        "seen": spec.seen,
        "training_positives": count,
        "training_prevalence": count / images if count is not None and images else None,
        "threshold": DEFAULT_THRESHOLD if spec.threshold is None else spec.threshold,
        "threshold_source": "default" if spec.threshold is None else "given",
        "deployment_prevalence": spec.prevalence,
    }


def class_settings(evaluated: Sequence[ClassSpec], left_out: LeftOut) -> dict[str, str]:
    """Thresholds and prevalences stand apart from the rest, so that a refused resume can name them."""
    settings = {"classes": ", ".join(spec.name for spec in evaluated)}
    for field in ("threshold", "prevalence"):
        values = {spec.name: getattr(spec, field) for spec in evaluated}
        if len(set(values.values())) > 1:
            settings[field] = ", ".join(f"{name}={value}" for name, value in values.items() if value is not None)
        elif None not in values.values():
            settings[field] = str(values[evaluated[0].name])
    facts = [dataclasses.replace(spec, threshold=None, prevalence=None) for spec in (*evaluated, *left_out)]
    return settings | {"class_definitions": json_sha256(facts)}


def unasked_notes(asked: Sequence[ClassSpec], labelled: Sequence[str]) -> list[str]:
    """A mean over classes says nothing of those that --classes leaves out."""
    names = {spec.name for spec in asked}
    others = [name for name in labelled if name not in names]
    return [f"The label file also has {some(others, 40)}, which --classes leaves out."] if others else []


def class_notes(left_out: LeftOut) -> list[str]:
    names = defaultdict(list)
    for spec, reason in left_out.items():
        names[reason].append(spec.name)
    return [f"Not evaluated, since {reason}: {some(its_names, 40)}." for reason, its_names in names.items()]


def in_class_order(labels: Mapping[str, int], classes: Iterable[str]) -> list[int | None]:
    return [labels.get(label_key(name)) for name in classes]


def reference_reads(panel: Panel, classes: Iterable[str]) -> Rows:
    """The reads that made one case's labels."""
    if not panel:
        return {}
    names = list(classes)
    rows = [read._asdict() | {"labels": in_class_order(read.labels, names)} for read in panel]
    return {"stored_reference_reads": rows}
