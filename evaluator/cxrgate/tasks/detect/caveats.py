"""What a reader must be told about a run's marks."""

from duckdb import DuckDBPyConnection

from cxrgate.plurals import counted
from cxrgate.store import Row, fetch

# With no known size, an image is at least as large as what has been drawn in the run.
_MARKS = """
    SELECT
        count(*) FILTER (list_count(scores) < len(scores)) AS unscored,
        coalesce(sum(len([lesion FOR lesion IN lesions IF lesion > 0])), 0) AS found,
        coalesce(sum(len([
            i FOR i IN range(1, len(lesions) + 1)
            IF lesions[i] > 0 AND (x_max[i] - x_min[i]) * (y_max[i] - y_min[i]) >= coalesce(width * height, extent) / 2
        ])), 0) AS vague
    FROM stored_marks, (
        SELECT max(list_max(x_max)) * max(list_max(y_max)) AS extent
        FROM (
            SELECT x_max, y_max FROM stored_marks WHERE run = $run
            UNION ALL SELECT x_max, y_max FROM stored_lesions WHERE run = $run
        )
    )
    WHERE run = $run"""


def mark_caveats(connection: DuckDBPyConnection, run: Row) -> list[str]:
    (counts,) = fetch(connection, _MARKS, {"run": run["run"]})
    notes = []
    if counts["unscored"]:
        notes.append(
            "The marks have no scores, so there is one operating point and no curve. CPM and AUROC rest on that point "
            "alone and AP50 is undefined; judge the model by its sensitivity and false marks an image."
        )
    hit = run["settings"]["hit"]
    if counts["vague"] and hit.startswith(("centre", "distance")):
        notes.append(
            f"Of {counted(int(counts['found']), 'lesion')} found, {int(counts['vague']):,} had a box that covers half "
            f"the image or more. --hit {hit} looks only at a box's centre, so these place nothing; use --hit iou:0.2."
        )
    return notes
