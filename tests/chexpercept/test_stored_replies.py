import json

import pytest

from cxrgate.tasks.chexpercept.reader import read_cases
from support.bundles import Bundle, run_arguments
from support.commands import cxrgate, query
from support.endpoint import ScriptedEndpoint

CASE = "effusion_revision_free_0"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replies")
    bundle = Bundle(folder)
    replies = {
        f"{CASE}/detection": "All 6 zones seen.\n**Answer:** 1",
        f"{CASE}/contour_evaluation": "\x1b[2J\nAnswer: 1",
        f"{CASE}/severity": "A 2 cm patch; unsure.",
    }
    with ScriptedEndpoint(bundle.model(replies)) as endpoint:
        cxrgate(*run_arguments(bundle, endpoint, folder / "db", "--name", "r"), status=0)
    return folder / "db"


def test_show_prints_the_conversation_with_its_truth_and_no_terminal_codes(db):
    out = cxrgate("show", "r", CASE, "--db", db, status=0).out
    turn = out.split("2. contour_evaluation")[1].split("3. distribution")[0]
    assert "read as  1 (Yes): wrong" in turn
    assert "truth  2 (No)" in turn
    assert out.count("put the truth in the history") == turn.count("put the truth in the history") == 1
    assert "unparsed: wrong" in out
    assert "\x1b" not in out


def test_show_suggests_a_case_when_the_id_is_wrong(db):
    assert CASE in cxrgate("show", "r", "revision_free", "--db", db, status=2).err


def test_rescoring_makes_a_new_run_and_says_where_the_oracle_would_have_differed(db):
    changes = cxrgate("rescore", "r", "--parser", "published", "--db", db, "--format", "json").json()
    assert [(row["step"], row["was"], row["now"], row["correct"], row["oracle"]) for row in changes] == [
        ("detection", [1], [6], False, "would have corrected"),
        ("severity", None, [2], True, None),
    ]
    rows = query(db, "SELECT run, accuracy FROM step_metrics WHERE step = 'detection' AND run IN ('r', 'r-published')")
    assert {row["run"]: row["accuracy"] for row in rows} == {"r": 1, "r-published": pytest.approx(2 / 3)}
    assert "the oracle would have acted otherwise" in cxrgate("runs", "r-published", "--db", db).out


def test_rescoring_with_the_same_parser_changes_nothing(db):
    assert "Every reply reads as before" in cxrgate("rescore", "r", "--name", "again", "--db", db, status=0).out
    first, again = (
        query(db, "SELECT * EXCLUDE run FROM responses WHERE run = ? ORDER BY ALL", r) for r in ("r", "again")
    )
    assert first == again


def results_of(bundle):
    return {
        case.id: {"chat_history": [[q.text, [], "Answer: " + ",".join(map(str, q.truth))] for q in case.questions]}
        for case in read_cases(bundle.folder)
    }


def imported(tmp_path, results, status):
    (tmp_path / "all.json").write_text(json.dumps(results))
    return cxrgate("import", "chexpercept", tmp_path, tmp_path / "all.json", "--db", tmp_path / "db", status=status)


def test_a_case_that_the_authors_harness_dropped_stays_visible(tmp_path):
    results = results_of(Bundle(tmp_path))
    del results[CASE]
    results["effusion_lesion_free_0"]["chat_history"][0][2] = None
    assert "1 of 3 cases failed" in imported(tmp_path, results, 3).err
    assert query(tmp_path / "db", "SELECT planned, completed, failed FROM runs") == [
        {"planned": 3, "completed": 2, "failed": 1}
    ]
    assert query(tmp_path / "db", "SELECT outcome FROM responses WHERE NOT correct") == [{"outcome": "empty"}]
    free = query(
        tmp_path / "db", "SELECT DISTINCT n, end_to_end, coverage FROM stage_metrics WHERE path = 'revision_free'"
    )
    assert free == [{"n": 0, "end_to_end": None, "coverage": 0}]


def test_results_of_another_benchmark_are_refused(tmp_path):
    results = results_of(Bundle(tmp_path))
    results[CASE]["chat_history"][1][0] = "Another question"
    results["edema_9"] = results[CASE]
    err = imported(tmp_path, results, 2).err
    assert f"{CASE}: turn 2 is not the benchmark's contour_evaluation question" in err
    assert "edema_9: the benchmark has no such case" in err
