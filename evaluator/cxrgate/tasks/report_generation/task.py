"""Report generation's commands and metrics."""

from pathlib import Path

from cxrgate.task.definition import Auditing, Command, Condition, Metric, Task
from cxrgate.task.judged.conditions import JUDGE_CONDITIONS
from cxrgate.tasks.report_generation.options import ReportImportOptions, ReportRunOptions

_HERE = "cxrgate.tasks.report_generation"
_SECTION = ("section",)

JUDGED = (
    Metric("finding_f1", "Finding F1"),
    Metric("finding_sensitivity", "Finding sensitivity", percent=True),
    Metric("finding_precision", "Finding precision", percent=True),
    Metric("error_free", "Reports with no error", percent=True),
    Metric("errors", "Errors a report", from_0_to_1=False),
    Metric("false_findings", "False findings a report", from_0_to_1=False),
    Metric("missed_findings", "Missed findings a report", from_0_to_1=False),
    Metric("wrong_side", "Wrong sides a report", from_0_to_1=False),
    Metric("wrong_severity", "Wrong severities a report", from_0_to_1=False),
    Metric("invented_prior", "Invented priors a report", from_0_to_1=False),
)

TASK = Task(
    name="report-generation",
    title="Drafted reports",
    folder=Path(__file__).parent,
    run=Command(
        "Have a model draft each study's report, and score it against the radiologist's.",
        ReportRunOptions,
        f"{_HERE}.benchmark:ReportGeneration",
    ),
    import_=Command(
        "Score reports that were drafted elsewhere.", ReportImportOptions, f"{_HERE}.imported:ImportedReports"
    ),
    metrics=(
        Metric("rouge_l", "ROUGE-L", defined_by=_SECTION),
        Metric("bleu", "BLEU", defined_by=_SECTION),
        Metric("same_text", "Reports with another's text", percent=True),
        *JUDGED,
    ),
    conditions=(
        Condition("section"),
        Condition("labels", called="label file"),
        Condition("prompt", required=False),
        Condition("context", required=False),
        *JUDGE_CONDITIONS,
    ),
    auditing=Auditing(metrics=("rouge_l", "finding_f1"), agreement=f"{_HERE}.review:same_reports"),
    export_view="generated_reports",
    caveats=f"{_HERE}.review:report_caveats",
    summary_reuses={"finding_counts": "true"},
)
