"""Shortcomings that lie in who read or labelled the cases."""

from duckdb import DuckDBPyConnection

from cxrgate.decide.policy import Allowances
from cxrgate.decide.run_metrics import RunMetrics
from cxrgate.decide.subject import Subject
from cxrgate.phrasing import some
from cxrgate.runs.reads import guessing_readers
from cxrgate.stats.multireader import FEWEST_READERS
from cxrgate.stats.reader_statistic import ReaderStatistic
from cxrgate.store import Row, fetch


def of_readers(connection: DuckDBPyConnection, subject: Subject, own: RunMetrics, allow: Allowances) -> list[str]:
    statistic = subject.statistic(own.listed)
    assert isinstance(statistic, ReaderStatistic)
    cases, found = statistic.cases, []
    due = ~cases.left_out() | (cases.left_out("excluded", "unpredicted_view") & (not allow.excluded))
    unread = statistic.unread(subject.key, due)
    readers = [reader for reader, (lacking, total) in unread.items() if lacking < total]
    if len(readers) < FEWEST_READERS:
        found.append(f"To speak of readers in general takes {FEWEST_READERS} readers, and it has {len(readers)}.")
    query = "SELECT DISTINCT reader FROM stored_reads WHERE run = ? AND made_truth ORDER BY reader"
    makers = [row["reader"] for row in fetch(connection, query, [own.run["run"]]) if row["reader"] in readers]
    if makers and not allow.readers_made_truth:
        found.append(f"{some(makers, 20)} helped to make the reference standard (allow: readers_made_truth).")
    if guessing := guessing_readers(connection, own.run["run"]).get(subject.key.class_name or ""):
        found.append(f"{some(guessing, 20)} did not clearly beat chance, so any model might match them.")
    if copies := statistic.copies(subject.key):
        found.append(f"{some(copies, 20)} agree on every case, errors included, so they seem to be one reader.")
    reader, (lacking, total) = max(unread.items(), key=lambda item: item[1])
    if lacking and not allow.partial_reads:
        found.append(
            f"{some([reader])} did not read {lacking:,} of the {total:,} labelled cases (allow: partial_reads)."
        )
    return found


def after_relabelling(run: Row, allow: Allowances) -> list[str]:
    if run["origin"] != "relabel" or not run["policy_sha256"] or allow.relabelled:
        return []
    return ["The labels were replaced after a policy was registered and the results were known (allow: relabelled)."]
