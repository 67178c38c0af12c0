"""The records of a questions file, which is JSON lines, one JSON list or a table."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.sources.paths import InputPath
from cxrgate.tables.read import read_table
from cxrgate.task.records import Record, json_records, list_cell, text_if_json
from cxrgate.tasks.questions.fields import spellings
from cxrgate_common.labels import label_key

_MAY_BE_LISTS = {label_key(key) for name in ("image", "options", "answer", "turns") for key in spellings(name)}


def records(path: InputPath) -> Iterator[Record]:
    text = text_if_json(path)
    return _table_records(path) if text is None else json_records(text, path)


def _table_records(path: InputPath) -> Iterator[Record]:
    table = read_table(path, expect=[key for name in ("image", "question", "answer") for key in spellings(name)])
    if not table.find(*spellings("question"), *spellings("turns")):
        raise InputError(f"{path} needs a column called 'question'; its columns are {some(table.columns)}.")
    for index, cells in enumerate(zip(*map(table.text, table.columns), strict=True)):
        yield f"row {table.row_number(index)}", partial(_row, dict(zip(table.columns, cells, strict=True)))


def _row(cells: dict[str, str]) -> dict[str, Any]:
    return {key: list_cell(text) if label_key(key) in _MAY_BE_LISTS else text for key, text in cells.items() if text}
