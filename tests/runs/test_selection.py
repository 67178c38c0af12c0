"""Shards, merging and exclusions."""

import pytest

from cxrgate.runs.summary import caveats
from cxrgate.store import find_run
from support.bundles import Bundle, run_arguments
from support.commands import cxrgate, query
from support.endpoint import ScriptedEndpoint
from support.scored import add_run, empty_database

FIGURES = """
    SELECT metric, group_by, group_value, n, round(value, 12), round(low, 12), round(high, 12) FROM metrics
    WHERE metric NOT LIKE 'latency%' ORDER BY ALL"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    bundle = Bundle(folder, copies=4)
    with ScriptedEndpoint(bundle.erratic_model()) as endpoint:
        for index in range(3):
            cxrgate(*run_arguments(bundle, endpoint, folder / f"{index}.duckdb", "--shard", f"{index}/3"), status=0)
        assert len(endpoint.requests) == len(bundle.truth)
        cxrgate(*run_arguments(bundle, endpoint, folder / "whole.duckdb"), status=0)
        cxrgate(
            *run_arguments(bundle, endpoint, folder / "other.duckdb", "--shard", "1/3", "--oracle", "none"), status=0
        )
    return folder


def test_merging_names_missing_shards_can_be_repeated_and_equals_one_run(folder, tmp_path):
    db, shards = tmp_path / "all.duckdb", [folder / f"{index}.duckdb" for index in range(3)]
    assert "missing shards: 1/3)" in cxrgate("merge", shards[0], shards[2], "--db", db, status=3).err
    assert query(db, "SELECT status FROM runs") == [{"status": "shards missing"}]
    for _ in range(2):
        cxrgate("merge", *shards, "--db", db, status=0)
        assert query(db, FIGURES) == query(folder / "whole.duckdb", FIGURES)
    assert query(db, "SELECT count(*) AS n FROM responses") == [{"n": 64}]


def test_shards_of_different_runs_are_refused_and_nothing_is_written(folder, tmp_path):
    ran = cxrgate("merge", folder / "0.duckdb", folder / "other.duckdb", "--db", tmp_path / "all.duckdb", status=2)
    assert "oracle ('implicit', now 'none')" in ran.err
    assert not (tmp_path / "all.duckdb").exists()


def test_excluded_cases_are_not_asked_and_are_recorded_with_their_reasons(tmp_path):
    bundle, db, listing = Bundle(tmp_path), tmp_path / "db", tmp_path / "out.csv"
    with ScriptedEndpoint(bundle.model()) as endpoint:
        command = run_arguments(bundle, endpoint, db, "--exclude", listing)
        listing.write_text("case_id,reason\nnobody,seen in training\n")
        assert "no case has this id" in cxrgate(*command, status=2).err
        listing.write_text("case_id,reason\neffusion_revision_required_0,\n")
        assert "needs a reason" in cxrgate(*command, status=2).err
        listing.write_text("case_id,reason\neffusion_revision_required_0,seen in training\n")
        (tmp_path / "chexpercept/effusion_revision_required_0/detection_qa/xray.png").unlink()
        assert "excluded" in cxrgate(*command, status=0).out
    assert len(endpoint.requests) == 7
    assert query(db, "SELECT case_id, reason FROM exclusions") == [
        {"case_id": "effusion_revision_required_0", "reason": "seen in training"}
    ]


@pytest.mark.parametrize(
    ("count", "sample", "excluded"), [(1, "1 case", "1 case was"), (1200, "1,200 cases", "1,200 cases were")]
)
def test_notes_count_cases_in_the_singular_and_the_plural(count, sample, excluded):
    connection = empty_database()
    add_run(connection, "run", "questions", [{"case_id": "a", "patient": "p"}], {}, with_intervals=False)
    assert caveats(connection, find_run(connection, "run") | {"sample_limit": count, "excluded": count}) == [
        f"This is a sample of {sample} (--limit), not the whole benchmark.",
        f"{excluded} excluded; the view `exclusions` gives the reasons.",
    ]
