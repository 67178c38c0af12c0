"""Scores a model's masks, from an endpoint or from files, against the true ones."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.phrasing import quoted, some
from cxrgate.sources.locations import is_url
from cxrgate.sources.reading import in_waiting_thread
from cxrgate.store import Rows
from cxrgate.task.benchmark import Benchmark, Case, CaseFailedError, CaseSet, Import
from cxrgate.task.session import Session, call_columns
from cxrgate.task.site_ids import at_site, case_ids
from cxrgate.tasks.segment.classes import FOREGROUND, MaskClass, match_model, parse_classes, region
from cxrgate.tasks.segment.drawings import Drawings
from cxrgate.tasks.segment.masks import Drawing, Mask, MaskSource, decode, is_volume, read_mask_file, sha256_of
from cxrgate.tasks.segment.predictions import drawn_masks, read_predictions
from cxrgate.tasks.segment.scoring import check_truth, keeping_truth, score
from cxrgate.tasks.segment.spacing import image_size, spacing_of
from cxrgate.tasks.segment.table import MaskRow, MaskTable
from cxrgate.tasks.segment.task import SegmentImportOptions, SegmentOptions
from cxrgate_common.imaging import off_loop
from cxrgate_common.labels import form_key
from cxrgate_common.v1 import gateway_pb2 as pb

log = logging.getLogger(__name__)

_PUBLISHED_SIZE = (1024, 1024)


class SegmentCases(CaseSet[Case]):
    def __init__(self, options: SegmentOptions) -> None:
        if not 0 < options.catastrophic_below <= 1:
            raise InputError(f"--catastrophic-below is a Dice above 0 and up to 1, not {options.catastrophic_below}.")
        self.tolerance = options.surface_tolerance
        if self.tolerance is not None and not 0 < self.tolerance < math.inf:
            raise InputError(f"--surface-tolerance is a distance in millimetres above 0, not {self.tolerance}.")
        self.classes = parse_classes(options.classes)
        self.table = MaskTable(
            options.cases,
            needs_images=isinstance(self, Benchmark),
            image_folder=options.images,
            patient_column=options.patient_column,
            legacy=options.legacy,
        )
        if error := self.table.spacing_error:
            # To a user who wants no millimetres, the column may mean something else.
            if self.tolerance:
                raise error
            if not options.legacy:
                log.warning("%s Such rows are not measured in millimetres.", error)
        rows = self.table.rows
        self.notes = [note for each in self.table.drawings for note in self._notes_on(each, "true")]
        if options.classes is not None and (absent := _absent((row.mask for row in rows), self.classes)):
            named = sorted({name for each in self.table.drawings for name in each.class_names})
            raise InputError(
                f"No readable true mask of {options.cases} has a pixel of {some(absent)}. "
                f"Check the masks and --classes{f'; they name {some(named, 20)}' if named else ''}."
            )
        ids = case_ids([row.site for row in rows], [row.name for row in rows])
        self.cases = [self._case(case_id, row) for case_id, row in zip(ids, rows, strict=True)]
        self._places = {case_id: place for place, case_id in enumerate(ids)}
        self.settings = {"catastrophic_below": str(options.catastrophic_below)}
        if options.classes is not None:
            self.settings["classes"] = ",".join(f"{c.name}={'+'.join(map(str, c.truth_values))}" for c in self.classes)
        if self.tolerance:
            self.settings["surface_tolerance"] = f"{self.tolerance:g}"
        self.reporting = {"home": _home(options.home, rows)}

    def case_rows(self, case: Case) -> Rows:
        return {"stored_overlaps": [{"class": wanted.name} for wanted in self.classes]}

    def _case(self, case_id: str, row: MaskRow) -> Case:
        return Case(
            id=case_id,
            patient=at_site(row.site, row.patient) if row.patient else None,
            site=row.site or None,
            attributes={name: value for name, value in row.attributes.items() if value},
            images=(row.image,),
            truth_files=(row.mask,) if isinstance(row.mask, str) else (),
            truth_sha256=json_sha256([sha256_of(row.mask), [wanted.truth_values for wanted in self.classes]]),
            stratum=row.site,
        )

    def _notes_on(self, drawings: Drawings, which: str) -> list[str]:
        if len(self.classes) > 1 and not drawings.class_names and any(each.shapes for each in drawings.by_row):
            raise InputError(
                f"{drawings.images.path} names no classes. Add a column called 'class', or leave out --classes."
            )
        merged = self.classes == [FOREGROUND] and len(drawings.class_names) > 1
        note = (
            f"The {which} classes ({some(drawings.class_names)}) count as one foreground; --classes scores them apart."
        )
        return [*drawings.notes, *[note] * merged]

    def _drawn_truth(self, place: int, drawing: Drawing, warnings: list[str]) -> Mask:
        size = drawing.size or self.table.sizes[place] or image_size(self.table.rows[place].image)
        if size is None:
            warnings.append(
                "neither the image nor its width and height were given, so it was taken to be 1024 by 1024 pixels, "
                "as SIIM-ACR's and ChestX-Det's are."
            )
        return drawing.mask(size or _PUBLISHED_SIZE, self.classes)


class Segment(SegmentCases, Benchmark[Case]):
    needs = "segment"

    def __init__(self, options: SegmentOptions) -> None:
        super().__init__(options)
        if volume := next((row.mask for row in self.table.rows if is_volume(row.mask)), None):
            raise InputError(
                f"{volume} is NIfTI, and a model is sent only pictures. "
                "Score its volumes with `cxrgate import segment`, or convert the masks to PNG."
            )

    def adapt_to(self, model: pb.Model) -> None:
        self.classes = match_model(self.classes, model.labels)
        if self.classes == [FOREGROUND] and len(model.labels) > 1:
            note = f"Everything that the model outlines ({some(model.labels)}) counts as one foreground."
            self.notes = [*self.notes, note]

    async def play(self, case: Case, session: Session) -> Rows:
        row = self.table.rows[place := self._places[case.id]]
        warnings: list[str] = []
        if isinstance(row.mask, Drawing):
            truth = await off_loop(self._drawn_truth, place, row.mask, warnings)
        else:
            truth = await off_loop(decode, await session.read(row.mask), row.mask)
            check_truth(truth, row.mask, self.classes)
        with keeping_truth(truth, self.classes, None):
            spacing = await in_waiting_thread(spacing_of, truth, row.spacing, row.image, warnings)
        with keeping_truth(truth, self.classes, spacing):
            response = await session.segment(row.image)
            scored = await off_loop(
                lambda: score(
                    truth, decode(response.mask_png, "the model's mask"), self.classes, spacing, self.tolerance
                )
            )
        session.warnings += warnings + scored.warnings
        call = {"step": "segment", "finish": "answered", **call_columns(response.call)}
        return {"stored_overlaps": scored.rows, "stored_responses": [call]}


class ImportedMasks(SegmentCases, Import[Case]):
    def __init__(self, options: SegmentImportOptions) -> None:
        super().__init__(options)
        self._source = source = options.masks
        path = Path(source) if is_url(source) else Path(source).resolve()
        truths = self.table.drawings
        drawings = read_predictions(source, truths[0] if len(truths) == 1 else None)
        self.model = options.model or (path.stem if drawings else path.name)
        self._predicted: Sequence[MaskSource | None]
        if drawings:
            self._predicted = drawn_masks(self.table.ids, drawings)
            if not any(self._predicted):
                raise InputError(f"{source} names no image of {options.cases}. Give the images the same ids in both.")
            self.notes = list(dict.fromkeys([*self.notes, *self._notes_on(drawings, "predicted")]))
        else:
            self._predicted = self.table.predicted_masks(source)
        if options.classes is not None and (absent := _absent(filter(None, self._predicted), self.classes)):
            need = "names" if drawings else "values"
            self.notes = [
                *self.notes,
                f"No predicted mask has a pixel of {some(absent)}; they need the true masks' {need}.",
            ]
        hashes = {case.id: sha256_of(mask) for case, mask in zip(self.cases, self._predicted, strict=True) if mask}
        self.settings = {**self.settings, "predictions": json_sha256(hashes)}
        self.warnings: Counter[str] = Counter()

    def result_of(self, case: Case) -> Rows:
        row = self.table.rows[place := self._places[case.id]]
        warnings: list[str] = []
        if isinstance(row.mask, Drawing):
            truth = self._drawn_truth(place, row.mask, warnings)
        else:
            truth = read_mask_file(row.mask)
            check_truth(truth, row.mask, self.classes)
        with keeping_truth(truth, self.classes, None):
            spacing = spacing_of(truth, row.spacing, row.image, warnings)
        with keeping_truth(truth, self.classes, spacing):
            scored = score(truth, self._prediction(place, truth), self.classes, spacing, self.tolerance)
        self.warnings.update(warnings + scored.warnings)
        files = {"mask_files": [row.mask, self._predicted[place]]} if truth.grid else {}
        return {"stored_overlaps": [each | files for each in scored.rows]}

    def _prediction(self, place: int, truth: Mask) -> Mask:
        source, row = self._predicted[place], self.table.rows[place]
        if source is None:
            raise CaseFailedError(f"no mask in {self._source} is named after this image.")
        if isinstance(source, str):
            return read_mask_file(source)
        own = source.size or (None if truth.layers or truth.grid else self.table.sizes[place] or image_size(row.image))
        height, width = own or truth.labels.shape[-2:]
        return source.mask((height, width), self.classes)


def _absent(masks: Iterable[MaskSource], classes: Sequence[MaskClass]) -> list[str]:
    """Classes that no mask holds: a wrong value would otherwise score as perfect agreement on nothing."""
    unseen, by_value = list(classes), False
    for mask in masks:
        if isinstance(mask, Drawing):
            unseen = [wanted for wanted in unseen if not mask.shapes_of(wanted)]
        else:
            by_value = True
            try:
                labels = read_mask_file(mask).labels
            except CaseFailedError:
                continue
            unseen = [wanted for wanted in unseen if not region(labels, wanted.truth_values).any()]
        if not unseen:
            break
    return [quoted(c.name) + f" (value {'+'.join(map(str, c.truth_values))})" * by_value for c in unseen]


def _home(name: str | None, rows: Sequence[MaskRow]) -> str | None:
    if name is None:
        return None
    sites = {form_key(row.site).casefold(): row.site for row in rows if row.site}
    if form_key(name).casefold() not in sites:
        known = f"its sites are {some(list(sites.values()))}" if sites else "it needs a column called 'site'"
        raise InputError(f"--home {name} is not a site of the table; {known}.")
    return sites[form_key(name).casefold()]
