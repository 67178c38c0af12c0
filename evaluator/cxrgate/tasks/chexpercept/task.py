"""CheXpercept's options and metrics."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from cxrgate.options import Generation, Option, TaskOptions
from cxrgate.sources.paths import InputPath
from cxrgate.task.definition import Auditing, Command, Condition, Metric, Task

Oracle = Literal["implicit", "explicit", "none"]
Parser = Literal["careful", "published"]


def _wording(given: Any) -> Any:
    """A recipe holds the texts themselves, so that an audit asks what the run asked."""
    from cxrgate.tasks.chexpercept.wording import Wording, read_wording

    return Wording(**given) if isinstance(given, dict) else read_wording(Path(given))


@dataclass(frozen=True)
class PerceptionOptions(TaskOptions):
    folder: Annotated[InputPath, Option("The folder that holds chexpercept.json.", "DIR")]
    _: KW_ONLY
    parser: Annotated[Parser, Option("careful never guesses; published reads as the authors do.")] = "careful"


@dataclass(frozen=True, kw_only=True)
class PerceptionRunOptions(PerceptionOptions):
    oracle: Annotated[Oracle, Option("How a wrong answer is corrected before the next stage.")] = "implicit"
    wording: Annotated[
        Any, Option("YAML with a system message and hints.", "FILE", convert=_wording, typed_as=Path)
    ] = None
    generation: Generation = field(default_factory=Generation)


@dataclass(frozen=True)
class PerceptionImportOptions(PerceptionOptions):
    results: Annotated[InputPath, Option("The authors' results file.", "ALL_RESULTS.json")]
    _: KW_ONLY
    oracle: Annotated[Oracle | None, Option("By default, what the conversations show.")] = None
    model: Annotated[str | None, Option("By default, the name in the file.", "NAME")] = None


TASK = Task(
    name="chexpercept",
    title="Lesion perception (CheXpercept)",
    folder=Path(__file__).parent,
    run=Command(
        "Perception: can a chat model find a lesion, judge its outline and describe it?",
        PerceptionRunOptions,
        "cxrgate.tasks.chexpercept.benchmark:CheXpercept",
    ),
    import_=Command(
        "Score the results file of the CheXpercept authors' harness.",
        PerceptionImportOptions,
        "cxrgate.tasks.chexpercept.results_file:ResultsFile",
    ),
    metrics=(
        Metric("depth", "Depth", from_0_to_1=False),
        Metric("accuracy", "Accuracy", percent=True),
        Metric("end_to_end", "End-to-end accuracy", percent=True),
        Metric("oracle_passed", "Accuracy of the part alone", percent=True),
        Metric("detection_sensitivity", "Detection sensitivity", percent=True),
        Metric("detection_specificity", "Detection specificity", percent=True),
    ),
    conditions=(Condition("oracle"), Condition("parser"), Condition("wording", required=False)),
    # A case's later images are its radiograph again, with overlays.
    auditing=Auditing(
        metrics=("accuracy", "depth"), agreement="cxrgate.task.answer_agreement:same_answers", images_screened=1
    ),
    export_view="responses",
    parsers=("careful", "published"),
    oracle_checks="cxrgate.tasks.chexpercept.protocol:checkpoints",
    summary_reuses={
        "perception_parts": "part_by = 'stage'",
        "figures_means": "subgroup_by = 'path' AND (part_by = 'stage' OR metric = 'depth')",
        "stage_metrics": "true",
    },
)
