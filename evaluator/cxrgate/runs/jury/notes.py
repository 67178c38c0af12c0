"""What a reader of judged metrics must be told about the judges."""

from duckdb import DuckDBPyConnection

from cxrgate.phrasing import counted, some
from cxrgate.store import Row, fetch

# An erratic judge passes if it is tested often enough, so every sitting of the same test in the database counts.
_JUDGES = """
    SELECT
        judges.*,
        (
            SELECT list(kind ORDER BY kind) FROM judge_tests WHERE run = $run AND judge = judges.judge AND score < 1
        ) AS faults,
        (
            SELECT min(other.run)
            FROM stored_judges AS own
            JOIN stored_judges AS other USING (model, settings, test_sha256)
            LEFT JOIN judge_versions AS reported ON reported.run = other.run AND reported.judge = other.judge
            WHERE own.run = $run AND own.judge = judges.judge AND other.run <> $run AND other.test_result = 'failed'
                AND reported.version IS NOT DISTINCT FROM judges.version
        ) AS failed_in
    FROM judges WHERE run = $run ORDER BY judge"""
_AGAINST_READERS = """
    SELECT scale, rater, min(kappa) AS kappa, arg_min(n, (kappa, n)) AS n
    FROM rater_agreement WHERE run = $run AND roles = 'judge and reader' AND kappa IS NOT NULL
    GROUP BY scale, rater ORDER BY scale, rater"""
_OTHER_JUDGES = """
    SELECT other.run, other.settings['judge'] AS judges
    FROM stored_runs AS own, stored_runs AS other
    WHERE own.run = $run AND other.probe IS NULL AND other.settings['judge'] <> own.settings['judge'] AND (
        coalesce(other.tags['replies_from'], other.run) = coalesce(own.tags['replies_from'], own.run)
        OR other.settings['predictions'] = own.settings['predictions']
    )
    ORDER BY other.run"""


def judges_of(connection: DuckDBPyConnection, run: Row) -> list[Row]:
    """Rows of the view `judges`, with the `faults` in each one's test, and any other run that it `failed_in`."""
    if "judge" not in run["settings"]:
        return []
    return fetch(connection, _JUDGES, {"run": run["run"]})


def standing(judge: Row) -> str:
    if judge["test_result"] == "unfinished":
        return f"The judge {judge['judge']} has not finished its test."
    sentence = f"The judge {judge['judge']} {judge['test_result']} its test, with {judge['test_score']:.0%} right."
    if judge["test_result"] == "failed":
        return f"{sentence} It erred on: {', '.join(judge['faults'] or ())}."
    return f"{sentence} But it failed the same test in run {judge['failed_in']}." if judge["failed_in"] else sentence


def is_trusted(judge: Row) -> bool:
    return judge["test_result"] == "passed" and not judge["failed_in"]


def judge_notes(connection: DuckDBPyConnection, run: Row) -> list[str]:
    notes = []
    judges = judges_of(connection, run)
    for judge in judges:
        name, doubt = judge["judge"], " Its figures are not to be trusted." * (not is_trusted(judge))
        notes.append(standing(judge) + doubt)
        if judge["judges_itself"]:
            notes.append(f"The judge {name} is the model under test, and may favour its own words.")
        if lacking := judge["judgements"] - judge["read"]:
            notes.append(
                f"Of {counted(judge['judgements'], 'judgement')} by {name}, {lacking:,} are missing "
                f"({judge['unreadable']:,} could not be read), which lowers coverage."
            )
    for row in fetch(connection, _AGAINST_READERS, {"run": run["run"]}) if judges else ():
        notes.append(
            f"On {row['scale']}, the lowest kappa between the judge {row['rater']} and a reader is "
            f"{row['kappa']:.2f}, on {counted(row['n'], 'case')}."
        )
    if judges and (others := fetch(connection, _OTHER_JUDGES, {"run": run["run"]})):
        listed = some([f"{other['run']} ({other['judges']})" for other in others])
        notes.append(f"Other judges scored the same replies, in: {listed}. Picking the kindest flatters the model.")
    if judges and (untested := judges[0]["untested"]):
        notes.append(f"A judge's test does not check these scales: {', '.join(untested)}.")
    return notes
