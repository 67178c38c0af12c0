"""What a user chooses about scoring reports, whether they are drafted now or imported."""

from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cxrgate.options import Generation, Option, TableSource
from cxrgate.options.images import Images, Key
from cxrgate.options.judges import JudgeGateway, JudgeOptions, judging_option
from cxrgate.tables.options import Uncertain
from cxrgate.task.class_option import as_classes

Section = Literal["both", "findings", "impression"]
_data = partial(Option, panel="Data and classes")


def _prompt(given: Path | str) -> str:
    from cxrgate.files import read_text

    return read_text(given).strip() if isinstance(given, Path) else given


@dataclass(frozen=True)
class ReportOptions(JudgeOptions):
    studies: Annotated[TableSource, Option("A table or JSON with id, images and report, or ReXrank's file.", "STUDIES")]
    _: KW_ONLY
    section: Annotated[Section, _data("The part of each report to score.")] = "both"
    patient_column: Annotated[str | None, _data("The column of patient ids, if its name is unusual.", "COLUMN")] = None
    classes: Annotated[
        Any,
        judging_option(
            "The findings to look for: names, or a classes file.", "A,B,…", convert=as_classes, typed_as=str
        ),
    ] = None
    """A list of ClassSpec."""
    labels: Annotated[TableSource | None, judging_option("A label file, to take the true findings from.", "FILE")] = (
        None
    )
    uncertain: Annotated[Uncertain | None, judging_option("What its -1 means.")] = None


@dataclass(frozen=True, kw_only=True)
class ReportRunOptions(ReportOptions):
    images: Images = None
    key: Key = None
    context: Annotated[bool, _data("Send each study's clinical context, where it has one.")] = True
    prompt: Annotated[str, Option("A text file with your own request.", "FILE", convert=_prompt, typed_as=Path)] = ""
    generation: Generation = field(default_factory=Generation)


@dataclass(frozen=True)
class ReportImportOptions(JudgeGateway, ReportOptions):
    generated: Annotated[TableSource, Option("A table or JSON with id and report.", "GENERATED")]
    _: KW_ONLY
    model: Annotated[str | None, Option("By default, the file's name.", "NAME")] = None
