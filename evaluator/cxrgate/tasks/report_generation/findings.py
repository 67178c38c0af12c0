"""The findings that a judge looks for, and a label file's truth about them."""

from collections.abc import Sequence
from dataclasses import dataclass

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.tables.labels import labels_from
from cxrgate.tables.options import LabelOptions
from cxrgate.tables.table import Table
from cxrgate.task.classes import ClassSpec, classes_for, named
from cxrgate.tasks.report_generation.files import ID_COLUMNS, read_reports
from cxrgate.tasks.report_generation.options import ReportOptions
from cxrgate.tasks.report_generation.studies import Studies, Study
from cxrgate_common.labels import form_key, label_key

USUAL_FINDINGS = [
    named(name)
    for name in (
        *("Atelectasis", "Cardiomegaly", "Consolidation", "Pulmonary Edema", "Pleural Effusion", "Pneumothorax"),
        *("Pneumonia", "Nodule", "Mass", "Fracture", "Emphysema", "Fibrosis", "Pleural Thickening", "Hernia"),
        *("Calcified Granuloma", "Adenopathy", "Widened Mediastinum", "Pneumoperitoneum", "Pneumomediastinum"),
        *("Subcutaneous Emphysema", "Support Device"),
    )
]
# A report that says nothing would get credit for these.
_NO_FINDINGS = ("nofinding", "normal")
_STATUSES = {1: "present", 0: "absent"}


@dataclass(frozen=True)
class Findings:
    classes: list[ClassSpec]
    labels: dict[str, list[str]] | None = None
    """For each case that a label file has, each class's status."""
    columns: Sequence[str] = ()
    """The label file's classes, as it spells them."""
    note: str = ""


def read_findings(options: ReportOptions, studies: Studies) -> Findings:
    """A file of studies with no reports is its own label file."""
    if options.labels is None and studies.has_reports:
        return Findings(_only_findings(options.classes or USUAL_FINDINGS))
    if options.labels is None:
        table = studies.table.select(
            [studies.id_column, *filter(None, [studies.table.find("site")]), *studies.other_columns]
        )
    else:
        table = read_reports(options.labels, ())
    id_column = table.find(studies.id_column, *ID_COLUMNS)
    labels = labels_from(table, LabelOptions(uncertain=options.uncertain, id_column=id_column))
    classes = _only_findings(classes_for(options.classes, labels.classes, {}))
    if lacking := [spec.name for spec in classes if spec.name not in labels.classes]:
        raise InputError(f"{table.path} has no labels for {some(lacking)}; leave them out of --classes.")
    values = labels.values[:, [labels.classes.index(spec.name) for spec in classes]].tolist()
    rows = match_studies(labels.table.with_column("site", labels.sites), labels.id_column, studies.cases)
    statuses = {case_id: [_STATUSES.get(each, "uncertain") for each in values[row]] for case_id, row in rows.items()}
    return Findings(classes, statuses, labels.classes, labels.note)


def match_studies(table: Table, column: str, cases: Sequence[Study]) -> dict[str, int]:
    """The table's row for each case that it has. A site is needed only where two sites share an id."""
    by_id = {form_key(case.id): case.id for case in cases}
    by_site = {(case.site or "", form_key(case.name)): case.id for case in cases}
    sites = table.text(site) if (site := table.find("site")) else [""] * len(table)
    rows: dict[str, int] = {}
    for row, (own_site, name) in enumerate(zip(sites, map(form_key, table.text(column)), strict=True)):
        case_id = by_site.get((own_site, name)) or by_site.get(("", name)) or (None if own_site else by_id.get(name))
        if case_id and rows.setdefault(case_id, row) != row:
            raise table.error(row, column, f"is also in row {table.row_number(rows[case_id])}. Keep one row a study")
    if not rows:
        raise table.error(0, column, f"is none of the studies, nor is any other. Their ids look like {cases[0].id}")
    return rows


def _only_findings(classes: Sequence[ClassSpec]) -> list[ClassSpec]:
    if not (findings := [spec for spec in classes if label_key(spec.name) not in _NO_FINDINGS]):
        raise InputError("There is no finding to look for; name some with --classes, or in the label file.")
    return findings
