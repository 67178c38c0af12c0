"""Scores a model's masks, from an endpoint or from a folder, against the true ones."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cxrgate.errors import InputError
from cxrgate.files import file_sha256, json_sha256
from cxrgate.options import RunOptions
from cxrgate.runs.legacy import is_legacy
from cxrgate.runs.running import RunResult, import_results, reading_to_import
from cxrgate.store import Rows
from cxrgate.tables.table import quoted, some
from cxrgate.task.benchmark import Benchmark, Case, CaseFailedError
from cxrgate.task.session import Session, call_columns
from cxrgate.task.site_ids import at_site, case_ids
from cxrgate.tasks.segment.classes import FOREGROUND, MaskClass, match_model, parse_classes, region
from cxrgate.tasks.segment.measures import Labels
from cxrgate.tasks.segment.scoring import decode, keeping_truth, score
from cxrgate.tasks.segment.table import MaskTable, Row
from cxrgate_common.imaging import off_loop
from cxrgate_common.v1 import gateway_pb2 as pb

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Scoring:
    classes: str | None = None
    """As in "right lung=1,left lung=2". None makes every non-zero pixel one foreground."""
    home: str | None = None
    catastrophic_below: float = 0.5
    patient_column: str | None = None


class Segment(Benchmark[Case]):
    task = "segment"
    needs = pb.CAPABILITY_SEGMENT

    def __init__(self, path: Path, scoring: Scoring, *, needs_images: bool = True, legacy: bool = False) -> None:
        if not 0 < scoring.catastrophic_below <= 1:
            raise InputError(f"--catastrophic-below is a Dice above 0 and up to 1, not {scoring.catastrophic_below}.")
        self.classes = parse_classes(scoring.classes)
        self.table = MaskTable(path, needs_images=needs_images, patient_column=scoring.patient_column, legacy=legacy)
        rows = self.table.rows
        if scoring.classes is not None and (absent := _absent((row.mask for row in rows), self.classes)):
            raise InputError(
                f"No readable true mask of {path} has a pixel of {some(absent)}. Check the masks and --classes."
            )
        ids = case_ids([row.site for row in rows], [row.name for row in rows])
        self.cases = [self._case(case_id, row) for case_id, row in zip(ids, rows, strict=True)]
        self.settings = {"catastrophic_below": str(scoring.catastrophic_below)}
        if scoring.classes is not None:
            self.settings["classes"] = ",".join(f"{c.name}={'+'.join(map(str, c.truth_values))}" for c in self.classes)
        # The home site is no setting: it changes no case's result, so naming another must not cost a new run.
        self.recipe = {
            "path": str(path.absolute()),
            "classes": scoring.classes,
            "home": _home(scoring.home, rows),
            "catastrophic_below": scoring.catastrophic_below,
            "patient_column": scoring.patient_column,
            "legacy": legacy,
        }

    @classmethod
    def reopen(cls, recipe: Mapping[str, Any]) -> Self:
        scoring = Scoring(**{key: value for key, value in recipe.items() if key not in ("path", "legacy")})
        return cls(Path(recipe["path"]), scoring, legacy=is_legacy(recipe))

    def fit(self, model: pb.Model) -> None:
        self.classes = match_model(self.classes, model.labels)
        if self.classes == [FOREGROUND] and len(model.labels) > 1:
            self.notes = [f"Everything that the model outlines ({some(model.labels)}) counts as one foreground."]

    def case_rows(self, case: Case) -> Rows:
        return {"stored_overlaps": [{"class": wanted.name} for wanted in self.classes]}

    async def play(self, case: Case, session: Session) -> Rows:
        (image,), (mask,) = case.images, case.truth_files
        truth = await off_loop(decode, await session.read(mask), mask)
        with keeping_truth(truth, self.classes):
            response = await session.segment(image)
            scored = await off_loop(lambda: score(truth, decode(response.mask_png, "the model's mask"), self.classes))
        session.warnings += scored.warnings
        call = {"step": "segment", "finish": "answered", **call_columns(response.call)}
        return {"stored_overlaps": scored.rows, "stored_responses": [call]}

    def _case(self, case_id: str, row: Row) -> Case:
        return Case(
            id=case_id,
            patient=at_site(row.site, row.patient) if row.patient else None,
            site=row.site or None,
            attributes={name: value for name, value in row.attributes.items() if value},
            images=(str(row.image),),
            truth_files=(str(row.mask),),
            truth_sha256=json_sha256([file_sha256(row.mask).hex(), [wanted.truth_values for wanted in self.classes]]),
            stratum=row.site,
        )


class ImportedMasks(Segment):
    def __init__(self, path: Path, folder: Path, scoring: Scoring, *, legacy: bool) -> None:
        super().__init__(path, scoring, needs_images=False, legacy=legacy)
        masks = self.table.predicted_masks(folder)
        self.predicted = {case.id: mask for case, mask in zip(self.cases, masks, strict=True) if mask}
        if scoring.classes is not None and (absent := _absent(self.predicted.values(), self.classes)):
            self.notes = [f"No predicted mask has a pixel of {some(absent)}; they need the true masks' values."]
        hashes = {case_id: file_sha256(mask).hex() for case_id, mask in self.predicted.items()}
        self.settings = {**self.settings, "predictions": json_sha256(hashes)}


def import_masks(
    path: Path, folder: Path, scoring: Scoring, options: RunOptions, model: str | None = None
) -> RunResult:
    name = model or folder.resolve().name
    benchmark = reading_to_import(lambda legacy: ImportedMasks(path, folder, scoring, legacy=legacy), name, options)
    warnings: Counter[str] = Counter()

    def result_of(case: Case) -> Rows:
        truth = _read(Path(case.truth_files[0]))
        with keeping_truth(truth, benchmark.classes):
            if case.id not in benchmark.predicted:
                raise CaseFailedError(f"no mask in {folder} is named after this image.")
            scored = score(truth, _read(benchmark.predicted[case.id]), benchmark.classes)
        warnings.update(scored.warnings)
        return {"stored_overlaps": scored.rows}

    result = import_results(benchmark, result_of, name, options)
    for warning, count in warnings.items():
        log.warning("in %d of %d cases %s", count, result.completed, warning)
    return result


def _read(mask: Path) -> Labels:
    return decode(mask.read_bytes(), str(mask))


def _absent(masks: Iterable[Path], classes: Sequence[MaskClass]) -> list[str]:
    """Classes that no mask holds: a wrong value would otherwise score as perfect agreement on nothing."""
    unseen = list(classes)
    for mask in masks:
        try:
            labels = _read(mask)
        except CaseFailedError:
            continue
        unseen = [wanted for wanted in unseen if not region(labels, wanted.truth_values).any()]
        if not unseen:
            break
    return [f"{quoted(c.name)} (value {'+'.join(map(str, c.truth_values))})" for c in unseen]


def _home(name: str | None, rows: Sequence[Row]) -> str | None:
    if name is None:
        return None
    sites = {row.site.casefold(): row.site for row in rows if row.site}
    if name.casefold() not in sites:
        known = f"its sites are {some(list(sites.values()))}" if sites else "it needs a column called 'site'"
        raise InputError(f"--home {name} is not a site of the table; {known}.")
    return sites[name.casefold()]
