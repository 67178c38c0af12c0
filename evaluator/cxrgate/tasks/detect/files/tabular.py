"""Tables with a row for each lesion or mark: plain, NIH, RSNA, VinDr, SIIM-ACR and NoduLoCC."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cxrgate.errors import InputError
from cxrgate.options import TableSource
from cxrgate.phrasing import some
from cxrgate.stats.resampling import Floats, Mask
from cxrgate.tables.ids import ID_COLUMNS, find_id_column, require_id_column
from cxrgate.tables.images import locate_cell
from cxrgate.tables.keyed_studies import key_column, read_keys
from cxrgate.tables.layouts import PATIENT_COLUMNS
from cxrgate.tables.options import KEY_COLUMNS, StudyKey
from cxrgate.tables.read import UNNAMED_FIRST_COLUMN, read_table
from cxrgate.tables.table import Table, coded
from cxrgate.tasks.detect.files.entries import UNNAMED, Entries
from cxrgate_common.labels import label_key

_CLASS = ("class", "class_name", "Finding Label", "finding", "label", "lesion", "category", "category_name")
_CLASS_OR_CONSTANT = ("pathology", "abnormality", "class_id", "category_id", "label_id", "cls")
_SCORE = ("score", "confidence", "conf", "probability", "prob")
_LIKE_A_SCORE = re.compile("score|conf|prob|likelihood|certainty|logit")
_READER = ("rad_id", "reader", "reader_id", "radiologist", "annotator", "annotator_id", "rater")
_CORNERS = (("x_min", "y_min", "x_max", "y_max"), ("x1", "y1", "x2", "y2"))
_SIDES = (("x", "y", "w", "h"), ("x", "y", "width", "height"))
_NOTHING = ("", "nofinding", "nofindings")
_EXPECTED = (*ID_COLUMNS, *_CLASS, *_SCORE, *_CORNERS[0], *_SIDES[1], "patientId", "Target", "EncodedPixels", "mask")


class _Layout(NamedTuple):
    name: str
    box: Sequence[str] = ()
    by_sides: bool = False
    point: Sequence[str] = ()
    only_class: str = "Lesion"
    published_side: int | None = None


def read_rows(source: TableSource, patient_column: str | None, key: StudyKey | None, *, is_truth: bool) -> Entries:
    as_written = read_table(source, expect=(*_EXPECTED, *(KEY_COLUMNS[key] if key else ())))
    table = as_written.in_one_form()
    layout = _recognise(table)
    # An export calls the key `case_id`.
    if key and (is_truth or table.find(*KEY_COLUMNS[key])):
        id_column = _key_column(table, key)
        table = table.with_column(id_column, read_keys(table, id_column))
    else:
        id_column = table.require("patientId") if layout.name == "RSNA" else require_id_column(table)
    class_column, score, reader = (table.find(*names) for names in (_CLASS, _SCORE, _READER))
    drawn = None if layout.box or layout.point else table.find("EncodedPixels", "mask")
    target = table.find("Target") if layout.name == "RSNA" else None
    boxes, is_point = _geometry(table, layout)
    has_shape = ~np.isnan(boxes[:, 0]) if drawn is None else _has_mask(table, drawn, layout)
    class_column = class_column or _other_class_column(table, has_shape)
    if not (is_truth or score):
        _refuse_unread_scores(table)
    names, classes = _classes(table, class_column, has_shape, boxes)
    if target and (contrary := table.numbers(target) != has_shape).any():
        raise table.error(int(contrary.argmax()), target, "must be 1 in a row with a box, and 0 in a row without")
    own = {class_column, score, reader, drawn, target, table.find("class_id"), *layout.box, *layout.point}
    fixed = {table.find(name) for name in (*PATIENT_COLUMNS, *filter(None, [patient_column]))}
    images, image = _by_image(table, id_column, [name for name in table.columns if name not in own], fixed)
    numbered = table.select([])
    entries = Entries(
        *(table.path, layout.name, images, id_column, image, names, classes, boxes, is_point),
        scores=table.numbers(score) if score else np.full(len(table), np.nan),
        place=lambda entry: f"row {numbered.row_number(entry)}",
        only_class=layout.only_class,
        readers=table.text(reader) if reader else None,
        published_side=layout.published_side,
    )
    if drawn:
        cells = {entry: text for entry, text in enumerate(as_written.text(drawn)) if classes[entry] >= 0}
        if layout.name == "SIIM-ACR":
            entries.run_lengths = cells
        else:
            folder = table.path.absolute().parent
            entries.mask_files = {at: locate_cell(table, at, drawn, text, folder) for at, text in cells.items()}
    return entries


def _key_column(table: Table, key: StudyKey) -> str:
    """Shapes on two images of a study must not be taken for shapes on one."""
    column, named = key_column(table, key), find_id_column(table)
    if named and label_key(named) not in ("id", "caseid", label_key(UNNAMED_FIRST_COLUMN)):
        keys, names = table.text(column), table.text(named)
        first = dict(zip(reversed(keys), reversed(names), strict=True))
        for row, (study, name) in enumerate(zip(keys, names, strict=True)):
            if name != first[study]:
                problem = "is a second image of its study, and --key takes one. Leave out --key, to go by this column"
                raise table.error(row, named, problem)
    return column


def _recognise(table: Table) -> _Layout:
    def having(*choices: Sequence[str]) -> list[str]:
        return next(([*map(table.require, names)] for names in choices if all(map(table.find, names))), [])

    # NIH's header has one name, with commas in it, for four columns.
    for place, column in enumerate(table.columns[:-3]):
        if label_key(column) in ("bbox[x", "bbox[x,y,w,h]"):
            return _Layout("NIH", table.columns[place : place + 4], by_sides=True, published_side=1024)
    if corners := having(*_CORNERS):
        return _Layout("VinDr" if having(("image_id", "rad_id")) else "plain", corners, point=having(("x", "y")))
    if sides := having(*_SIDES):
        if table.find("patientId") and not table.find(*ID_COLUMNS):
            return _Layout("RSNA", sides, by_sides=True, only_class="Pneumonia", published_side=1024)
        _refuse_points_with_sizes(table, sides)
        return _Layout("plain", sides, by_sides=True)
    if point := having(("x", "y")):
        if table.find("file_name") and not table.find(*_CLASS):
            return _Layout("NoduLoCC", point=point, only_class="Nodule")
        return _Layout("plain", point=point)
    if table.find("EncodedPixels"):
        return _Layout("SIIM-ACR", only_class="Pneumothorax", published_side=1024)
    if table.find("mask"):
        return _Layout("plain")
    raise InputError(
        f"{table.path} has no boxes, points or masks. It needs the columns x_min, y_min, x_max and y_max; or x and y; "
        f"or mask; and it has {some(table.columns, 12)}."
    )


def _refuse_points_with_sizes(table: Table, columns: Sequence[str]) -> None:
    x, y, width, height = map(table.numbers, columns)
    drawn = ~np.isnan(x)
    if drawn.any() and ((x <= width) & (y <= height) & (np.minimum(width, height) >= 224))[drawn].all():
        raise InputError(
            f"In {table.path}, {columns[2]} and {columns[3]} may be the image's and not a box's. Call them "
            "image_width and image_height, or give boxes as x_min, y_min, x_max and y_max."
        )


def _other_class_column(table: Table, has_shape: Mask) -> str | None:
    """With one value it tells no classes apart, and need not be spelled as the other file has it."""
    column = table.find(*_CLASS_OR_CONSTANT)
    return column if column and len(np.unique(table.coded(column)[1][has_shape])) > 1 else None


def _refuse_unread_scores(table: Table) -> None:
    """Marks with no score reach every threshold."""
    if like := [column for column in table.columns if _LIKE_A_SCORE.search(label_key(column))]:
        raise InputError(
            f"{table.path} has no column called score, but has {some(like)}. Call the marks' scores 'score', "
            "or remove what is none."
        )


def _geometry(table: Table, layout: _Layout) -> tuple[Floats, Mask]:
    boxes, is_point = np.full((len(table), 4), np.nan), np.zeros(len(table), np.bool_)
    if layout.box:
        _fill(table, layout.box, boxes)
        if layout.by_sides:
            boxes[:, 2:] += boxes[:, :2]
    if layout.point:
        points = _fill(table, layout.point, np.empty((len(table), 2)))
        is_point = np.isnan(boxes[:, 0]) & ~np.isnan(points[:, 0])
        boxes[is_point] = np.tile(points[is_point], 2)
    return boxes, is_point


def _fill(table: Table, columns: Sequence[str], numbers: Floats) -> Floats:
    for place, column in enumerate(columns):
        numbers[:, place] = table.numbers(column)
    blank = np.isnan(numbers)
    if (partial := blank.any(axis=1) & ~blank.all(axis=1)).any():
        row = int(partial.argmax())
        raise table.error(row, columns[blank[row].argmax()], "leaves the shape incomplete. Fill it in")
    if ((numbers >= 1) & (numbers < 10)).any():
        _refuse_thousands(table, columns)
    return numbers


def _refuse_thousands(table: Table, columns: Sequence[str]) -> None:
    """1,610 is 1.61 only if another coordinate shows that sign to be the decimal one."""
    cells = pa.chunked_array([chunk for column in columns for chunk in table.arrow(column).chunks], pa.string())
    for sign in ",.":
        grouped = pc.match_substring_regex(cells, rf"^[1-9][{sign}][0-9]{{3}}$")
        if 0 < pc.sum(grouped).as_py() == pc.sum(pc.match_substring(cells, sign)).as_py():
            place, row = divmod(pc.index(grouped, True).as_py(), len(table))
            raise table.error(row, columns[place], "may be in thousands. Write coordinates as 1610 or 1.61")


def _has_mask(table: Table, column: str, layout: _Layout) -> Mask:
    # In SIIM-ACR's file a blank is no statement, and is refused when it is decoded.
    empty = ("-1", "-1.0") if layout.name == "SIIM-ACR" else ("",)
    return np.array([text not in empty for text in table.text(column)], np.bool_)


def _classes(table: Table, column: str | None, has_shape: Mask, boxes: Floats) -> tuple[list[str], NDArray[np.int32]]:
    if column is None:
        return [UNNAMED], has_shape.astype(np.int32) - 1
    texts, places = table.coded(column)
    spelling = {label_key(text): text for text in sorted(texts, reverse=True) if label_key(text) not in _NOTHING}
    position = {key: place for place, key in enumerate(sorted(spelling))}
    classes = np.array([position.get(label_key(text), -1) for text in texts], np.int32)[places]
    if (shapeless := (classes >= 0) & ~has_shape).any():
        problem = "has no box, point or mask. Give it one, or leave the class blank for an image with nothing in it"
        raise table.error(int(shapeless.argmax()), column, problem)
    # Kaggle's VinDr files give No finding the box (0, 0) to (1, 1).
    if (classless := (classes < 0) & has_shape & ~(boxes == (0, 0, 1, 1)).all(axis=1)).any():
        raise table.error(
            int(classless.argmax()), column, "stands for no lesion, but the row has a shape. Name its class"
        )
    return [spelling[key] for key in position], classes


def _by_image(
    table: Table, id_column: str, columns: Sequence[str], fixed: set[str | None]
) -> tuple[Table, NDArray[np.int32]]:
    """A row an image, with the columns that are the same in all of an image's rows, as those in `fixed` must be."""
    keys = table.arrow(id_column)
    if site := table.find("site"):
        keys = pc.binary_join_element_wise(table.arrow(site), keys, pa.scalar("\n"))
    image = coded(keys)[1]
    first = np.unique(image, return_index=True)[1]
    steady = []
    for column in columns:
        places = table.coded(column)[1]
        if not (differs := places != places[first][image]).any():
            steady.append(column)
        elif column in fixed:
            row = int(differs.argmax())
            earlier = table.row_number(int(first[image[row]]))
            raise table.error(row, column, f"differs from row {earlier}, of the same image. Give an image one patient")
    return table.select(steady, first), image
