"""The DuckDB file and the journals that feed it."""

from cxrgate.store.database import Store
from cxrgate.store.frugal import Budget, with_enough_memory
from cxrgate.store.journal import Journal, Row, Rows
from cxrgate.store.queries import fetch, find_run

__all__ = ["Budget", "Journal", "Row", "Rows", "Store", "fetch", "find_run", "with_enough_memory"]
