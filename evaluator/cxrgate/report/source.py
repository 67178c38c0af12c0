"""Runs the files in sql/. The text that the page offers is the text that was run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from cxrgate.report.privacy import Redactor
from cxrgate.store import Row, fetch

_SQL = Path(__file__).parent / "sql"


@dataclass(frozen=True)
class Result:
    sql: str
    rows: list[Row]


class Source:
    def __init__(self, connection: DuckDBPyConnection, redactor: Redactor | None) -> None:
        self._connection, self._redactor = connection, redactor
        self._results: dict[str, Result] = {}

    def query(self, name: str, run: str | Sequence[str]) -> Result:
        """`$run` in the file stands for the run's name, or for a list of names."""
        names = ", ".join(map(_literal, [run] if isinstance(run, str) else run))
        sql = re.sub(r"\$run\b", lambda _: names, (_SQL / f"{name}.sql").read_text(encoding="utf-8").strip())
        if sql not in self._results:
            rows = fetch(self._connection, sql)
            self._results[sql] = Result(sql, self._redactor.rows(rows) if self._redactor else rows)
        return self._results[sql]


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
