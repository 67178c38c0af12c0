"""A file of studies: each one's reference report, clinical context, images and patient."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.phrasing import quoted, some
from cxrgate.sources.reading import image_exists
from cxrgate.tables import layouts
from cxrgate.tables.attributes import read_attributes, read_group_ids
from cxrgate.tables.ids import check_ids
from cxrgate.tables.images import locate_cell
from cxrgate.tables.keyed_studies import find_studies, key_column
from cxrgate.tables.labels import read_sites
from cxrgate.tables.options import StudyKey
from cxrgate.tables.table import Table
from cxrgate.task.benchmark import Case
from cxrgate.task.records import LineError, list_cell
from cxrgate.task.site_ids import at_site, case_ids
from cxrgate.tasks.report_generation.files import DRAFT_COLUMNS, ID_COLUMNS, read_reports, report_texts
from cxrgate.tasks.report_generation.options import ReportOptions, ReportRunOptions, Section
from cxrgate.tasks.report_generation.sections import section_of
from cxrgate_common.labels import label_key
from cxrgate_common.wire import MAX_STUDY_IMAGES

SECTION_COLUMNS: dict[Section, tuple[str, ...]] = {
    "both": ("report", "reference", "reference_report", "report_text"),
    "findings": ("section_findings", "findings"),
    "impression": ("section_impression", "impression"),
}
_IMAGES = ("images", "image_path", "image_paths", "image", "path", "paths")
_CONTEXT = ("context", "clinical_context", "indication", "history", "clinical_history")
# ReXrank's, which say nothing of the patient.
_UNUSED = ("key_image_path", "frontal_lateral", "split")
# Prose must not reach a report as a subgroup's name. It is told by a word of its column's name, or a longer cell.
_PROSE = re.compile("report|section|finding|impression|comparison|indication|history|reason|note|comment|text", re.I)
_LONGEST_ATTRIBUTE = 64
_SHORTEST_LEAK = 25


@dataclass(frozen=True, slots=True, kw_only=True)
class Study(Case):
    name: str
    """Its id in the file, with no site."""
    reference: str
    """The section that is scored. Blank where the study has none."""
    context: str
    problem: str = ""
    """Why it has no image."""


class Studies:
    def __init__(self, options: ReportOptions) -> None:
        known = [*_IMAGES, *_CONTEXT, *(name for names in SECTION_COLUMNS.values() for name in names)]
        self.table = table = read_reports(options.studies, known)
        key = options.key if isinstance(options, ReportRunOptions) else None
        self.id_column = key_column(table, key) if key else table.find(*ID_COLUMNS) or table.require("id")
        self.notes: list[str] = []
        self.has_reports = any(table.find(*names) for names in SECTION_COLUMNS.values())
        site, patient = table.find("site"), layouts.find_patient_column(table, options.patient_column)
        if options.patient_column and not table.find(options.patient_column):
            raise layouts.no_patient_column(table.path, options.patient_column, table.columns)
        names, sites = table.text(self.id_column), read_sites(table, site)
        check_ids(table, self.id_column, sites)
        taken = {label_key(name) for name in (*known, *DRAFT_COLUMNS, *_UNUSED, self.id_column, site, patient) if name}
        self.other_columns = [name for name in table.columns if label_key(name) not in taken]
        short = [name for name in self.other_columns if not _is_prose(name, table.text(name))]
        attributes = {name: own.to_pylist() for name, own in read_attributes(table, short, layouts.PLAIN).items()}
        texts = {section: sections_in(table, section) for section in SECTION_COLUMNS}
        contexts = report_texts(table, context) if (context := table.find(*_CONTEXT)) else [""] * len(table)
        patients = read_group_ids(table, patient, "patient")
        self.cases = [
            Study(
                id=case_id,
                name=names[row],
                patient=at_site(sites[row], patients[row]) if patients[row] else None,
                site=sites[row] or None,
                attributes={name: own[row] for name, own in attributes.items() if own[row]},
                reference=texts[options.section][row] or "",
                context=contexts[row],
                truth_sha256=json_sha256([*(own[row] for own in texts.values()), contexts[row]]),
            )
            for row, case_id in enumerate(case_ids(sites, names))
        ]
        if isinstance(options, ReportRunOptions):
            if options.context and context:
                _refuse_leaks(table, context, contexts, list(texts.values()))
            self.cases = self._from_archive(options, key) if key else self._with_images(options)

    def without_attributes(self, names: Collection[str]) -> list[Study]:
        return [
            replace(case, attributes={name: own for name, own in case.attributes.items() if name not in names})
            for case in self.cases
        ]

    def _with_images(self, options: ReportRunOptions) -> list[Study]:
        table = self.table
        if (column := table.find(*_IMAGES)) is None:
            raise InputError(
                f"{table.path} needs a column called 'images', or give --images and --key to find each study by its "
                f"accession number; its columns are {some(table.columns)}."
            )
        folder, cases = options.images or table.path.absolute().parent, []
        for row, (case, cell) in enumerate(zip(self.cases, table.text(column), strict=True)):
            images = tuple(locate_cell(table, row, column, name, folder) for name in _paths(table, row, column, cell))
            if case.id not in options.excluded and (absent := [each for each in images if not image_exists(each)]):
                problem = f"names {quoted(absent[0])}, which is not a file. Check --images, from which paths count"
                raise table.error(row, column, problem)
            cases.append(replace(case, images=images))
        return cases

    def _from_archive(self, options: ReportRunOptions, key: StudyKey) -> list[Study]:
        if options.images is None:
            raise InputError("--key finds each study under --images; give that too.")
        excluded = {case.name for case in self.cases if case.id in options.excluded}
        found, self.notes = find_studies(
            self.table, self.id_column, key, options.images, known=self.other_columns, excluded=excluded
        )
        has_patients, cases = any(case.patient for case in self.cases), []
        for case, study in zip(self.cases, found, strict=True):
            facts = study.radiographs[0].attributes if study.radiographs else {}
            cases.append(
                replace(
                    case,
                    images=tuple(image.location for image in study.radiographs) or (study.location,),
                    patient=case.patient
                    if has_patients or not study.patient
                    else at_site(case.site or "", study.patient),
                    attributes={name: own for name, own in facts.items() if own and name != "view"}
                    | dict(case.attributes),
                    problem=study.problem,
                )
            )
        return cases


def sections_in(table: Table, section: Section, whole: str | None = None) -> list[str | None]:
    """From the section's own column, or else from the whole report's. None where that has no headings."""
    whole = whole or table.find(*SECTION_COLUMNS["both"])
    own = whole if section == "both" else table.find(*SECTION_COLUMNS[section])
    if own:
        return list(report_texts(table, own))
    if whole:
        return [section_of(report, section) for report in report_texts(table, whole)]
    if section != "both":
        return [""] * len(table)
    pairs = zip(sections_in(table, "findings"), sections_in(table, "impression"), strict=True)
    return [
        " ".join(f"{title}: {text}" for title, text in zip(("Findings", "Impression"), pair, strict=True) if text)
        for pair in pairs
    ]


def _is_prose(column: str, cells: Sequence[str]) -> bool:
    """`finding_group` with "rare" is an attribute; `comparison` with "CT of 3 May" is not."""
    has_phrases = any(len(cell.split()) > 2 or cell.endswith(".") for cell in cells)
    return max(map(len, cells)) > _LONGEST_ATTRIBUTE or (has_phrases and _PROSE.search(column) is not None)


def _paths(table: Table, row: int, column: str, cell: str) -> list[str]:
    try:
        listed = list_cell(cell) if cell else []
    except LineError:
        raise table.error(row, column, 'is not a list that can be read. Write it as ["a.png", "b.png"]') from None
    paths = (
        [part.strip() for part in re.split(r"[;|\n]", listed) if part.strip()] if isinstance(listed, str) else listed
    )
    if not (
        isinstance(paths, list) and 0 < len(paths) <= MAX_STUDY_IMAGES and all(isinstance(p, str) and p for p in paths)
    ):
        raise table.error(row, column, f"must name from 1 to {MAX_STUDY_IMAGES} images, with ; between them")
    return paths


def _refuse_leaks(table: Table, column: str, contexts: Sequence[str], texts: Sequence[Sequence[str | None]]) -> None:
    for row, context in enumerate(map(_words, contexts)):
        if any(len(words := _words(own[row] or "")) >= _SHORTEST_LEAK and words in context for own in texts):
            problem = "holds the study's own report, which must not reach the model. Remove it, or use --no-context"
            raise table.error(row, column, problem)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
