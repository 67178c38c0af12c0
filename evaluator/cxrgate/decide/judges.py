"""Why a judged metric cannot pass, whatever its value."""

from duckdb import DuckDBPyConnection

from cxrgate.decide.policy import Allowances
from cxrgate.runs.jury.notes import is_trusted, judges_of, standing
from cxrgate.store import Row


def of_judges(connection: DuckDBPyConnection, run: Row, metric: str, allow: Allowances) -> tuple[list[str], list[str]]:
    """Shortcomings, and remarks that give the score of each judge that passed. No policy can allow a failed one."""
    shortcomings, remarks = [], []
    for judge in judges_of(connection, run):
        if metric.removesuffix("_change") not in judge["metrics"]:
            continue
        if is_trusted(judge):
            remarks.append(standing(judge))
        else:
            shortcomings.append(f"{standing(judge)} Judge the run again with another.")
        if judge["versions"] > 1:
            shortcomings.append(f"The shards met different versions of the judge {judge['judge']}.")
        if judge["judges_itself"] and not allow.self_judged:
            shortcomings.append(f"The judge {judge['judge']} is the model under test (allow: self_judged).")
    return shortcomings, remarks
