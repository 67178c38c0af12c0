"""Scores reports that were drafted elsewhere."""

from cxrgate.answers.markup import drop_reasoning
from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.phrasing import counted, some
from cxrgate.store import Rows
from cxrgate.task.benchmark import CaseFailedError, Import
from cxrgate.tasks.report_generation.files import DRAFT_COLUMNS, ID_COLUMNS, read_reports, report_texts
from cxrgate.tasks.report_generation.findings import match_studies
from cxrgate.tasks.report_generation.options import ReportImportOptions
from cxrgate.tasks.report_generation.scoring import Scoring
from cxrgate.tasks.report_generation.studies import SECTION_COLUMNS, Study, sections_in

_OUTCOMES = ("refused", "filtered", "truncated")


class ImportedReports(Scoring, Import[Study]):
    def __init__(self, options: ReportImportOptions) -> None:
        super().__init__(options)
        table = read_reports(options.generated, (*DRAFT_COLUMNS, "report"))
        self.model = options.model or table.path.name.split(".")[0].strip("<>") or "reports"
        rows = match_studies(table, table.find(*ID_COLUMNS) or table.require("id"), self.cases)
        sections: list[str | None] = [None] * len(table)
        if column := table.find(*DRAFT_COLUMNS):
            reports: list[str | None] = list(report_texts(table, column))
        elif table.find("report", *SECTION_COLUMNS["findings"], *SECTION_COLUMNS["impression"]):
            own = table.select([name for name in table.columns if name != table.find(*SECTION_COLUMNS["both"][1:])])
            reports = sections_in(own, "both")
            if self.section != "both" and own.find(*SECTION_COLUMNS[self.section]):
                sections = sections_in(own, self.section)
        else:
            raise InputError(f"{table.path} needs a column called 'report'; its columns are {some(table.columns)}.")
        # `cxrgate export` writes this, and a reply that was cut off must not come back as a whole one.
        outcomes = table.text(outcome) if (outcome := table.find("outcome")) else [""] * len(table)
        self._drafts = {
            case_id: (reports[row] or "", outcomes[row] if outcomes[row] in _OUTCOMES else "answered", sections[row])
            for case_id, row in rows.items()
        }
        self.settings = {
            **self.settings,
            "predictions": json_sha256({key: own[:2] for key, own in self._drafts.items()}),
        }
        if any(sections):
            self.settings["predicted_sections"] = json_sha256(self._drafts)
        if strangers := len(table) - len(rows):
            self.notes = [
                *self.notes,
                f"Left out: {counted(strangers, 'draft')} of studies that the reference does not list.",
            ]

    def result_of(self, case: Study) -> Rows:
        if case.id not in self._drafts:
            raise CaseFailedError("the file of generated reports has no row for it.")
        report, outcome, section = self._drafts[case.id]
        return self.scored(case, drop_reasoning(report).strip(), outcome, section)
