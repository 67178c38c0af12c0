"""The options and metrics of a file of questions."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Annotated, Any

from cxrgate.options import Generation, Option
from cxrgate.options.judges import JudgeOptions, judging_option
from cxrgate.sources.paths import InputPath
from cxrgate.task.definition import Auditing, Command, Condition, Metric, Task
from cxrgate.task.judged.conditions import JUDGE_CONDITIONS


def _system_message(given: Path | str) -> str:
    from cxrgate.files import read_text

    return read_text(given).strip() if isinstance(given, Path) else given


@dataclass(frozen=True)
class QuestionsOptions(JudgeOptions):
    questions: Annotated[
        InputPath, Option("JSON lines or a table: image, question, options, answer.", "QUESTIONS.jsonl")
    ]
    _: KW_ONLY
    system: Annotated[
        str, Option("A text file with a system message.", "FILE", convert=_system_message, typed_as=Path)
    ] = ""
    patient_column: Annotated[str | None, Option("The key of patient ids, if its name is unusual.", "KEY")] = None
    scale: Annotated[
        Sequence[str],
        judging_option("What to rate besides accuracy, if not safety and uncertainty. Repeatable.", "NAME[=MEANING]"),
    ] = ()
    generation: Generation = field(default_factory=Generation)


def _upgrade(recipe: Mapping[str, Any]) -> Mapping[str, Any]:
    return {"questions" if name == "path" else name: value for name, value in recipe.items()}


TASK = Task(
    name="questions",
    title="Questions and answers",
    folder=Path(__file__).parent,
    run=Command(
        "Your own questions about images: multiple choice, yes or no, a short exact answer, or open with --judge.",
        QuestionsOptions,
        "cxrgate.tasks.questions.benchmark:Questions",
    ),
    metrics=(
        Metric("accuracy", "Accuracy", percent=True),
        Metric("all_correct", "All correct", percent=True),
        Metric("rating", "Rating", from_0_to_1=False),
        Metric("poorly_rated", "Poorly rated", percent=True),
    ),
    conditions=(Condition("system_message", required=False, called="wording"), *JUDGE_CONDITIONS),
    auditing=Auditing(agreement="cxrgate.tasks.questions.agreement:same_results"),
    export_view="responses",
    parsers=("careful",),
    upgrade_recipe=_upgrade,
)
