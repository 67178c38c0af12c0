"""What a reader of judged metrics must be told about the judges."""

from duckdb import DuckDBPyConnection

from cxrgate.plurals import counted
from cxrgate.store import Row, fetch


def judges_of(connection: DuckDBPyConnection, run: Row) -> list[Row]:
    """Rows of the view `judges`, for a row of `runs`."""
    if "judge" not in run["settings"]:
        return []
    return fetch(connection, "FROM judges WHERE run = ? ORDER BY judge", [run["run"]])


def standing(judge: Row) -> str:
    if judge["test_result"] == "unfinished":
        return f"The judge {judge['judge']} has not finished its test."
    return f"The judge {judge['judge']} {judge['test_result']} its test, with {judge['test_score']:.0%} right."


def judge_notes(connection: DuckDBPyConnection, run: Row) -> list[str]:
    notes = []
    judges = judges_of(connection, run)
    for judge in judges:
        name, doubt = judge["judge"], " Its figures are not to be trusted." * (judge["test_result"] != "passed")
        notes.append(standing(judge) + doubt)
        if judge["judges_itself"]:
            notes.append(f"The judge {name} is the model under test, and may favour its own words.")
        if lacking := judge["judgements"] - judge["read"]:
            notes.append(
                f"Of {counted(judge['judgements'], 'judgement')} by {name}, {lacking:,} are missing "
                f"({judge['unreadable']:,} could not be read), which lowers coverage."
            )
    if judges and (untested := judges[0]["untested"]):
        notes.append(f"A judge's test does not check these scales: {', '.join(untested)}.")
    return notes
