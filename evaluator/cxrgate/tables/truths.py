"""Where a file's reference standard is: in a list of findings, in a column for each class, or in both."""

import logging
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from cxrgate.errors import InputError
from cxrgate.phrasing import quoted, some
from cxrgate.tables import label_columns, label_lists, layouts
from cxrgate.tables.label_columns import NEGATIVE, POSITIVE, UNCERTAIN, UNKNOWN, holds_labels, is_class, is_finding
from cxrgate.tables.label_lists import Findings, without_no_finding
from cxrgate.tables.label_rows import ImageRows
from cxrgate.tables.layouts import Layout
from cxrgate.tables.options import LabelOptions, LabelSource
from cxrgate.tables.patients import words_of
from cxrgate.tables.table import Table
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)

_UNCERTAIN_AS = {"ignore": UNKNOWN, "negative": NEGATIVE, "positive": POSITIVE}
_NAMED_AS_TRUTH = re.compile(r"label|finding|truth|\bgt\b|diagnos|adjudic|expert|radiologist|consensus|reference")


class Truth(NamedTuple):
    # One row an image.
    table: Table
    findings: Findings
    attribute_columns: list[str]
    source: LabelSource
    # Says which of two reference standards was chosen.
    note: str = ""


def read_truth(
    table: Table, layout: Layout, id_column: str, sites: Sequence[str], columns: list[str], options: LabelOptions
) -> Truth:
    """`columns` are those that may hold labels or attributes. Rows are one image's if their id and site agree."""
    list_column = table.require(layout.list_column) if layout.list_column else None
    columns = [column for column in columns if column != list_column]
    if layout.several_rows:
        rows = ImageRows(table, id_column, sites)
        of_rows = {label_key(name) for name in (*layout.columns, *layout.row_columns)}
        columns = [column for column in columns if label_key(column) not in of_rows]
        found = _from_rows(rows, layout)
        columns = [column for column in columns if rows.is_steady(column)]
        table = table.select(table.columns, rows.first_rows)
    elif list_column:
        found = (label_lists.nih_findings if layout is layouts.NIH else label_lists.padchest_findings)(
            table, list_column
        )
    else:
        found = _from_columns(table, _class_columns(table, columns, layout, options), layout, options)
    if list_column:
        truth = _beside_columns(Truth(table, found, columns, "list"), list_column, layout, options)
    else:
        truth = _beside_a_list(Truth(table, found, _without(columns, found.classes), "columns"), options)
    settle_uncertain(table, truth.findings, options)
    return truth


def _from_rows(rows: ImageRows, layout: Layout) -> Findings:
    if layout is layouts.RSNA:
        return rows.rsna_findings()
    return rows.siim_findings() if layout is layouts.SIIM else rows.vindr_findings()


def _beside_columns(truth: Truth, list_column: str, layout: Layout, options: LabelOptions) -> Truth:
    """A layout's list of findings, to which someone may have added columns, as Google's radiologists did to NIH's."""
    table, listed, wanted = truth.table, truth.findings, _wanted(options) or ()
    if layout is not layouts.PADCHEST:
        truth = truth._replace(findings=without_no_finding(listed, wanted))
    if options.legacy and options.labels_from != "columns":
        return truth
    if layout is layouts.RSNA:  # a column called Pneumonia is a second Target
        listed = Findings(list(layout.synonyms), np.repeat(listed.values, len(layout.synonyms), axis=1))
    keys = {label_key(name) for name in listed.classes}
    labelled = [name for name in _unclaimed(truth.attribute_columns, layout, options) if holds_labels(table, name)]
    own = [name for name in labelled if label_key(name) in keys or is_class(table, name, _wanted(options))]
    twice = [name for name in own if label_key(name) in keys]
    if own and options.labels_from == "columns":
        note = f"The labels are those of the columns {some(own, 40)}; {quoted(list_column)} is not used."
        found = _from_columns(table, own, layout, options)
        return Truth(table, found, _without(truth.attribute_columns, own), "columns", note)
    if twice and options.labels_from == "list":
        note = f"The labels are those of {quoted(list_column)}; the columns {some(own, 40)} are not used."
        return truth._replace(attribute_columns=_without(truth.attribute_columns, own), note=note)
    _refuse_two_truths(table, listed, list_column, _from_columns(table, twice, layout, options), own)
    asked = [name for name in _without(own, twice) if label_key(name) in wanted and options.labels_from is None]
    if unasked := [name for name in _without(own, twice + asked) if is_finding(name)]:
        log.warning(
            "%s: the labels are those of %s, and %s only make subgroups. To evaluate them, name them with --classes.",
            *(table.path, quoted(list_column), some(unasked, 40)),
        )
    if options.labels_from is None:
        _doubt_rivals(table, listed, list_column, _without(truth.attribute_columns, twice + unasked), own)
    added = _from_columns(table, asked, layout, options)
    found = Findings(truth.findings.classes + asked, np.hstack([truth.findings.values, added.values]))
    return truth._replace(findings=found, attribute_columns=_without(truth.attribute_columns, twice + asked))


def _beside_a_list(truth: Truth, options: LabelOptions) -> Truth:
    """A column for each class, in a table that may have kept the list from which they were made, or corrected."""
    table, own = truth.table, truth.findings
    candidates = table.select(_unclaimed(truth.attribute_columns, layouts.PLAIN, options))
    list_column = candidates.find("Finding Labels", "Labels")
    if list_column is None or (options.legacy and options.labels_from != "list"):
        return truth
    listed = label_lists.named_findings(table, list_column)
    if listed is None:
        return truth
    others = _without(truth.attribute_columns, [list_column])
    if options.labels_from == "list":
        note = f"The labels are those of {quoted(list_column)} alone."
        return Truth(table, without_no_finding(listed, _wanted(options) or ()), others, "list", note)
    if options.labels_from == "columns":
        return truth._replace(attribute_columns=others, note=f"The labels of {quoted(list_column)} are not used.")
    _refuse_two_truths(table, listed, list_column, own, own.classes)
    return truth


def _refuse_two_truths(table: Table, listed: Findings, list_column: str, own: Findings, columns: list[str]) -> None:
    """Columns that only spell the list out are no second truth."""
    in_list = {label_key(name): values for name, values in zip(listed.classes, listed.values.T, strict=True)}
    for name, values in zip(own.classes, own.values.T, strict=True):
        if len(rows := np.flatnonzero(values != in_list.get(label_key(name), values))):
            raise InputError(
                f"{table.path} holds two truths for {some([name])}: the columns {quoted(list_column)} and "
                f"{quoted(name)} differ for {len(rows):,} of {len(table):,} images, first in row "
                f"{table.row_number(int(rows[0]))}. Choose --labels-from columns ({some(columns)}) "
                f"or --labels-from list ({list_column})."
            )


def _doubt_rivals(table: Table, listed: Findings, list_column: str, columns: list[str], labelled: list[str]) -> None:
    """Warns of a second truth under another name, such as `Pneumothorax_expert` or `Adjudicated Labels`."""
    keys = {label_key(name) for name in listed.classes}
    phrases = [f" {words_of(name)} " for name in listed.classes]

    def is_rival(column: str) -> bool:
        if column in labelled:
            return any(phrase in f" {words_of(column)} " for phrase in phrases)
        if not _NAMED_AS_TRUTH.search(words_of(column)) or table.text(column) == table.text(list_column):
            return False
        other = label_lists.named_findings(table, column)
        return other is not None and any(label_key(name) in keys for name in other.classes)

    if rivals := list(filter(is_rival, columns)):
        log.warning(
            "%s: the labels are those of %s, though %s may be a second truth. To score against that, give a class's "
            "column the class's own name, or put a list in the place of %s.",
            *(table.path, quoted(list_column), some(rivals, 40), quoted(list_column)),
        )


def _wanted(options: LabelOptions) -> Collection[str] | None:
    return None if options.wanted is None else {label_key(name) for name in options.wanted}


def _without(columns: Sequence[str], others: Collection[str]) -> list[str]:
    return [column for column in columns if column not in others]


def _unclaimed(columns: Sequence[str], layout: Layout, options: LabelOptions) -> list[str]:
    claimed = {label_key(name) for name in (*options.attributes, *layout.columns)}
    return [name for name in columns if label_key(name) not in claimed]


def _class_columns(table: Table, columns: Sequence[str], layout: Layout, options: LabelOptions) -> list[str]:
    wanted = _wanted(options)
    return [name for name in _unclaimed(columns, layout, options) if is_class(table, name, wanted)]


def _from_columns(table: Table, classes: list[str], layout: Layout, options: LabelOptions) -> Findings:
    values = np.empty((len(table), len(classes)), np.int8)
    for place, name in enumerate(classes):
        table.require(name)  # refuses a second column for the same class
        labels = label_columns.read_label_column(table, name, blank=NEGATIVE if layout.chexpert_codes else UNKNOWN)
        if options.uncertain is None and not layout.chexpert_codes and (labels == UNCERTAIN).any():
            raise table.error(
                int(np.argmax(labels == UNCERTAIN)),
                name,
                "could mean uncertain or negative. Say how to count it with --uncertain ignore, negative or positive",
            )
        values[:, place] = labels
    return Findings(classes, values)


def settle_uncertain(table: Table, found: Findings, options: LabelOptions) -> None:
    cells, uncertain = found.values == UNCERTAIN, options.uncertain or "ignore"
    if cells.any():
        found.values[cells] = _UNCERTAIN_AS[uncertain]
        fate = "left out of their class" if uncertain == "ignore" else f"counted as {uncertain}"
        log.info("%s: %s uncertain labels are %s (--uncertain).", table.path, f"{cells.sum():,}", fate)
