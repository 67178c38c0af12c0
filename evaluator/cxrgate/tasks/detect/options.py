"""What a user chooses about a detection, whether it is run or imported."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Annotated, Any

from cxrgate.errors import InputError
from cxrgate.options import Generation, Option, PerClass, TableSource, TaskOptions, per_class
from cxrgate.options.images import Images, Key
from cxrgate.tables.options import Readers
from cxrgate.task.class_option import as_classes

_data = partial(Option, panel="Data and classes")
_scoring = partial(Option, panel="Scoring")

_HIT = "iou:T, centre, distance:D (of the diagonal) or distance:10mm. By default iou:0.2, or centre for point marks."


def _image_size(given: str | Sequence[int]) -> tuple[int, int]:
    text = given if isinstance(given, str) else "x".join(map(str, given))
    if not (found := re.fullmatch(r"([1-9][0-9]{0,4})(?: ?[x×] ?([1-9][0-9]{0,4}))?", text.strip().lower())):
        raise InputError(f"--image-size takes a width and a height in pixels, such as 1024x1024, not {text}.")
    return int(found[1]), int(found[2] or found[1])


@dataclass(frozen=True)
class DetectOptions(TaskOptions):
    truth: Annotated[TableSource, Option("The true lesions: boxes, points or masks.", "TRUTH")]
    _: KW_ONLY
    images: Images = None
    key: Key = None
    classes: Annotated[
        Any, _data("Names, or a classes file. By default the truth's.", "A,B,…", convert=as_classes, typed_as=str)
    ] = None
    """A list of ClassSpec."""
    readers: Annotated[Readers, _data("Who of an image's readers must have drawn a lesion.")] = "any"
    patient_column: Annotated[str | None, _data("The column of patient ids, if its name is unusual.", "COLUMN")] = None
    image_size: Annotated[
        tuple[int, int] | None,
        _data("For images whose size no file gives.", "WIDTHxHEIGHT", convert=_image_size, typed_as=str),
    ] = None
    spacing: Annotated[float | None, _data("A pixel's side, for images whose spacing no file gives.", "MM")] = None
    hit: Annotated[str | None, _scoring(_HIT, "RULE")] = None
    threshold: Annotated[
        PerClass,
        _scoring(
            "The least score of a mark that is shown, if not 0.5. Repeatable.",
            "[CLASS=]VALUE",
            convert=partial(per_class, "threshold"),
            typed_as=list[str],
        ),
    ] = field(default_factory=dict)
    lesion_sizes: Annotated[
        str, _scoring("Where medium and large lesions begin: in pixels, or as in 10,30mm.", "A,B")
    ] = "32,96"


@dataclass(frozen=True, kw_only=True)
class DetectRunOptions(DetectOptions):
    generation: Generation = field(default_factory=Generation)


@dataclass(frozen=True)
class DetectImportOptions(DetectOptions):
    marks: Annotated[TableSource, Option("The model's boxes or points, with their scores.", "MARKS")]
    _: KW_ONLY
    model: Annotated[str | None, Option("By default, the file's name.", "NAME")] = None
