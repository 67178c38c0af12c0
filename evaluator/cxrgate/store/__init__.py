"""The DuckDB file and the journals that feed it."""

from cxrgate.store.database import Store
from cxrgate.store.journal import Journal, Row, Rows
from cxrgate.store.queries import fetch, find_run

__all__ = ["Journal", "Row", "Rows", "Store", "fetch", "find_run"]
