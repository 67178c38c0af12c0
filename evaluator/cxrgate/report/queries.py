"""Runs the report's .sql files. The SQL that the page offers is the SQL that was run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import sql_text
from cxrgate.report.columns import redact, split_declarations
from cxrgate.report.redaction import Redactor
from cxrgate.store import Row, fetch

Parameter = str | Sequence[str] | None


@dataclass(frozen=True)
class QueryResult:
    sql: str
    rows: list[Row]


class Queries:
    """The only way from the database to a template. With no redactor, every column is shown as it is."""

    def __init__(self, connection: DuckDBPyConnection, redactor: Redactor | None) -> None:
        self._connection, self._redactor = connection, redactor
        self._results: dict[tuple[Path, str], QueryResult] = {}

    def read(self, path: Path, **parameters: Parameter) -> QueryResult:
        """Writes each parameter into the file's text in place of its `$name`, so that a reader can run the result."""
        declared, text = split_declarations(path.read_text(encoding="utf-8"))
        sql = re.sub(r"\$(\w+)", lambda name: _literal(parameters[name[1]]) if name[1] in parameters else name[0], text)
        if (path, sql) not in self._results:
            rows = fetch(self._connection, sql)
            shown = redact(rows, declared, self._redactor) if self._redactor else rows
            self._results[path, sql] = QueryResult(sql, shown)
        return self._results[path, sql]


def _literal(value: Parameter) -> str:
    """A list becomes its items with commas between them, as `IN (…)` takes."""
    if isinstance(value, str):
        return sql_text(value)
    return ", ".join(map(_literal, value)) if value else "NULL"
