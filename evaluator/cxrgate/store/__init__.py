"""The DuckDB file and the journals that feed it."""

from cxrgate.store.database import Store
from cxrgate.store.journal import Journal, Row, Rows
from cxrgate.store.queries import fetch, fetch_columns, find_run, resolve_run

__all__ = ["Journal", "Row", "Rows", "Store", "fetch", "fetch_columns", "find_run", "resolve_run"]
