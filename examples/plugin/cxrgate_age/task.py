"""The task's options and metrics. cxrgate imports this for --help, so it imports nothing heavy."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from cxrgate.plugin import Auditing, Command, Condition, Metric, Option, TableSource, Task, TaskOptions


@dataclass(frozen=True)
class AgeOptions(TaskOptions):
    ages: Annotated[TableSource, Option("A table: image, age, and perhaps patient and site.", "AGES.csv")]
    _: KW_ONLY
    oldest: Annotated[int, Option("The age that a score of 1 stands for.", "YEARS", minimum=1)] = 100


TASK = Task(
    name="age",
    title="Age estimation",
    folder=Path(__file__).parent,
    run=Command("Age estimation: how old is the patient?", AgeOptions, "cxrgate_age.benchmark:Ages"),
    metrics=(
        Metric("age_error", "Mean error in years", from_0_to_1=False),
        Metric("within_5_years", "Share within 5 years", percent=True),
    ),
    conditions=(Condition("oldest"),),
    auditing=Auditing(metrics=("within_5_years",)),
)
