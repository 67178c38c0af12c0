"""What a reader must be told about a run's millimetres."""

from duckdb import DuckDBPyConnection

from cxrgate.store import Row, fetch
from cxrgate.task.millimetres import SMALLEST_DIAGONAL_MM, small_image_notes

# A volume may be a small crop.
_SMALL = "SELECT count(DISTINCT case_id) AS n FROM stored_overlaps WHERE run = ? AND depth IS NULL AND diagonal_mm < ?"


def spacing_caveats(connection: DuckDBPyConnection, run: Row) -> list[str]:
    return small_image_notes(fetch(connection, _SMALL, [run["run"], SMALLEST_DIAGONAL_MM])[0]["n"])
