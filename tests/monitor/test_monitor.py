import json
from datetime import date

import duckdb
import numpy as np
import pytest

from cxrgate.errors import InputError
from cxrgate.monitor.changes import Aurocs, Shares
from cxrgate.monitor.monitoring import monitor
from cxrgate.monitor.periods import name_of, read_dates, start_of
from support.commands import cxrgate, query

A_MONTH = 500


def write(path, header, *columns):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))]))
    return path


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """From March one scanner's scores for Mass are high. In April more views are AP, and Nodule is often blank."""
    folder, generator = tmp_path_factory.mktemp("monitor"), np.random.default_rng(0)
    db, months = folder / "db", np.repeat([0, 0, 0, 1, 2, 3, 4], A_MONTH)
    ids, scanners = np.arange(len(months)), generator.choice(list("ABC"), len(months))
    views = np.where(generator.random(len(months)) < np.where(months == 4, 0.6, 0.3), "AP", "PA")
    mass = generator.random(len(months)) * 0.6 + 0.4 * ((months >= 3) & (scanners == "B"))
    nodule = np.where((months == 4) & (ids % 5 == 0), "", generator.random(len(months)).round(3).astype(str))
    dates = np.array([f"2026-{max(month, 1):02}-{n % 28 + 1:02}" for n, month in enumerate(months)])
    for name, rows in ("accepted", months == 0), ("live", months > 0), ("early", (months == 1) | (months == 2)):
        about = [column[rows] for column in (ids, ids // 2, dates, scanners, views)]
        listed = write(folder / "list.csv", "image,patient,date,scanner,view", *about)
        header = "image,date,prob_Mass,Nodule,declined"
        scores = write(folder / "scores.csv", header, *(each[rows] for each in (ids, dates, mass, nodule, ids * 0)))
        cxrgate("import", "classify", listed, scores, "--name", name, "--db", db, status=0)
    return db


def test_a_change_is_found_with_its_start_and_its_subgroup_and_is_drawn(db, tmp_path):
    cxrgate("thresholds", "accepted", "--threshold", 0.55, "--db", db, status=0)
    ran = cxrgate("monitor", "live", "--reference", "accepted", "--db", db, status=1)
    alarms = query(db, "SELECT metric, class, began, last_alarm, carried_by FROM drift_alarms WHERE run = 'live'")
    assert {tuple(row.values()) for row in alarms} == {
        ("alert_rate", "Mass", "2026-03", "2026-04", "scanner B"),
        ("score_shift", "Mass", "2026-03", "2026-04", "scanner B"),
        ("view_mix", None, "2026-04", "2026-04", None),
        ("unscored_rate", None, "2026-04", "2026-04", None),
    }
    assert ("scanner B" in ran.out, "sex, age is not monitored" in ran.out) == (True, True)
    rates = """
        SELECT avg((score >= 0.55)::INTEGER) AS rate FROM scores JOIN cases USING (run, case_id)
        WHERE class = 'Mass' AND (run = 'accepted' OR run = 'live' AND attributes['date'] LIKE '2026-03%')
        GROUP BY run ORDER BY run"""
    stored = "SELECT reference, value, n FROM drift_metrics WHERE (run, period, class, metric) = (?, ?, ?, ?)"
    (row,) = query(db, stored, "live", "2026-03", "Mass", "alert_rate")
    assert list(row.values()) == pytest.approx([*(each["rate"] for each in query(db, rates)), A_MONTH])

    cxrgate("report", "live", "--out", tmp_path / "report.html", "--db", db, status=0)
    page = (tmp_path / "report.html").read_text()
    assert (page.count('<path class="alarm"'), "monitor the run again" in page) == (6, False)


def test_a_steady_run_exits_0_and_periods_too_small_to_test_exit_3(db):
    cxrgate("monitor", "early", "--reference", "accepted", "--db", db, status=0)
    ran = cxrgate(
        "monitor", "early", "--reference", "accepted", "--by", "day", "--format", "json", "--db", db, status=3
    )
    assert {(row["alarm"], row["result"]) for row in json.loads(ran.out)} == {(None, "inconclusive")}


def test_only_cases_that_the_model_left_unscored_raise_that_alarm(tmp_path):
    """The model never scores Hernia. It missed a fifth of the reference, none in January, and all after that."""
    db, months = tmp_path / "db", np.repeat([0, 1, 3, 4], 100)
    ids = np.arange(len(months))
    columns = [ids, ids % 100, [f"2026-{max(month, 1):02}-01" for month in months], ids % 2, ids % 2]
    for name, listed, scored in ("accepted", months == 0, ids < 80), ("live", months > 0, months == 1):
        labels = write(
            tmp_path / "list.csv", "image,patient,date,Mass,Hernia", *(np.array(each)[listed] for each in columns)
        )
        scores = write(tmp_path / "scores.csv", "image,Mass,Hernia", ids[scored], ids[scored] % 2, [""] * scored.sum())
        cxrgate("import", "classify", labels, scores, "--name", name, "--db", db, status=0)

    def found():
        outcome = monitor(db, "live", "accepted")
        alarms = query(db, "SELECT period, metric, reference, value FROM drift_metrics WHERE alarm ORDER BY ALL")
        return outcome.result, [tuple(row.values()) for row in alarms], " ".join(outcome.notes)

    result, alarms, notes = found()
    assert (result, alarms) == ("alarm", [(month, "unscored_rate", 0.2, 1) for month in ("2026-03", "2026-04")])
    assert ("no case in 2026-02." in notes, "no scores for Hernia" in notes, "score for Mass" in notes) == (True,) * 3

    with duckdb.connect(db) as connection:  # As if the run had been stopped before it sent them.
        connection.execute("""
            INSERT INTO stored_cases BY NAME SELECT * EXCLUDE (kind), []::VARCHAR[] AS images
            FROM stored_left_out WHERE run = 'live';
            DELETE FROM stored_left_out WHERE run = 'live'""")
    assert found()[:2] == ("inconclusive", [])


def test_many_images_of_one_patient_are_not_many_patients():
    flags, everyone, reference = np.arange(400)[:, None] >= 360, np.ones(400, bool), np.arange(200)
    changes = [
        Shares(flags, everyone, patients, reference)(np.arange(200, 400))
        for patients in (np.arange(400), np.minimum(np.arange(400), 360))
    ]
    assert [round(float(each.difference[0] / each.error[0])) for each in changes] == [7, 1]


def test_an_auroc_and_its_error_agree_with_scikit_learn_and_with_repeated_draws():
    from sklearn.metrics import roc_auc_score

    generator, positive, changes = np.random.default_rng(0), np.arange(400) % 4 == 0, []
    for _ in range(300):
        scores = (generator.normal(size=400) + positive).round(1)
        changes.append(Aurocs(scores, positive, scores < 9, np.arange(400), np.arange(200))(np.arange(200, 400)))
    assert changes[-1].value[0] == pytest.approx(roc_auc_score(positive[200:], scores[200:]))
    spread = np.std([each.difference for each in changes])
    assert np.mean([each.error for each in changes]) == pytest.approx(spread, rel=0.1)


@pytest.mark.parametrize(
    "texts",
    [
        ["2026-02-01"],
        ["20260201.0"],
        ["2026/2/1 08:30"],
        ["2026-02-01T23:00:00+01:00"],
        ["1.2.2026"],
        ["1/2/2026", "13/2/2026"],
        ["2/1/2026", "2/13/2026"],
    ],
)
def test_dates_are_read_as_people_save_them(texts):
    assert read_dates(texts)[texts[0]] == date(2026, 2, 1)


@pytest.mark.parametrize("texts", [["1/2/2026"], ["13/2/2026", "2/13/2026"], ["2026-02-30"], ["46054"], ["1/2/26"]])
def test_a_date_in_doubt_is_refused(texts):
    with pytest.raises(InputError, match="2026-01-31"):
        read_dates(texts)


def test_a_week_is_the_iso_one():
    assert name_of(start_of(date(2027, 1, 2), "week"), "week") == "2026-W53"
