"""Reads a file of reports as a table, whether it is one, JSON lines, a JSON list, or an object keyed by study."""

import contextlib
import json
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from cxrgate.errors import InputError
from cxrgate.files import note_read
from cxrgate.options import TableSource
from cxrgate.sources.paths import InputPath
from cxrgate.tables.memory import MemoryTable
from cxrgate.tables.read import read_table
from cxrgate.tables.table import Table
from cxrgate.task.records import LineError, decoded, json_records, text_if_json

ID_COLUMNS = ("id", "case_id", "study_id", "study", "uid", "accession", "AccessionNumber", "StudyInstanceUID")
DRAFT_COLUMNS = (
    *("model_prediction", "generated", "generated_report", "generated_text", "prediction", "predicted_report"),
    *("candidate", "hypothesis", "draft", "model_output", "model_report"),
)
"""Beside one of these, as in ReXrank's results, `report` and its sections are the reference."""
LONGEST_REPORT = 20_000
"""In characters. ROUGE-L's work grows with the product of two lengths."""
_MOST_KEYS = 1000


def read_reports(source: TableSource, expect: Collection[str]) -> Table:
    if isinstance(source, MemoryTable) or (text := text_if_json(source)) is None:
        table = read_table(source, expect=(*ID_COLUMNS, *expect))
    else:
        note_read(source)
        table = _as_table(source, _records(text, source))
    if not len(table):
        raise InputError(f"{table.path} holds no study. Add a row for each.")
    return table


def report_texts(table: Table, column: str) -> list[str]:
    """With one kind of line ending, so that it does not matter where the file was saved."""
    texts = [text.replace("\r\n", "\n").replace("\r", "\n") for text in table.text(column)]
    for index, text in enumerate(texts):
        if len(text) > LONGEST_REPORT:
            raise table.error(index, column, f"is over the limit of {LONGEST_REPORT:,} characters. Check the row")
    return texts


def _records(text: str, path: InputPath) -> list[dict[str, Any]]:
    if text.lstrip().startswith("{"):
        try:
            whole = decoded(text)
        except LineError as error:
            # In JSON lines the first line is an object by itself.
            with contextlib.suppress(LineError):
                return _listed(text, path) if decoded(text.lstrip().splitlines()[0]) else []
            raise InputError(f"{path}: {error}.") from error
        if all(isinstance(each, dict) for each in whole.values()):
            return [each | {"id": study} for study, each in whole.items()]
        if "id" not in whole and all(isinstance(each, str) for each in whole.values()):
            return [{"id": study, "report": report} for study, report in whole.items()]
        return [whole]
    return _listed(text, path)


def _listed(text: str, path: InputPath) -> list[dict[str, Any]]:
    records = []
    for place, value in json_records(text, path):
        try:
            records.append(value())
        except LineError as error:
            raise InputError(f"{path}, {place}: {error}.") from error
        if not isinstance(records[-1], dict):
            raise InputError(f'{path}, {place} is not a JSON object. Write {{"id": …, "report": …}}.')
    return records


def _as_table(path: InputPath, records: list[dict[str, Any]]) -> Table:
    names = list(dict.fromkeys(name for record in records for name in record))
    if len(names) > _MOST_KEYS:
        raise InputError(
            f"{path} has over {_MOST_KEYS:,} different keys. Give each study one object, with the same keys."
        )
    cells = {name: pa.chunked_array([[_cell(each.get(name)) for each in records]], pa.string()) for name in names}
    return Table(path, cells, np.arange(1, len(records) + 1))


def _cell(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
