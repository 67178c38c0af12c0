"""Scores that were made elsewhere: the images that have a prediction, and the classes in both files."""

import dataclasses
import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.options import TableSource
from cxrgate.phrasing import counted, some
from cxrgate.runs.export import DECLINED, other_images_column
from cxrgate.store import Rows
from cxrgate.store.columns import Columns, as_lists
from cxrgate.tables.ids import match_ids
from cxrgate.tables.predictions import Predictions
from cxrgate.task.benchmark import ColumnImport
from cxrgate.task.case_columns import field
from cxrgate.task.class_records import class_notes, class_rows, class_settings, reference_reads, unasked_notes
from cxrgate.task.classes import ClassSpec, classes_for, with_offered_labels, with_settings
from cxrgate.task.cohort import Cohort, highest
from cxrgate.tasks.classify.cases import ClassifyCase
from cxrgate.tasks.classify.dataset import read_dataset
from cxrgate.tasks.classify.imported_declines import StatedDeclines
from cxrgate.tasks.classify.listing import Listing
from cxrgate.tasks.classify.options import ClassifyImportOptions
from cxrgate.tasks.classify.results.folder import ResultFolder
from cxrgate_common.labels import composed, form_key, label_key

log = logging.getLogger(__name__)

_ROWS_HASHED_AT_ONCE = 4096


class ImportedScores(ColumnImport[ClassifyCase]):
    def __init__(self, options: ClassifyImportOptions) -> None:
        labels, asked, legacy, excluded = options.labels, options.classes, options.legacy, set(options.excluded)
        wanted = [spec.name for spec in asked] if asked else None
        if folder := ResultFolder.asked_for(options):
            dataset = read_dataset(options, wanted or folder.classes, need_files=False, key_is_enough=True)
            listing = Listing(dataset, options, legacy=legacy)
            predictions, rows = folder.as_predictions(dataset, listing.needed)
        else:
            predictions = Predictions(
                options.predictions,
                logits=options.logits,
                score_range=options.score_range,
                id_column=options.id_column,
                key=options.key,
            )
            options = dataclasses.replace(options, by_study=options.by_study or predictions.by_study)
            dataset = read_dataset(options, wanted or predictions.names, need_files=False, predictions=predictions)
            listing = Listing(dataset, options, legacy=legacy)
        source = folder.name if folder else predictions.table.path.name
        self.model = options.model or Path(source.removesuffix(".gz").strip("<>")).stem
        cohort = listing.cohort if predictions.by_study else dataset.images
        known = cohort.classes or _predicted_classes(predictions, cohort)
        classes = with_settings(classes_for(asked, known, dataset.synonyms), options)
        classes = with_offered_labels(classes, dataset.synonyms, predictions.names)
        columns = self._choose_columns(classes, cohort, predictions, labels)
        scores = predictions.scores(list(columns.values()))
        declines = StatedDeclines(predictions, list(columns.values()), scores)
        rows = rows if folder else _match(predictions, cohort, labels)
        # Each image's row of the predictions, or -1. A study's prediction stands for all its images.
        matched = np.full(len(cohort), -1)
        matched[list(rows)] = list(rows.values())
        of_image = matched[listing.case_of] if predictions.by_study else matched
        predicted, in_views = of_image >= 0, listing.needed
        names = [spec.name for spec in self._classes]
        listing.hold(predicted, names, excluded=excluded, unmatched=len(predictions.table) - len(set(rows.values())))

        # A view that a held study does not need is left out as --views would.
        outside = ~predicted & (
            in_views if legacy else np.where(listing.held[listing.case_of], listing.needed, in_views)
        )
        self.unpredicted = int((listing.cases_with(outside) if predictions.by_study else outside).sum())
        unused = [name for name in predictions.score_columns if name not in (*columns.values(), *declines.columns)]
        self.notes = class_notes(self._left_out) + _left_out_notes(predictions, set(rows.values()), unused)
        if lost := sorted(set(cohort.sites) - {cohort.sites[row] for row in rows} - {""}):
            self.notes.append(f"These sites have labels but no prediction, so no figure covers them: {some(lost, 40)}.")
        self.notes += unasked_notes(classes, cohort.classes) + listing.notes + (folder.notes if folder else [])
        if not cohort.classes:
            self.notes.append("The images have no labels, so there are no figures; `cxrgate monitor` needs none.")
        if dataset.by_study and not predictions.by_study:
            self.notes += _unscored_study_notes(listing, of_image, scores)
        if self.unpredicted:
            unit = "studies" if predictions.by_study else "images"
            log.info(
                "%s of the %s labelled %s have no prediction, and are left out.",
                f"{self.unpredicted:,}",
                f"{len(cohort):,}",
                unit,
            )
        for note in self.notes:
            log.info("%s", note)

        in_groups = dataset.by_study or declines
        members = [of_image[images].tolist() for images in listing.images_of(listing.held)] if in_groups else []
        self._declines = declines.of_cases(members, scores) if declines else {}
        if dataset.by_study:
            scores = highest(scores, members)
            scores[[-1 in own for own in members]] = np.nan
        else:
            scores = _rearranged(scores, of_image[listing.held].tolist())
        self.cases, self.left_out = listing.cases(names, with_images=not predictions.by_study)
        self._scores, self.has_case_rows = scores, bool(listing.cohort.panels)
        self.settings = dataset.settings | class_settings(self._classes, self._left_out)
        if listing.unpredicted_views:
            self.settings["unpredicted_views"] = ",".join(listing.unpredicted_views)
        self.settings |= {
            "predictions": _scores_sha256(list(field(self.cases, "id")), scores),
            "scores_are": predictions.kind,
        }
        if self._declines:
            ids = list(field(self.cases, "id"))
            self.settings["declines"] = json_sha256({ids[row]: own for row, own in self._declines.items()})

    def _choose_columns(
        self, classes: Sequence[ClassSpec], cohort: Cohort, predictions: Predictions, labels: TableSource
    ) -> dict[ClassSpec, str]:
        self._left_out: dict[ClassSpec, str] = {}
        columns = {}
        for spec in classes:
            if cohort.classes and spec.name not in cohort.classes:
                self._left_out[spec] = "the label file has no such class"
            elif column := predictions.column_for(spec.model_label):
                columns[spec] = column
            else:
                self._left_out[spec] = "the predictions have no such column"
        if not columns:
            offered = _not_of_declines(predictions)
            raise InputError(
                f"There is no class in common: {labels} has {some(cohort.classes) or 'none'}, and "
                f"{predictions.table.path} has {some(offered) or 'none'}. "
                "Give the predictions one column a class, or map them with model_label in a file for --classes."
            )
        self._classes = list(columns)
        return columns

    def case_rows(self, case: ClassifyCase) -> Rows:
        return reference_reads(case.panel, (spec.name for spec in self._classes))

    def run_rows(self) -> Rows:
        return {"stored_classes": class_rows(self._classes, self._left_out)}

    def results_of(self, cases: Sequence[ClassifyCase]) -> tuple[Rows, Columns]:
        ids, rows = list(field(cases, "id")), list(field(cases, "row"))
        declines = [
            {"case_id": case_id, **self._declines[row]}
            for case_id, row in zip(ids, rows, strict=True)
            if row in self._declines
        ]
        scores = self._scores[rows]
        predictions = {"scores": as_lists(scores, np.isnan(scores)), "method": pa.repeat("imported", len(ids))}
        return {"stored_declines": declines}, {"stored_predictions": pa.table({"case_id": ids, **predictions})}


def _not_of_declines(predictions: Predictions) -> list[str]:
    of_declines = {label_key(name) for name in (DECLINED, *map(other_images_column, predictions.score_columns))}
    return [name for name in predictions.score_columns if label_key(name) not in of_declines]


def _predicted_classes(predictions: Predictions, cohort: Cohort) -> list[str]:
    """For a list of images with no labels. A column that the list has too, such as a date, is no class."""
    listed = {label_key(name) for name in cohort.attributes}
    return [predictions.class_of(name) for name in _not_of_declines(predictions) if label_key(name) not in listed]


def _match(predictions: Predictions, cohort: Cohort, labels: TableSource) -> dict[int, int]:
    """From a row of the cohort to its row of the predictions."""
    by_site = predictions.sites is not None and any(cohort.sites)
    ours = _rows_by(cohort.sites if by_site else [""] * len(cohort))
    theirs = _rows_by(predictions.sites if by_site and predictions.sites else [""] * len(predictions.table))
    column = predictions.id_column
    matches: dict[int, int] = {}
    for site in [site for site in theirs if site in ours]:
        names = [cohort.ids[row].removeprefix(f"{cohort.sites[row]}/" if by_site else "") for row in ours[site]]
        places = match_ids(
            predictions.table.select([column], theirs[site]), column, names, among=f"the ids of {labels}"
        )
        matches |= {
            ours[site][place]: row for row, place in zip(theirs[site], places, strict=True) if place is not None
        }
    if not by_site and (sites := set(cohort.sites) - {""}):
        ids = predictions.table.text(column)
        named = {row: composed(ids[match]).partition("/")[0] for row, match in matches.items() if "/" in ids[match]}
        matches = {row: match for row, match in matches.items() if named.get(row) not in sites - {cohort.sites[row]}}
    if not matches:
        where = f" at its site ({some(sorted(set(cohort.sites)))})" if by_site else ""
        raise predictions.table.error(
            0, column, f"matches no id of {labels}{where}, nor does any other. Its ids look like {cohort.ids[0]!r}"
        )
    return matches


def _rearranged(scores: NDArray[np.float64], rows: Sequence[int]) -> NDArray[np.float64]:
    """`scores[rows]` in place, as the file's text is still in memory too."""
    places = np.asarray(rows)
    for column in scores.T:
        column[: len(places)] = column[places]
    return scores[: len(places)]


def _rows_by(sites: Sequence[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, site in enumerate(sites):
        rows[form_key(site).casefold()].append(row)
    return rows


def _left_out_notes(predictions: Predictions, matched: set[int], unused_columns: Sequence[str]) -> list[str]:
    notes = []
    if len(matched) < len(predictions.table):
        ids = [name for row, name in enumerate(predictions.table.text(predictions.id_column)) if row not in matched]
        share = f"{len(ids):,} of the {len(predictions.table):,}"
        # Notes travel with verdicts and reports, which name no case.
        notes.append(f"{share} predictions have no label, and are left out.")
        log.info("Predictions with no label: %s.", some(ids, 3))
    if unused_columns:
        notes.append(f"Columns of the predictions that were not used: {some(unused_columns, 40)}.")
    return notes


def _unscored_study_notes(listing: Listing, of_image: NDArray[np.int64], scores: NDArray[np.float64]) -> list[str]:
    notes = []
    needed = listing.needed & listing.held[listing.case_of]
    if partial := int(listing.cases_with(needed & (of_image < 0)).sum()):
        studies = counted(partial, "study has", "studies have")
        notes.append(f"{studies} an image with no prediction, and so no score: it might have been the highest.")
    scored = (of_image >= 0) & ~np.asarray(np.isnan(scores).all(axis=1))[of_image]
    if scored.any() and (blank := set(listing.views[needed]) - set(listing.views[scored]) - {""}):
        notes.append(
            f"Every prediction for {some(sorted(blank), 20)} is blank or declined, which leaves the studies with "
            "such an image unscored. If the product is not meant for them, name its views with --views."
        )
    elif not any(listing.views):
        several = np.bincount(listing.case_of[needed], minlength=len(listing.cohort)) > 1
        in_part = listing.cases_with(needed & scored) & listing.cases_with(needed & ~scored)
        if 2 * in_part.sum() > several.sum():
            notes.append(
                f"{in_part.sum():,} of the {several.sum():,} studies with several images have no score, since one of "
                "them has none. If the product is meant for frontal images only, give the label file a column `view`, "
                "and add --views FRONTAL."
            )
    return notes


def _scores_sha256(ids: Sequence[str], scores: NDArray[np.float64]) -> str:
    """The same however the file was ordered or saved."""
    order = sorted(range(len(ids)), key=ids.__getitem__)
    digest = hashlib.sha256()
    for start in range(0, len(order), _ROWS_HASHED_AT_ONCE):
        digest.update(np.ascontiguousarray(scores[order[start : start + _ROWS_HASHED_AT_ONCE]], "<f8").data)
    return digest.hexdigest()
