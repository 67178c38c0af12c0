"""A file of the scores that the user's own readers gave to a model's replies."""

import math
from collections.abc import Mapping, Sequence

from cxrgate.errors import InputError
from cxrgate.options.judges import JudgeOptions
from cxrgate.phrasing import some
from cxrgate.store import Row
from cxrgate.tables.read import read_table
from cxrgate_common.labels import form_key

_ID_COLUMNS = ("case_id", "id", "study_id")


def read_reader_scores(
    options: JudgeOptions, case_ids: Sequence[str], scales: Mapping[str, tuple[float, float]]
) -> list[Row] | None:
    """`scales` has the lowest and highest score of each. A blank is no score."""
    if options.reader_scores is None:
        return None
    table = read_table(options.reader_scores, expect=(*_ID_COLUMNS, "reader", *scales))
    id_column, reader_column = table.find(*_ID_COLUMNS) or table.require("id"), table.find("reader")
    columns = {scale: column for scale in scales if (column := table.find(scale))}
    if not columns:
        raise InputError(f"{table.path} needs a column of scores, called one of: {some(list(scales))}.")
    known = {form_key(case_id): case_id for case_id in case_ids}
    readers = table.text(reader_column) if reader_column else ["reader"] * len(table)
    keys: dict[tuple[str, str], int] = {}
    for index, (name, reader) in enumerate(zip(table.text(id_column), readers, strict=True)):
        if form_key(name) not in known:
            raise table.error(index, id_column, f"is no case of this run, whose ids look like {case_ids[0]}")
        if reader_column and not reader:
            raise table.error(index, reader_column, "names no reader. Fill it in")
        if keys.setdefault((known[form_key(name)], reader), index) != index:
            raise table.error(index, id_column, "has two rows of one reader. Keep one, or add a column called 'reader'")
    rows = []
    for scale, column in columns.items():
        (low, high), scores = scales[scale], table.numbers(column).tolist()
        for (case_id, reader), index in keys.items():
            if low <= scores[index] <= high:
                rows.append({"case_id": case_id, "reader": reader, "scale": scale, "score": scores[index]})
            elif not math.isnan(scores[index]):
                span = f"from {low:g} to {high:g}" if math.isfinite(high) else f"{low:g} or more"
                raise table.error(index, column, f"is not {span}. Use the judge's scale")
    if not rows:
        raise InputError(f"{table.path} holds no score. Add a row for each reply that a reader scored.")
    return rows


def refuse_without_judge(options: JudgeOptions) -> None:
    if options.reader_scores is not None and not options.judge:
        raise InputError("--reader-scores are set beside a judge's scores; add --judge NAME.")
