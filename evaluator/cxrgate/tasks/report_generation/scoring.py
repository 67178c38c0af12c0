"""What a run and an import share: the studies, their truth, and the rows that store one draft."""

import logging

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.phrasing import counted
from cxrgate.store import Row, Rows
from cxrgate.task.benchmark import CaseSet
from cxrgate.task.judged.reader_scores import refuse_without_judge
from cxrgate.tasks.report_generation.files import LONGEST_REPORT
from cxrgate.tasks.report_generation.findings import read_findings
from cxrgate.tasks.report_generation.judging import ReportJudging
from cxrgate.tasks.report_generation.options import ReportOptions
from cxrgate.tasks.report_generation.overlap import NORMAL_REPORT, overlap
from cxrgate.tasks.report_generation.sections import section_of
from cxrgate.tasks.report_generation.studies import Studies, Study

log = logging.getLogger(__name__)


class Scoring(CaseSet[Study]):
    def __init__(self, options: ReportOptions) -> None:
        studies, self.section = Studies(options), options.section
        path = studies.table.path
        refuse_without_judge(options)
        if not options.judge and (options.classes or options.labels is not None):
            raise InputError(
                "It takes a judge to read a draft's findings; add --judge NAME, or leave out --classes and --labels."
            )
        if not (options.judge or studies.has_reports):
            raise InputError(
                f"{path} needs a column called 'report'. To score findings against labels, add --judge NAME."
            )
        self._findings = findings = read_findings(options, studies)
        self.cases = studies.without_attributes(findings.columns) if options.labels is None else studies.cases
        self.settings = {"section": str(options.section)}
        self.notes = [*studies.notes, *filter(None, [findings.note])]
        part = "report" if self.section == "both" else f"section headed {self.section.title()}"
        lacking = sum(not case.reference for case in self.cases)
        if lacking == len(self.cases) and findings.labels is None:
            raise InputError(f"No study in {path} has a {part}. Check its columns, and --section.")
        if lacking and studies.has_reports:
            self.notes.append(
                f"The reference has no {part} for {counted(lacking, 'study', 'studies')}, "
                "which no overlap or error count covers."
            )
        if findings.labels is not None:
            self.settings["labels"] = json_sha256(findings.labels)[:12]
            if unlabelled := len(self.cases) - len(findings.labels):
                self.notes.append(
                    f"The label file lacks {counted(unlabelled, 'study', 'studies')}, whose findings are not scored."
                )
        if any(not word.isascii() for case in self.cases for word in filter(str.isalpha, case.reference)):
            self.notes.append(
                "ROUGE-L reads only the letters a to z and digits, and the references have other letters."
            )
        if options.judge:
            self.judging = ReportJudging(options, findings.classes, [case.id for case in self.cases])
            self.settings["classes"] = json_sha256(self.run_rows())[:12]

    def run_rows(self) -> Rows:
        classes = [
            {"class": spec.name, "position": position}
            | {
                "training_prevalence": (spec.training_count or 0) / spec.training_images
                if spec.training_images
                else None
            }
            for position, spec in enumerate(self._findings.classes, 1)
        ]
        return {"stored_report_classes": classes} if self.judging else {}

    def case_rows(self, case: Study) -> Rows:
        row: Row = {"reference": case.reference or None, "context": case.context or None}
        if (labels := self._findings.labels) is not None:
            row["statuses"] = labels.get(case.id, ["uncertain"] * len(self._findings.classes))
        return {"stored_reference_reports": [row]}

    def scored(self, case: Study, report: str, outcome: str, section: str | None = None) -> Rows:
        """`section` is the part to score, if it was given apart. A draft with no headings is taken whole."""
        if len(report) > LONGEST_REPORT:
            outcome = "truncated"
        said = report if outcome == "answered" else ""
        part = section_of(said, self.section) if section is None or outcome != "answered" else section
        text = said if part is None else part
        row: Row = {"outcome": "empty" if outcome == "answered" and not report else outcome, "report": report}
        row |= {"scored_text": text, "is_unsectioned": part is None and bool(text)}
        if case.reference:
            row |= overlap(text, case.reference)
            row |= {f"normal_{name}": own for name, own in overlap(NORMAL_REPORT[self.section], case.reference).items()}
        return {"stored_drafts": [row]}
