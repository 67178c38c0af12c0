"""What a user chooses about a classification, whether it is run or imported."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Annotated, Any, Literal

from cxrgate.errors import InputError
from cxrgate.options import Generation, Option, PerClass, TableSource, TaskOptions, per_class
from cxrgate.options.images import Images, Key
from cxrgate.tables.options import LabelSource, Readers, Uncertain
from cxrgate.task.class_option import as_classes
from cxrgate_common.labels import composed

_data = partial(Option, panel="Data and classes")


def _views(given: str | Sequence[str]) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else given
    if isinstance(given, str) and not given.strip(" ,"):
        raise InputError("--views names no view. Write them as in PA,AP.")
    return tuple(sorted({composed(name).strip().upper() for name in names} - {""}))


def _score_range(given: str | Sequence[float]) -> tuple[float, float]:
    try:
        low, high = (float(end) for end in (given.split(":") if isinstance(given, str) else given))
    except ValueError:
        raise InputError(f"--score-range {given} is not LOW:HIGH. Write two numbers, as in 0:100.") from None
    return low, high


def _by_class(text: str, name: str) -> Option:
    return _data(f"{text} Repeatable.", "[CLASS=]VALUE", convert=partial(per_class, name), typed_as=list[str])


@dataclass(frozen=True)
class ClassifyOptions(TaskOptions):
    labels: Annotated[TableSource, Option("A label file, a list of images, or a manifest of sites.", "LABELS")]
    _: KW_ONLY
    images: Images = None
    key: Key = None
    classes: Annotated[
        Any,
        _data("cxr-lt-2026, cxr-lt-2026-unseen, a classes file, or names.", "A,B,…", convert=as_classes, typed_as=str),
    ] = None
    """A list of ClassSpec. By default, the classes of the label file."""
    threshold: Annotated[PerClass, _by_class("The least positive score, if not 0.5.", "threshold")] = field(
        default_factory=dict
    )
    prevalence: Annotated[PerClass, _by_class("In deployment, for PPV and NPV.", "prevalence")] = field(
        default_factory=dict
    )
    by_study: Annotated[bool, _data("Score each study by its highest image.")] = False
    views: Annotated[
        Sequence[str], _data("Only the images that the product is meant for.", "PA,AP", convert=_views, typed_as=str)
    ] = ()
    id_column: Annotated[str | None, _data("The column of image ids, if its name is unusual.", "COLUMN")] = None
    labels_from: Annotated[
        LabelSource | None, _data("Which labels count, where a file has a list of findings and columns for classes.")
    ] = None
    patient_column: Annotated[str | None, _data("The column of patient ids, if its name is unusual.", "COLUMN")] = None
    uncertain: Annotated[Uncertain | None, _data("How to count a label of -1. By default it is ignored.")] = None
    readers: Annotated[Readers, _data("Which of an image's readers must have marked a finding.")] = "majority"
    adjudicator: Annotated[Sequence[str], _data("A reader whose label settles a case. Repeatable.", "NAME")] = ()
    metadata: Annotated[TableSource | None, _data("MIMIC: the file that maps images to studies.", "FILE")] = None
    attribute: Annotated[Sequence[str], _data("A column of 0 and 1 that is no class. Repeatable.", "COLUMN")] = ()
    dicom_tag: Annotated[
        Sequence[str], _data("Make subgroups of a tag, such as Manufacturer. Repeatable.", "KEYWORD")
    ] = ()


@dataclass(frozen=True, kw_only=True)
class ClassifyRunOptions(ClassifyOptions):
    generation: Generation = field(default_factory=Generation)


@dataclass(frozen=True)
class ClassifyImportOptions(ClassifyOptions):
    predictions: Annotated[
        TableSource, Option("One row an image, one column a class; or a folder, with --codes.", "PREDICTIONS")
    ]
    _: KW_ONLY
    logits: Annotated[bool, Option("The scores are logits, not probabilities.")] = False
    score_range: Annotated[
        tuple[float, float] | None,
        Option("The scale of the scores, such as 0:100, if not 0:1.", "LOW:HIGH", convert=_score_range, typed_as=str),
    ] = None
    codes: Annotated[
        TableSource | None, Option("For a folder of DICOM SR or JSON results: the class of each code.", "FILE")
    ] = None
    unmentioned: Annotated[
        Literal["absent", "blank"] | None,
        Option("With --codes: how to count a finding that a result does not mention."),
    ] = None
    model: Annotated[str | None, Option("By default, the file's name.", "NAME")] = None


def upgrade_recipe(recipe: Mapping[str, Any]) -> Mapping[str, Any]:
    """Store format 1 nested the options, under plural names."""
    if "options" not in recipe:
        return recipe
    plurals = ("thresholds", "prevalences", "attributes", "dicom_tags")
    options = {name[:-1] if name in plurals else name: value for name, value in recipe["options"].items()}
    return options | {"labels": recipe["labels"], "generation": recipe["generation"], "classes": recipe["asked"]}
