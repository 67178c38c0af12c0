"""What a reader must be told about a run's drafts, and whether an audit's rerun repeated them."""

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import counted
from cxrgate.store import Row, fetch

_DRAFTS = """
    SELECT
        count(*) AS drafts, count(*) FILTER (scored_text = '') AS blank,
        count(*) FILTER (is_unsectioned) AS unsectioned,
        count(*) FILTER (text_key(scored_text) = text_key(reference)) AS copies
    FROM stored_drafts JOIN stored_reference_reports USING (run, case_id) WHERE run = ?"""
# Prose is seldom repeated word for word, so where a judge has read both, the same findings stand for the same report.
_SAME = """
    SELECT case_id, text_key(first.scored_text) = text_key(again.scored_text) OR same_findings IS true AS share
    FROM (FROM stored_drafts WHERE run = $run) AS first
    JOIN (FROM stored_drafts WHERE run = $rerun) AS again USING (case_id)
    LEFT JOIN (
        SELECT case_id, bool_and(coalesce(was.details::VARCHAR = now.details::VARCHAR, false)) AS same_findings
        FROM (FROM stored_judgements WHERE run = $run AND step = 'draft') AS was
        JOIN (FROM stored_judgements WHERE run = $rerun AND step = 'draft') AS now USING (case_id, judge)
        GROUP BY case_id
    ) AS judged USING (case_id)"""


def report_caveats(connection: DuckDBPyConnection, run: Row) -> list[str]:
    (counts,) = fetch(connection, _DRAFTS, [run["run"]])
    notes = []
    if "judge" not in run["settings"]:
        notes.append(
            'Word overlap cannot tell "no pneumothorax" from "large pneumothorax"; --judge scores the findings.'
        )
    for row in fetch(connection, "FROM overlap_metrics WHERE run = ? AND rouge_l <= normal_rouge_l", [run["run"]]):
        notes.append(
            f"One constant normal report has a ROUGE-L of {row['normal_rouge_l']:.3f}, and the model's "
            f"{row['rouge_l']:.3f} is no better."
        )
    if counts["blank"]:
        notes.append(
            f"{counted(counts['blank'], 'draft was', 'drafts were')} empty, refused or cut off. Each counts as saying "
            "nothing, is not free of error, and has no count of errors."
        )
    if contradicted := len(fetch(connection, "FROM contradicted_drafts WHERE run = ?", [run["run"]])):
        notes.append(
            f"In {counted(contradicted, 'draft')} a judge lists no error, though its own labels show a missed or false "
            "finding. Each is not free of error, and has no count of errors; `contradicted_drafts` lists them."
        )
    if counts["unsectioned"]:
        notes.append(
            f"{counted(counts['unsectioned'], 'draft has', 'drafts have')} no headings, so the whole text is "
            f"scored as the {run['settings']['section']}."
        )
    # An impression is short enough to be matched by chance.
    if counts["copies"] > counts["drafts"] / 2 and run["settings"]["section"] != "impression":
        notes.append(
            f"{counted(counts['copies'], 'draft is', 'drafts are')} the reference word for word; "
            "check that the model never saw it."
        )
    return notes


def same_reports(connection: DuckDBPyConnection, run: str, rerun: str, shuffled: bool) -> dict[str, float]:
    return {row["case_id"]: float(row["share"]) for row in fetch(connection, _SAME, {"run": run, "rerun": rerun})}
