"""What a reader must be told about a run's marks."""

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import counted, some
from cxrgate.store import Row, fetch
from cxrgate.tasks.detect.matching import HitRule, parse_hit
from cxrgate.tasks.detect.task import RATES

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
_FLOODED = """
    SELECT class, count(*) / (SELECT count(*) FROM stored_marks WHERE run = $run) AS rate
    FROM model_marks
    WHERE run = $run AND shown AND result = 'false'
    GROUP BY class HAVING rate > $most ORDER BY rate DESC, class"""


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
    if hit != "default" and _is_lax(parse_hit(hit)):
        notes.append(
            f"--hit {hit} is so lax that a mark far from a lesion, or many times its size, can find it. "
            "A policy fixes the rule with `expect`."
        )
    if flooded := fetch(connection, _FLOODED, {"run": run["run"], "most": max(RATES.values())}):
        notes.append(
            f"At the threshold there are up to {flooded[0]['rate']:,.1f} false marks an image of "
            f"{some([row['class'] for row in flooded])}. So many find lesions by chance, so sensitivity means little "
            "without a limit on false_per_image."
        )
    return notes


def _is_lax(rule: HitRule) -> bool:
    """Beyond an IoU of 0.1, or 5% of the diagonal, which on an adult's chest is about 30 mm."""
    if rule.kind == "distance":
        return rule.limit > (30 if rule.in_mm else 0.05)
    return rule.kind == "iou" and rule.limit < 0.1
