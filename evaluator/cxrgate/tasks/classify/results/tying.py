"""Finds the rows of the label file that each result is about."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.task.cohort import Cohort
from cxrgate.tasks.classify.results.content import Result
from cxrgate_common.labels import composed, label_key

# In order of preference.
_KINDS = {"image": "image", "study": "StudyInstanceUID", "accession": "accession number", "file": "file name"}
_COLUMNS = {
    "image": ("sopinstanceuid",),
    "study": ("studyinstanceuid", "study"),
    "accession": ("accession", "accessionnumber", "accessionno"),
}
_EXTENSIONS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".dcm", ".dicom", ".json", ".sr")

_Index = dict[str, set[int]]


def tie(results: Sequence[Result], images: Cohort) -> list[frozenset[int]]:
    """For each result, its images' rows. It has none if the label file lacks them."""
    indexes = _indexes(images)
    found = [{kind: _look_up(indexes[kind], result.keys.get(kind, ()), kind) for kind in _KINDS} for result in results]
    # A result on an image that has no label must not be taken for another image of that study.
    usable = [kind for kind in _KINDS if any(each[kind] for each in found)]
    if not usable:
        first = results[0]
        given = "; ".join(f"{words} {some(ids, 2)}" for kind, words in _KINDS.items() if (ids := first.keys.get(kind)))
        raise InputError(
            f"No result matches a row of the label file, whose ids look like {images.ids[0]!r}. {first.name} has: "
            f"{given}. Give the label file a column SOPInstanceUID, StudyInstanceUID or AccessionNumber, or read it "
            "from the images with --images DIR --dicom-tag SOPInstanceUID."
        )
    return [_rows(result, own, usable, images) for result, own in zip(results, found, strict=True)]


def _rows(result: Result, found: dict[str, set[int]], usable: Sequence[str], images: Cohort) -> frozenset[int]:
    kind = next((kind for kind in usable if result.keys.get(kind)), "file")
    rows = found[kind]
    # A file's name may be a mere counter, so it contradicts nothing.
    for other in (each for each in usable if each != "file" and rows and found[each] and not rows <= found[each]):
        if not found[other] <= rows:
            raise InputError(
                f"By its {_KINDS[kind]}, {result.name} is about {_ids(rows, images)}, but by its {_KINDS[other]} about "
                f"{_ids(found[other], images)}. Correct the label file, or remove the result."
            )
    if len({(images.sites[row], images.patients[row], images.studies[row]) for row in rows}) > 1:
        raise InputError(
            f"By its {_KINDS[kind]}, {result.name} is about {_ids(rows, images)}, which are not one study of one "
            "patient at one site. Correct the label file, or import each site's results by themselves."
        )
    return frozenset(rows)


def _indexes(images: Cohort) -> dict[str, _Index]:
    """The label file's own id may be of any kind, and so may what it calls a study.

    An accession number can equal an unrelated id by chance, so a column that is named for it comes alone.
    """
    indexes: dict[str, _Index] = {kind: defaultdict(set) for kind in _KINDS}
    for kind in _KINDS:
        names = _COLUMNS.get(kind) or [name for names in _COLUMNS.values() for name in names]
        columns = [cells.to_pylist() for name, cells in images.attributes.items() if label_key(name) in names]
        if kind != "accession" or not columns:
            columns += [images.ids] if kind == "image" else [images.ids, images.studies]
        for column in columns:
            for row, name in enumerate(column):
                for ending in _endings(name, kind):
                    indexes[kind][ending].add(row)
    return indexes


def _look_up(index: _Index, ids: Iterable[str], kind: str) -> set[int]:
    """A path matches by as many of its folders as the label file has."""
    return {row for name in ids for row in next((index[end] for end in _endings(name, kind) if end in index), ())}


def _endings(name: str, kind: str) -> list[str]:
    text = composed(name).strip().casefold().replace("\\", "/")
    # An accession number such as 24/1735 is no path, and 23/1735 is another patient's.
    if kind == "accession" and text and not text.endswith(_EXTENSIONS):
        return [text]
    while text.endswith(_EXTENSIONS):
        text = text.rpartition(".")[0]
    parts = PurePosixPath(text).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _ids(rows: Iterable[int], images: Cohort) -> str:
    return some([images.ids[row] for row in sorted(rows)], 3)
