"""A decline from a model is stored with its reason, measured, shown, and asked for only once."""

from dataclasses import replace

import pytest

from cxrgate.audit.findings import Observation, judge
from cxrgate.stats.cases import Cases, MetricKey
from cxrgate.stats.decline_statistic import DeclineStatistic
from cxrgate.stats.estimate import Interval
from cxrgate.store import Store
from support.classifying import Workspace, serving
from support.declining import NAMES_THE_PATIENT, OVEREXPOSED, SILENT, Declining
from support.reporting import read_page

LEVELS = [OVEREXPOSED, OVEREXPOSED, NAMES_THE_PATIENT, SILENT, *[180] * 6, *[20] * 10]


@pytest.fixture(scope="module")
def declined(tmp_path_factory):
    """The north has the ten positives, four of them declined, and two images a patient. A blank is declined too."""
    space, model = Workspace(tmp_path_factory.mktemp("declined")), Declining()
    model.reasons[128] = "no chest"
    space.images({f"{at}.png": level for at, level in enumerate(LEVELS)})
    rows = [
        f"{at}.png,p{at // 2 if at < 10 else at},{'north' if at < 10 else 'south'},{int(at < 10)}" for at in range(20)
    ]
    space.write("labels.csv", "\n".join(["image,patient,site,Mass", *rows]))
    with serving(model) as address:
        command = "run", "classify", "labels.csv", "--images", "images", "--gateway", address, "--model", "m"
        space.ran = space.command(*command, "--name", "r")
        space.again = space.command(*command, "--name", "r")
        space.calls = len(model.calls)
        yield space


def test_a_decline_is_an_outcome_with_a_reason_and_is_not_asked_again(declined):
    assert (declined.calls, "made no calls" in declined.again.err) == (20, True)
    reasons = ["overexposed", "overexposed", "<b>child</b>: MRN 4471902 in /pacs/a.dcm", "no reason given"]
    expected = [(f"{at}.png", reason) for at, reason in enumerate(reasons)]
    assert declined.sql("SELECT case_id, reason FROM declines WHERE run = 'r' ORDER BY 1") == expected
    assert (
        declined.sql("SELECT case_id, reply FROM responses WHERE outcome = 'declined' AND run = 'r' ORDER BY 1")
        == expected
    )
    assert declined.sql("SELECT failed, declined, unscored, scored FROM case_flow WHERE run = 'r'") == [(0, 4, 0, 16)]


def test_the_rate_has_an_interval_that_counts_patients_in_sql_and_in_a_gate_alike(declined):
    query = "SELECT subgroup_by, subgroup, value, low, high FROM metrics WHERE run = 'r' AND metric = 'decline_rate'"
    found = {MetricKey("decline_rate", None, None, None, *row[:2]): row[2:] for row in declined.sql(query)}
    assert {key.subgroup: row[0] for key, row in found.items()} == {None: 0.2, "north": 0.4, "south": 0}
    # Wilson's interval for 2 of 5 patients.
    assert found[MetricKey("decline_rate", subgroup_by="site", subgroup="north")][1:] == pytest.approx(
        (0.1176, 0.7693), abs=1e-4
    )
    with Store(declined.db).reading() as connection:
        computed = DeclineStatistic.read(Cases(connection, "r"), "r").intervals(list(found))
    assert computed == {key: pytest.approx(row) for key, row in found.items()}


def test_the_summary_gives_the_rate_and_the_reasons(declined):
    for words in "Declined cases", "site north", "overexposed", "The model declined 4 of 20 cases":
        assert words in declined.ran.out
    assert "logprobs" not in declined.ran.err


def test_the_report_shows_reasons_as_text_and_without_ids(declined):
    declined.command("report", "r", "--out", "report.html")
    page = (declined.folder / "report.html").read_text()
    assert "How often did it decline" in page
    assert "&lt;b&gt;child&lt;/b&gt;: MRN [hidden] in [hidden]" in page
    assert "4471902" not in page
    offered = {
        code.raw for fold in read_page(declined.folder / "report.html").all(kind="sql") for code in fold.all("code")
    }
    rates, reasons = (
        next(sql for sql in offered if f"FROM {view}" in sql) for view in ("figures_declines", "declines")
    )
    assert (declined.sql(rates)[0][2:4], declined.sql(reasons)[0]) == ((4, 0.2), ("overexposed", 2))


def test_an_audit_takes_a_repeated_decline_for_agreement_and_a_declined_blank_for_a_good_answer(declined):
    declined.command("audit", "r", "--probes", "blank", "--no-leakage")
    assert declined.sql("SELECT probed, n FROM audit_metrics WHERE metric = 'agreement' AND probe = 'repeat'") == [
        (1, 20)
    ]
    ((result, finding),) = declined.sql("SELECT result, finding FROM audit_findings WHERE probe = 'blank'")
    assert (result, "declines 100% of the cases that it had scored" in finding) == ("clear", True)


@pytest.mark.parametrize("change", [{"probe": "other_patient"}, {"declined": 0.9}, {"failed": 1}, {"patients": 9}])
def test_declines_clear_only_a_blank_probe_that_has_enough_of_them(change):
    none, lower = Interval(0, 0, 0.04), Interval(-1, -1, -0.96)
    seen = Observation("blank", 100, 0, 100, "AUROC", None, none, lower, unscored=100, declined=1)
    assert (judge(seen).result, judge(replace(seen, **change)).result) == ("clear", "inconclusive")
