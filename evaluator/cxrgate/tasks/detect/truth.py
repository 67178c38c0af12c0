"""The reference standard: each image, who it is of, and its lesions."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cxrgate.errors import InputError
from cxrgate.phrasing import counted, some
from cxrgate.sources.reading import UnreadableError, are_local, read_image
from cxrgate.stats.resampling import Floats
from cxrgate.tables import layouts
from cxrgate.tables.attributes import read_attributes, read_group_ids
from cxrgate.tables.ids import check_ids
from cxrgate.tables.labels import check_site
from cxrgate.tables.table import Table
from cxrgate.task.benchmark import Case
from cxrgate.task.site_ids import at_site, case_ids
from cxrgate.tasks.detect.files.entries import Entries, outline_of
from cxrgate.tasks.detect.files.reading import check_shapes, read_entries
from cxrgate.tasks.detect.frames import frame_columns, read_frames
from cxrgate.tasks.detect.locating import locate_images
from cxrgate.tasks.detect.options import DetectOptions
from cxrgate.tasks.detect.readers import SAME_LESION_IOU, merged
from cxrgate.tasks.detect.shapes import Frame, Lesions, Outline
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import read_mask
from cxrgate_common.imaging.outlines import siim_mask

log = logging.getLogger(__name__)

_NIH_IMAGE = re.compile(r"([0-9]{8})_[0-9]{3}(\.\w+)?$")


@dataclass(frozen=True, slots=True, kw_only=True)
class DetectCase(Case):
    row: int
    """Among the truth's images."""
    frame: Frame
    lesions: Lesions
    why_missing: str = ""
    """Blank unless its image could not be found."""


@dataclass(frozen=True)
class Truth:
    entries: Entries
    cases: list[DetectCase]
    """Their lesions' classes are places in `entries.class_names`."""
    are_points: bool
    settings: dict[str, str]
    notes: list[str]


def read_truth(options: DetectOptions, *, calls_model: bool, needs_spacing: bool) -> Truth:
    entries = read_entries(options.truth, patient_column=options.patient_column, key=options.key)
    images = entries.images
    if not len(images):
        raise InputError(f"{entries.path} lists no image. Add a row for each lesion, and each lesion-free image.")
    sites = _sites(images)
    check_ids(images, entries.id_column, sites)
    ids = case_ids(sites, images.text(entries.id_column))
    located, notes = locate_images(entries, ids, options, required=calls_model)
    files = [None if each.why_missing else each.location or None for each in located]
    # A run learns each size from the gateway, which spares it fetching every remote image twice.
    look = not calls_model or needs_spacing or entries.run_lengths or are_local(filter(None, files[:100]))
    frames = read_frames(images, files if look else [], options)
    notes += _size_notes(entries, frames)
    entries = _with_masks_decoded(entries, frames)
    drawn = entries.classes >= 0
    check_shapes(entries, drawn, frames[:, :2], are_marks=False)
    if are_points := bool(entries.is_point[drawn].any()):
        entries.refuse(
            drawn & ~entries.is_point, "{box} is among points. Give every lesion a box, or every one a point"
        )
    if entries.readers is not None:
        who = {"any": "any", "majority": "most", "all": "all"}[options.readers]
        notes.append(
            f"Readers' boxes that overlap by an IoU of {SAME_LESION_IOU} or more are one lesion, at their mean. "
            f"It counts if {who} of the image's readers drew it (--readers)."
        )
    patients, attributes = _about(entries, sites, options)
    # Never a mixture: the file's ids and the headers' would name one patient in two ways.
    patients = patients if any(patients) else [each.patient for each in located]
    about = zip(ids, sites, patients, attributes, located, _lesions(entries, options), strict=True)
    cases = [
        DetectCase(
            id=case_id,
            patient=patient or None,
            site=site or None,
            attributes={**image.attributes, **own},
            images=(image.location,) if image.location else (),
            why_missing=image.why_missing,
            row=row,
            frame=Frame(*frames[row].tolist()),
            lesions=lesions,
        )
        for row, (case_id, site, patient, own, image, lesions) in enumerate(about)
    ]
    notes += _repeat_notes(cases)
    log.info(
        "%s: %s layout, %s in %s. Classes: %s.",
        *(entries.path, entries.layout, counted(sum(len(case.lesions) for case in cases), "lesion")),
        *(counted(len(cases), "image"), some([name or entries.only_class for name in entries.class_names], 40)),
    )
    return Truth(entries, cases, are_points, {"readers": options.readers} if entries.readers else {}, notes)


def _sites(images: Table) -> list[str]:
    if (column := images.find("site")) is None:
        return [""] * len(images)
    sites = images.text(column)
    names = list(dict.fromkeys(sites))
    for place, name in enumerate(names):
        check_site(images, sites.index(name), column, name, names[:place])
    return sites


def _size_notes(entries: Entries, frames: Floats) -> list[str]:
    """Run lengths mean nothing without a size, so those that have none get the published one."""
    if (side := entries.published_side) is None:
        return []
    notes, unknown = [], np.isnan(frames[:, :2]).any(axis=1)
    if other := int((~unknown & (frames[:, :2] != side).any(axis=1)).sum()):
        notes.append(
            f"{entries.layout}'s own lesions are drawn on images of {side} by {side} pixels, but "
            f"{counted(other, 'image here has', 'images here have')} another size. The lesions were not rescaled."
        )
    if entries.run_lengths and unknown.any():
        frames[unknown, :2] = side
        log.info("%s: images of unknown size are taken as %d by %d pixels (--image-size).", entries.path, side, side)
    return notes


def _repeat_notes(cases: Sequence[DetectCase]) -> list[str]:
    """A join with another table leaves such rows."""
    repeated = [
        case.id
        for case in cases
        if len(set(zip(case.lesions.classes.tolist(), map(tuple, case.lesions.boxes.tolist()), strict=True)))
        < len(case.lesions)
    ]
    if not repeated:
        return []
    return [
        f"The truth gives the very same lesion twice in {counted(len(repeated), 'image')}. Each row needs a mark of "
        "its own, so repeated rows lower the sensitivity; remove them, or name their readers."
    ]


def _with_masks_decoded(entries: Entries, frames: Floats) -> Entries:
    """A row of run lengths is one lesion, and so is each connected region of a mask file, which gives a size too."""
    if not (entries.run_lengths or entries.mask_files):
        return entries
    shapes: list[tuple[int, tuple[list[int], Outline] | None]] = []
    for entry, row in enumerate(entries.image.tolist()):
        try:
            if entry in entries.run_lengths:
                found = [outline_of(siim_mask(entries.run_lengths[entry], int(frames[row, 1]), int(frames[row, 0])))]
            else:
                found = list(_regions(entries.mask_files[entry], frames[row])) if entry in entries.mask_files else []
        except (ImageError, UnreadableError) as error:
            raise entries.error(entry, str(error)) from error
        shapes += [(entry, shape) for shape in found or [None]]
    origins = [entry for entry, _ in shapes]
    return replace(
        entries,
        image=entries.image[origins],
        classes=np.where([bool(shape) for _, shape in shapes], entries.classes[origins], -1),
        boxes=np.array([shape[0] if shape else [np.nan] * 4 for _, shape in shapes], np.float64),
        is_point=entries.is_point[origins],
        place=lambda entry: entries.place(origins[entry]),
        readers=entries.readers and [entries.readers[entry] for entry in origins],
        outlines={entry: shape[1] for entry, (_, shape) in enumerate(shapes) if shape},
    )


def _regions(location: str, frame: Floats) -> Iterator[tuple[list[int], Outline] | None]:
    from scipy import ndimage

    mask = read_mask(read_image(location)) != 0
    if (np.abs(frame[:2] - mask.shape[::-1]) > 0).any():
        raise ImageError(
            f"the mask is {mask.shape[1]} by {mask.shape[0]} pixels, and its image {frame[0]:g} by {frame[1]:g}. "
            "Give it the image's size."
        )
    if mask[[0, 0, -1, -1], [0, -1, 0, -1]].all():
        raise ImageError("the mask fills all four corners. Draw lesions on a background of 0.")
    frame[:2] = mask.shape[::-1]
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        yield outline_of(labels[rows, columns] == number, columns.start, rows.start)


def _about(entries: Entries, sites: Sequence[str], options: DetectOptions) -> tuple[list[str], list[dict[str, str]]]:
    """Each image's patient and attributes."""
    images = entries.images.select([name for name in entries.images.columns if name != entries.id_column])
    if options.patient_column and not images.find(options.patient_column):
        raise layouts.no_patient_column(entries.path, options.patient_column, images.columns)
    column = layouts.find_patient_column(images, options.patient_column)
    patients = read_group_ids(images, column, "patient")
    if column is None and entries.layout == "NIH":
        named = map(_NIH_IMAGE.search, entries.images.text(entries.id_column))
        patients = [str(int(found[1])) if found else "" for found in named]
    sites_of = Counter(patient for _, patient in set(zip(sites, patients, strict=True)))
    patients = [
        at_site(*pair) if pair[1] and sites_of[pair[1]] > 1 else pair[1] for pair in zip(sites, patients, strict=True)
    ]
    others = [name for name in images.columns if name not in (column, images.find("site"), *frame_columns(images))]
    cells = {name: values.to_pylist() for name, values in read_attributes(images, others, layouts.PLAIN).items()}
    return patients, [{name: own[row] for name, own in cells.items() if own[row]} for row in range(len(images))]


def _lesions(entries: Entries, options: DetectOptions) -> Iterator[Lesions]:
    """For each image, in an order that does not depend on the file's."""
    readers = entries.readers or [""] * len(entries.image)
    if entries.readers:
        entries.refuse(np.array([not name for name in readers]), "it has no reader. Name who read the image")
    by_image = defaultdict(list)
    for entry, row in enumerate(entries.image.tolist()):
        by_image[row].append(entry)

    def order(entry: int) -> tuple[object, ...]:
        outline = entries.outlines.get(entry)
        return entries.classes[entry], *entries.boxes[entry], readers[entry], outline.sha256 if outline else ""

    for row in range(len(entries.images)):
        drawn = sorted((entry for entry in by_image[row] if entries.classes[entry] >= 0), key=order)
        who, panel = [readers[entry] for entry in drawn], {readers[entry] for entry in by_image[row]}
        for entry in by_image[row] if not entries.mask_files else ():
            if entries.classes[entry] < 0 and readers[entry] in who:
                other = entries.place(drawn[who.index(readers[entry])])
                raise entries.error(entry, f"it says that the image has no lesion, but {other} gives one. Keep one")
        lesions = Lesions(
            entries.classes[drawn].astype(np.intp),
            entries.boxes[drawn],
            np.ones(len(drawn), np.intp),
            [entries.outlines.get(entry) for entry in drawn],
        )
        if len(panel) > 1 and drawn and entries.is_point[drawn[0]]:
            raise entries.error(drawn[0], "several readers' points cannot be merged. Give one point for each lesion")
        yield merged(lesions, who, len(panel), options.readers) if len(panel) > 1 and drawn else lesions
