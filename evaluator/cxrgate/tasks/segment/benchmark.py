"""Scores a model's masks, from an endpoint or from a folder, against the true ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.sources.changes import image_sha256
from cxrgate.sources.locations import is_url
from cxrgate.sources.reading import UnreadableError, read_image
from cxrgate.store import Rows
from cxrgate.tables.table import quoted, some
from cxrgate.task.benchmark import Benchmark, Case, CaseFailedError, CaseSet, Import
from cxrgate.task.session import Session, call_columns
from cxrgate.task.site_ids import at_site, case_ids
from cxrgate.tasks.segment.classes import FOREGROUND, MaskClass, match_model, parse_classes, region
from cxrgate.tasks.segment.scoring import Mask, check_truth, decode, keeping_truth, score
from cxrgate.tasks.segment.table import MaskRow, MaskTable
from cxrgate.tasks.segment.task import SegmentImportOptions, SegmentOptions
from cxrgate_common.imaging import off_loop
from cxrgate_common.labels import form_key
from cxrgate_common.v1 import gateway_pb2 as pb


class SegmentCases(CaseSet[Case]):
    def __init__(self, options: SegmentOptions) -> None:
        if not 0 < options.catastrophic_below <= 1:
            raise InputError(f"--catastrophic-below is a Dice above 0 and up to 1, not {options.catastrophic_below}.")
        self.classes = parse_classes(options.classes)
        self.table = MaskTable(
            options.cases,
            needs_images=isinstance(self, Benchmark),
            patient_column=options.patient_column,
            legacy=options.legacy,
        )
        rows = self.table.rows
        if options.classes is not None and (absent := _absent((row.mask for row in rows), self.classes)):
            raise InputError(
                f"No readable true mask of {options.cases} has a pixel of {some(absent)}. "
                "Check the masks and --classes."
            )
        ids = case_ids([row.site for row in rows], [row.name for row in rows])
        self.cases = [self._case(case_id, row) for case_id, row in zip(ids, rows, strict=True)]
        self.settings = {"catastrophic_below": str(options.catastrophic_below)}
        if options.classes is not None:
            self.settings["classes"] = ",".join(f"{c.name}={'+'.join(map(str, c.truth_values))}" for c in self.classes)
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
            truth_files=(row.mask,),
            truth_sha256=json_sha256([image_sha256(row.mask).hex(), [wanted.truth_values for wanted in self.classes]]),
            stratum=row.site,
        )


class Segment(SegmentCases, Benchmark[Case]):
    needs = "segment"

    def adapt_to(self, model: pb.Model) -> None:
        self.classes = match_model(self.classes, model.labels)
        if self.classes == [FOREGROUND] and len(model.labels) > 1:
            self.notes = [f"Everything that the model outlines ({some(model.labels)}) counts as one foreground."]

    async def play(self, case: Case, session: Session) -> Rows:
        (image,), (mask,) = case.images, case.truth_files
        truth = await off_loop(decode, await session.read(mask), mask)
        check_truth(truth, mask, self.classes)
        with keeping_truth(truth.labels, self.classes):
            response = await session.segment(image)
            scored = await off_loop(lambda: score(truth, decode(response.mask_png, "the model's mask"), self.classes))
        session.warnings += scored.warnings
        call = {"step": "segment", "finish": "answered", **call_columns(response.call)}
        return {"stored_overlaps": scored.rows, "stored_responses": [call]}


class ImportedMasks(SegmentCases, Import[Case]):
    def __init__(self, options: SegmentImportOptions) -> None:
        super().__init__(options)
        self._folder = folder = options.masks
        self.model = options.model or (Path(folder) if is_url(folder) else Path(folder).resolve()).name
        masks = self.table.predicted_masks(options.masks)
        self._predicted = {case.id: mask for case, mask in zip(self.cases, masks, strict=True) if mask}
        if options.classes is not None and (absent := _absent(self._predicted.values(), self.classes)):
            self.notes = [f"No predicted mask has a pixel of {some(absent)}; they need the true masks' values."]
        hashes = {case_id: image_sha256(mask).hex() for case_id, mask in self._predicted.items()}
        self.settings = {**self.settings, "predictions": json_sha256(hashes)}
        self.warnings: Counter[str] = Counter()

    def result_of(self, case: Case) -> Rows:
        truth = _read(case.truth_files[0])
        check_truth(truth, case.truth_files[0], self.classes)
        with keeping_truth(truth.labels, self.classes):
            if case.id not in self._predicted:
                raise CaseFailedError(f"no mask in {self._folder} is named after this image.")
            scored = score(truth, _read(self._predicted[case.id]), self.classes)
        self.warnings.update(scored.warnings)
        return {"stored_overlaps": scored.rows}


def _read(mask: str) -> Mask:
    try:
        return decode(read_image(mask), mask)
    except UnreadableError as error:
        raise CaseFailedError(str(error)) from error


def _absent(masks: Iterable[str], classes: Sequence[MaskClass]) -> list[str]:
    """Classes that no mask holds: a wrong value would otherwise score as perfect agreement on nothing."""
    unseen = list(classes)
    for mask in masks:
        try:
            labels = _read(mask).labels
        except CaseFailedError:
            continue
        unseen = [wanted for wanted in unseen if not region(labels, wanted.truth_values).any()]
        if not unseen:
            break
    return [f"{quoted(c.name)} (value {'+'.join(map(str, c.truth_values))})" for c in unseen]


def _home(name: str | None, rows: Sequence[MaskRow]) -> str | None:
    if name is None:
        return None
    sites = {form_key(row.site).casefold(): row.site for row in rows if row.site}
    if form_key(name).casefold() not in sites:
        known = f"its sites are {some(list(sites.values()))}" if sites else "it needs a column called 'site'"
        raise InputError(f"--home {name} is not a site of the table; {known}.")
    return sites[form_key(name).casefold()]
