import itertools
import math
import shutil

import pytest
from scipy.stats import binomtest

from support.bundles import Bundle, run_arguments
from support.commands import cxrgate, query
from support.endpoint import ScriptedEndpoint

STAGES = {
    "detection": ["detection"],
    "contour_evaluation": ["contour_evaluation"],
    "contour_revision": ["expansion", "contraction", "revision_result"],
    "attribute_extraction": ["distribution", "location", "severity", "comparison"],
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    bundle = Bundle(folder, lesions=("effusion", "cardiomegaly"), copies=4)
    models = {
        "perfect": (bundle.model(), "medical"),
        "erratic": (bundle.erratic_model(), "general"),
        "first": (bundle.model(otherwise="Answer: 1"), "general"),
        "sloppy": (bundle.model({"contraction": "Answer: 1,3"}), "medical"),
    }
    for name, (model, domain) in models.items():
        with ScriptedEndpoint(model) as endpoint:
            cxrgate(
                *run_arguments(bundle, endpoint, folder / "db", "--name", name, "--tag", f"domain={domain}"), status=0
            )
    return folder / "db"


def keyed(db, view, run, *keys):
    return {tuple(row[key] for key in keys): row for row in query(db, f"FROM {view} WHERE run = ?", run)}


def test_stage_figures_equal_a_count_made_from_the_responses(db):
    right = {key: row["correct"] for key, row in keyed(db, "responses", "erratic", "case_id", "step").items()}
    stages = keyed(db, "stage_metrics", "erratic", "path", "stage")
    assert len(stages) == 8
    for (path, stage), row in stages.items():
        cases = {case for case, step in right if path in case and step in STAGES[stage]}
        so_far = list(itertools.chain(*list(STAGES.values())[: list(STAGES).index(stage) + 1]))
        passed = sum(all(right[case, step] for step in STAGES[stage]) for case in cases)
        through = sum(all(right.get((case, step), True) for step in so_far) for case in cases)
        assert (row["n"], row["oracle_passed"], row["end_to_end"]) == (
            len(cases),
            passed / len(cases),
            through / len(cases),
        )
        wilson = binomtest(passed, len(cases)).proportion_ci(method="wilson")
        assert (row["oracle_passed_low"], row["oracle_passed_high"]) == pytest.approx(tuple(wilson), abs=1e-12)


def test_cardiomegaly_reaches_the_same_depth_as_other_lesions_but_only_by_passing_all(db):
    depth = {path: row["depth"] for (path,), row in keyed(db, "depth_metrics", "perfect", "path").items()}
    assert depth == {"revision_required": 4, "revision_free": 3, "lesion_free": 1}
    assert keyed(db, "depth_metrics", "sloppy", "path")["revision_required",]["depth"] == 2


def test_a_level_needs_all_its_stages_and_end_to_end_the_earlier_levels_too(db):
    levels = keyed(db, "level_metrics", "sloppy", "level")
    figures = {level: (row["n"], row["oracle_passed"], row["end_to_end"]) for (level,), row in levels.items()}
    assert figures == {"coarse": (24, 1, 1), "fine": (16, 0.5, 0.5), "semantic": (8, 1, 0.5)}


def test_chance_and_the_best_constant_answer_stand_beside_each_figure(db):
    stages = keyed(db, "stage_metrics", "erratic", "path", "stage")
    revision = stages["revision_required", "contour_revision"]
    assert revision["oracle_passed_chance"] == pytest.approx(1 / 7 / 7 / 4)
    assert revision["end_to_end_chance"] == pytest.approx(1 / 2 / 2 / 7 / 7 / 4)
    assert revision["oracle_passed_best_constant"] == 1 / 4
    assert stages["revision_free", "detection"]["oracle_passed_best_constant"] == 1
    assert keyed(db, "step_metrics", "erratic", "step")["detection",]["best_constant"] == pytest.approx(2 / 3)
    free = keyed(db, "depth_metrics", "erratic", "path")["revision_free",]
    # Four cardiomegaly cases reach 3; of four effusions, the two that share a distribution do and the others reach 2.
    assert free["best_constant"] == (4 * 3 + 2 * 3 + 2 * 2) / 8
    assert free["chance"] == pytest.approx(1 / 2 + 1 / 4 + (1 / 4 + 1 / 4 / (27 * 7)) / 2)


def test_a_model_that_always_picks_the_first_option_is_shown_up(db):
    detection = keyed(db, "detection_metrics", "first", "lesion", "metric")
    assert (detection["all", "sensitivity"]["value"], detection["all", "specificity"]["value"]) == (1, 0)
    assert (detection["all", "sensitivity"]["n"], detection["effusion", "specificity"]["n"]) == (16, 4)
    bias = keyed(db, "answer_bias", "first", "step", "option")
    assert (bias["revision_result", 1]["option_text"], bias["revision_result", 1]["bias"]) == ("1st mask", 0.75)
    assert all(row["bias"] == 0 for row in keyed(db, "answer_bias", "perfect", "step", "option").values())


def test_the_leaderboard_ranks_runs_and_averages_them_by_tag(db):
    board = query(db, "SELECT run, score FROM leaderboard ORDER BY rank")
    assert [row["run"] for row in board[:2]] == ["perfect", "sloppy"]
    assert board[0]["score"] == pytest.approx(8 / 3)
    by_tag = {row["tag_value"]: row for row in query(db, "FROM leaderboard_by_tag WHERE tag = 'domain'")}
    assert (by_tag["medical"]["runs"], by_tag["medical"]["fine"]) == (2, 0.75)
    assert by_tag["general"]["score"] == pytest.approx((board[2]["score"] + board[3]["score"]) / 2)


def test_calls_are_counted_and_an_unknown_price_is_null(db):
    calls = keyed(db, "call_metrics", "perfect")[()]
    assert (calls["calls"], calls["input_tokens"], calls["output_tokens"], calls["cost_usd"]) == (96, 9600, 480, None)
    assert 0 < calls["latency_p50_ms"] <= calls["latency_p95_ms"] <= calls["latency_max_ms"]


def test_every_figure_is_in_metrics_once_and_inside_its_interval(db):
    rows = query(db, "FROM metrics WHERE run = 'erratic' AND metric NOT LIKE 'latency%'")
    keys = [(row["metric"], row["class"], row["group_by"], row["group_value"]) for row in rows]
    assert len(keys) == len(set(keys))
    assert ("end_to_end", None, "path/stage", "revision_free/detection") in keys
    assert all(row["low"] <= row["value"] <= row["high"] and math.isfinite(row["value"]) for row in rows)


def test_cases_of_one_patient_widen_the_interval(tmp_path):
    bundle = Bundle(tmp_path, paths=["lesion_free"], copies=8)
    for number, case in enumerate(bundle.cases.values()):
        case |= {"patient": f"p{number // 4}", "attributes": {"sex": "FM"[number // 4]}}
    bundle.save()
    with ScriptedEndpoint(bundle.model()) as endpoint:
        cxrgate(*run_arguments(bundle, endpoint, tmp_path / "db"), status=0)
    (row,) = query(tmp_path / "db", "FROM step_metrics")
    assert row["low"] == pytest.approx(binomtest(2, 2).proportion_ci(method="wilson").low)
    by_sex = "SELECT group_value, n FROM metrics WHERE metric = 'depth' AND group_by = 'sex' ORDER BY 1"
    assert query(tmp_path / "db", by_sex) == [{"group_value": "F", "n": 4}, {"group_value": "M", "n": 4}]


def test_a_case_with_questions_left_out_keeps_its_stages_but_has_no_depth(tmp_path):
    bundle = Bundle(tmp_path, paths=["revision_free"], copies=2)
    bundle.cases["effusion_revision_free_0"] |= {"attribute_extraction_qa": None, "left_out": {"distribution": "small"}}
    bundle.save()
    (tmp_path / "build.json").write_text('{"seed": 1, "reviewed": false}')
    with ScriptedEndpoint(bundle.model()) as endpoint:
        ran = cxrgate(*run_arguments(bundle, endpoint, tmp_path / "db"), status=0)
    assert [row["n"] for row in query(tmp_path / "db", "FROM stage_metrics ORDER BY position")] == [2, 2, 1]
    assert query(tmp_path / "db", "SELECT n, depth FROM depth_metrics") == [{"n": 1, "depth": 3}]
    assert "no expert has reviewed" in ran.out


def test_the_interval_of_depth_reaches_towards_a_depth_that_no_case_showed(db):
    depths = keyed(db, "depth_metrics", "first", "path")
    assert [(row["depth"], row["depth"] < row["high"] <= row["maximum"]) for _, row in sorted(depths.items())] == [
        (0, True),
        (1, True),
        (2, True),
    ]


def test_a_model_that_was_scored_twice_counts_once_in_its_tag(db, tmp_path):
    by_tag = "SELECT models, score FROM leaderboard_by_tag WHERE tag_value = 'medical'"
    cxrgate("rescore", "perfect", "--db", shutil.copy(db, tmp_path / "db"), status=0)
    assert query(tmp_path / "db", by_tag) == [pytest.approx(row) for row in query(db, by_tag)]
