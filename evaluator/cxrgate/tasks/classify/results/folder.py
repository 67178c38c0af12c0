"""A folder of results, as a table with a row for each image or study."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.phrasing import counted, some
from cxrgate.runs.export import DECLINED, other_images_column
from cxrgate.sources.locations import join
from cxrgate.sources.paths import InputPath
from cxrgate.sources.reading import for_each, image_version, list_folder, read_file
from cxrgate.sources.registry import source_of
from cxrgate.tables.memory import MemoryTable
from cxrgate.tables.predictions import Predictions
from cxrgate.task.json_input import MAX_BYTES
from cxrgate.tasks.classify.dataset import Dataset
from cxrgate.tasks.classify.options import ClassifyImportOptions
from cxrgate.tasks.classify.results.codes import CodeTable
from cxrgate.tasks.classify.results.content import Result
from cxrgate.tasks.classify.results.json_results import items_of, read_json, unbatched
from cxrgate.tasks.classify.results.scoring import class_scores, scale_notes
from cxrgate.tasks.classify.results.tying import tie
from cxrgate_common.text import decode_text

_DICOM_JSON_KEY = "00080016"
_FETCHED_AT_ONCE = 8


class ResultFolder:
    def __init__(self, folder: InputPath, options: ClassifyImportOptions) -> None:
        """`folder` may also be one file, such as a JSON list of results."""
        if options.codes is None:
            raise InputError(
                f"{folder} is a folder. To read a product's DICOM Structured Reports or JSON files from it, add "
                "--codes FILE, a table with the columns `code` and `class`."
            )
        if options.logits:
            raise InputError("--logits is for a table of predictions, not for a folder of results.")
        if not folder.exists():
            raise InputError(f"{folder} does not exist. Check the path.")
        self._folder, self._codes = str(folder if folder.is_dir() else folder.parent), CodeTable(options.codes)
        self.name = folder.absolute().name
        names = list_folder(self._folder) if folder.is_dir() else [folder.name]
        by_file = [self._read(name, data) for name, data in self._contents(names)]
        self._results = results = [result for own in by_file for result in own]
        if not results:
            raise InputError(f"{folder} holds no DICOM Structured Report and no .json file. Check the path.")
        answered = [result for result in results if not result.declined]
        if options.unmentioned == "absent":
            # What only a result with no finding says may be why it has none, and it would pass for a negative.
            usual = {item for result in answered if result.mentions for item in result.passed_over}
            for result in (result for result in answered if not result.mentions):
                result.unknown |= {name for name, _ in result.passed_over - usual}
        self._refuse_unknown_codes()
        mentioned = {mention.class_name for result in answered for mention in result.mentions}
        # A class that is never mentioned may have a misspelt code, and must not count as absent throughout.
        self.classes = [name for name in self._codes.classes if name in mentioned or not answered]
        if not self.classes:
            raise InputError(f"No result in {folder} has a finding with a code of {self._codes.path}. Check its codes.")
        self._scores = np.column_stack([class_scores(results, name, options) for name in self.classes])
        self.notes = scale_notes(answered, options)
        if skipped := sum(not own for own in by_file):
            self.notes.append(f"{counted(skipped, 'file')} of the folder held no report or JSON, and went unread.")
        if never := [name for name in self._codes.classes if name not in self.classes]:
            self.notes.append(f"No result mentions {some(never, 40)}; check the table of codes.")
        if options.unmentioned == "absent":
            silent = counted(sum(not result.mentions for result in answered), "result mentions", "results mention")
            self.notes.append(f"A finding that a result does not mention counts as absent; {silent} none at all.")

    @classmethod
    def asked_for(cls, options: ClassifyImportOptions) -> Self | None:
        """None where the predictions are a table."""
        path = options.predictions
        if not isinstance(path, MemoryTable) and (options.codes is not None or path.is_dir()):
            return cls(path, options)
        if options.codes is not None or options.unmentioned:
            raise InputError("--codes and --unmentioned are for a folder of result files. Leave them out for a table.")
        return None

    def as_predictions(self, dataset: Dataset, needed: NDArray[np.bool_]) -> tuple[Predictions, dict[int, int]]:
        """A table, and from each image's row to its row there. `needed` marks the images of --views."""
        groups: dict[object, list[int]] = defaultdict(list)
        tied = [frozenset(row for row in rows if needed[row]) or rows for rows in tie(self._results, dataset.images)]
        for place, rows in enumerate(tied):
            groups[rows or place].append(place)
        row_of: dict[int, int] = {}
        firsts = [places[0] for places in groups.values()]
        for row, places in enumerate(groups.values()):
            self._check_one_opinion(places, len(tied[places[0]]), by_study=dataset.by_study)
            for image in tied[places[0]]:
                if row_of.setdefault(image, row) != row:
                    raise self._two_results(firsts[row_of[image]], places[0])
        return Predictions(MemoryTable(self._table(list(groups.values())), self._folder)), row_of

    def _table(self, groups: Sequence[Sequence[int]]) -> pa.Table:
        """Each group of results is about one study, whose score is that of its highest image."""
        reasons = [next(filter(None, (self._results[at].declined for at in places)), None) for places in groups]
        columns: dict[str, object] = {
            "image": [f"{self._results[places[0]].name} #{row}" for row, places in enumerate(groups, 1)],
            DECLINED: pa.array(reasons, pa.string()),
        }
        for name, scores in zip(self.classes, self._scores.T, strict=True):
            columns[name] = [scores[places].max() for places in groups]
            others = [np.fmax.reduce(scores[places]) for places in groups]
            columns[other_images_column(name)] = np.where(list(map(bool, reasons)), others, np.nan)
        return pa.table(columns)

    def _check_one_opinion(self, places: Sequence[int], images: int, *, by_study: bool) -> None:
        first = self._results[places[0]]
        if images > 1 and not by_study:
            raise InputError(
                f"{first.name} is about a study with {images} images. Add --by-study, or name the views that the "
                "product reads with --views."
            )
        if len({(self._scores[at].tobytes(), self._results[at].declined) for at in places}) == 1:
            return
        named = [result for at in places if (result := self._results[at]).keys.get("study")]
        for result in named:
            if set(result.keys["study"]).isdisjoint(named[0].keys["study"]):
                raise InputError(
                    f"{named[0].name} and {result.name} are about different studies, but match one row of the label "
                    "file, as when an accession number is used twice. Use --key StudyInstanceUID, or remove one."
                )
        owners: dict[str, int] = {}
        for place in places:
            if not by_study or not (uids := self._results[place].keys.get("image")):
                raise self._two_results(places[0], max(place, places[1]))
            for uid in uids:
                other = owners.setdefault(uid, place)
                if self._scores[other].tobytes() != self._scores[place].tobytes():
                    raise self._two_results(other, place)

    def _two_results(self, first: int, second: int) -> InputError:
        return InputError(
            f"{self._results[first].name} and {self._results[second].name} are different results for the same image "
            "or study. Keep the one that the product would show. If each is about one image of a study, and names "
            "it, add --by-study."
        )

    def _refuse_unknown_codes(self) -> None:
        where = {code: result.name for result in reversed(self._results) for code in result.unknown}
        if where:
            codes = sorted(where)
            raise InputError(
                f"The results have codes that {self._codes.path} does not explain: {some(list(map(str, codes)), 40)}. "
                f"The first is in {where[codes[0]]}. Add a row for each, with its class, or with a word in the column "
                "`means`: ignored, findings, probability, confidence, presence, present, absent or declined."
            )

    def _contents(self, names: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
        """A remote store is asked for a few files side by side."""
        for start in range(0, len(names), _FETCHED_AT_ONCE):
            batch = names[start : start + _FETCHED_AT_ONCE]
            yield from zip(batch, for_each(self._fetch, batch, local=source_of(self._folder).local), strict=True)

    def _fetch(self, name: str) -> bytes | None:
        location = join(self._folder, name)
        if image_version(location).size <= MAX_BYTES:
            return read_file(location)
        if name.lower().endswith(".json"):
            raise InputError(f"{location} is larger than the limit of {MAX_BYTES >> 20} MiB. Split it.")
        return None  # an archive or a scan, as no report is so large

    def _read(self, name: str, data: bytes | None) -> list[Result]:
        if data is None:
            return []
        location = join(self._folder, name)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # pydicom's, about values that break a rule of their type
                results = list(self._results_in(name, data))
        except InputError:
            raise
        # pydicom and highdicom raise many kinds of error for a damaged file, some of which print its content.
        except Exception as error:
            cause = str(error).partition("\n")[0][:200].rstrip(".:")
            raise InputError(f"{location} cannot be read as a result: {cause}. Repair or remove it.") from error
        for result in results:
            result.keys = {kind: list(dict.fromkeys(filter(None, ids))) for kind, ids in result.keys.items()}
            result.keys["file"] = [name] if len(results) == 1 else []
            if len(numbers := result.keys.get("accession", ())) > 1:
                raise InputError(
                    f"{result.name} has several accession numbers ({some(numbers, 3)}), so its findings may be any's. "
                    "Give each study a result of its own, or mark the key of another study's part as `ignored`."
                )
        return results

    def _results_in(self, name: str, data: bytes) -> Iterator[Result]:
        if name.lower().endswith(".json"):
            objects = [part for each in read_json(decode_text(data, name)) for part in unbatched(each, self._codes)]
            for number, fields in enumerate(objects, 1):
                called = name if len(objects) == 1 else f"{name}, item {number}"
                if _DICOM_JSON_KEY in fields:
                    yield from self._report(called, fields)
                else:
                    yield Result(called, {}, items_of(fields, self._codes), self._codes)
        elif data[128:132] == b"DICM" or name.lower().endswith((".dcm", ".dicom", ".sr")):
            yield from self._report(name, data)

    def _report(self, name: str, content: bytes | dict[str, object]) -> Iterator[Result]:
        from cxrgate.tasks.classify.results import structured_reports  # highdicom takes a second to import

        if structured_reports.is_report(dataset := structured_reports.read_dicom(content)):
            yield Result(name, *structured_reports.read_report(dataset), self._codes)
