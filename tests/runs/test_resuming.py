import asyncio
import contextlib
import signal

import duckdb
import pytest

from support.bundles import Bundle, asked, run_arguments
from support.commands import cxrgate, query, start, wait_until
from support.endpoint import ScriptedEndpoint, completion, error
from support.pictures import picture, png_bytes


@pytest.fixture
def bundle(tmp_path):
    return Bundle(tmp_path)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "results.duckdb"


def counts(db):
    return [tuple(row.values()) for row in query(db, "SELECT planned, completed, failed FROM runs ORDER BY started_at")]


def replies_in_plain_duckdb(db):
    """None for the moment that a load takes."""
    with contextlib.suppress(duckdb.IOException), duckdb.connect(db, read_only=True) as plain:
        return plain.execute("SELECT count(*) FROM responses").fetchall()[0][0]
    return None


def test_a_finished_run_makes_no_calls_and_fresh_starts_another(bundle, db):
    with ScriptedEndpoint(bundle.model()) as endpoint:
        command = run_arguments(bundle, endpoint, db)
        first, second = cxrgate(*command, status=0), cxrgate(*command, "--concurrency", "2", status=0)
        assert len(endpoint.requests) == 16
        assert "made no calls" in second.err
        assert second.out == first.out
        cxrgate(*command, "--fresh", status=0)
        assert len(endpoint.requests) == 32
        assert "-2 was already finished" in cxrgate(*command, status=0).err
        cxrgate(*command, "--temperature", "1", status=0)
    assert counts(db) == [(3, 3, 0)] * 3
    assert not list(db.parent.glob("*.journal/*.jsonl"))


def test_a_failed_call_is_no_answer_and_a_rerun_asks_from_there_on(bundle, db):
    key = "effusion_revision_free_0/location"
    with ScriptedEndpoint(bundle.model({key: error(400, "too long")})) as endpoint:
        assert "too long" in cxrgate(*run_arguments(bundle, endpoint, db), status=3).err
        assert counts(db) == [(3, 2, 1)]
        assert query(db, "SELECT correct FROM responses WHERE outcome = 'failed'") == [{"correct": None}]
        (detection,) = query(db, "FROM step_metrics WHERE step = 'detection'")
        assert (detection["n"], detection["failed"], detection["coverage"]) == (2, 1, pytest.approx(2 / 3))
        assert query(db, "SELECT rank FROM leaderboard") == [{"rank": None}]
        endpoint.reply = bundle.model()
        endpoint.requests.clear()
        cxrgate(*run_arguments(bundle, endpoint, db), status=0)
    assert [asked(body).split("/")[1] for body in endpoint.requests] == ["location", "severity", "comparison"]
    assert query(db, "SELECT count(*) AS n, bool_and(correct) AS right FROM responses") == [{"n": 16, "right": True}]


def test_an_unreadable_image_fails_its_own_case_by_name(bundle, db):
    broken = (
        bundle.folder
        / "chexpercept/effusion_revision_required_0/contour_qa/contour_revision_qa/option_3_mask_answer.png"
    )
    broken.write_bytes(b"not a picture")
    with ScriptedEndpoint(bundle.model()) as endpoint:
        assert str(broken) in cxrgate(*run_arguments(bundle, endpoint, db), status=3).err
        assert counts(db) == [(3, 2, 1)]
        broken.write_bytes(png_bytes())
        cxrgate(*run_arguments(bundle, endpoint, db), status=0)
    assert counts(db) == [(3, 3, 0)]


def test_a_resume_with_anything_else_is_refused_by_name(bundle, db):
    image = bundle.folder / "chexpercept/effusion_lesion_free_0/detection_qa/xray.png"
    with ScriptedEndpoint(bundle.model()) as endpoint, ScriptedEndpoint() as other:
        command = run_arguments(bundle, endpoint, db, "--name", "r")
        cxrgate(*command, status=0)
        for options, named in [
            (("--model", "other"), "model ('m', now 'other')"),
            (("--oracle", "none"), "oracle ('implicit', now 'none')"),
            (("--max-tokens", "9"), "max_tokens"),
            (("--limit", "2"), "limit"),
            (("--endpoint", other.url), "endpoint"),
        ]:
            assert named in cxrgate(*command, *options, status=2).err
        image.write_bytes(image.read_bytes())
        cxrgate(*command, status=0)
        image.write_bytes(png_bytes(picture(99, 8, 8)))
        assert "image data of case effusion_lesion_free_0" in cxrgate(*command, status=2).err
        bundle.cases["effusion_revision_free_0"]["attribute_extraction_qa"]["comparison"]["answer_index"] = 1
        bundle.save()
        assert "differs: data" in cxrgate(*command, status=2).err
    assert (len(endpoint.requests), len(other.requests), counts(db)) == (16, 0, [(3, 3, 0)])


def test_a_run_stops_when_the_model_version_changes_under_it(bundle, db):
    def reply(body):
        return completion("Answer: 1", model="v1" if len(endpoint.requests) <= 4 else "v2")

    with ScriptedEndpoint(reply) as endpoint:
        for _ in range(2):
            ran = cxrgate(*run_arguments(bundle, endpoint, db, "--concurrency", "1"), status=3)
            assert "changed from v1 to v2" in ran.err
    assert query(db, "SELECT model_version, count(*) AS n FROM responses GROUP BY ALL") == [
        {"model_version": "v1", "n": 4}
    ]


@pytest.mark.parametrize(
    ("fault", "most_calls"),
    [(lambda: error(401), 4), (lambda: error(429, code="insufficient_quota"), 4), (lambda: error(400), 30)],
)
def test_a_fault_that_every_case_would_meet_stops_the_run_early_and_resumably(tmp_path, db, fault, most_calls):
    bundle = Bundle(tmp_path, paths=["lesion_free"], copies=80)
    with ScriptedEndpoint(lambda body: "Answer: 2" if len(endpoint.requests) <= 5 else fault()) as endpoint:
        command = run_arguments(bundle, endpoint, db, "--concurrency", "2")
        assert "resumes it" in cxrgate(*command, status=3).err
        assert len(endpoint.requests) <= 5 + most_calls
        endpoint.reply = bundle.model()
        cxrgate(*command, status=0)
    assert counts(db) == [(80, 80, 0)]


def test_no_more_cases_are_in_flight_than_asked_and_long_ones_start_first(tmp_path, db):
    bundle = Bundle(tmp_path, paths=["lesion_free", "revision_required"], copies=5)
    flying, most, full = 0, 0, asyncio.Event()

    async def reply(body):
        nonlocal flying, most
        flying += 1
        most = max(most, flying)
        if flying == 4:
            full.set()
        await asyncio.wait_for(full.wait(), 30)
        await asyncio.sleep(0.002)
        flying -= 1
        return "Answer: 1"

    with ScriptedEndpoint(reply) as endpoint:
        cxrgate(*run_arguments(bundle, endpoint, db, "--concurrency", "4"), status=0)
    assert most == 4
    assert all("revision_required" in asked(body) for body in endpoint.requests[:4])


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_an_interrupted_run_is_visible_meanwhile_and_asks_again_only_what_was_in_flight(bundle, db, ending, status):
    model = bundle.erratic_model()

    async def stalling(body):
        await asyncio.sleep(600 if asked(body).endswith("/location") else 0)
        return model(body)

    with ScriptedEndpoint(stalling) as endpoint:
        command = run_arguments(bundle, endpoint, db, "--name", "r")
        with start(*command) as process:
            try:
                wait_until(lambda: len(endpoint.requests) == 12 and counts(db) == [(3, 1, 0)])
                wait_until(lambda: replies_in_plain_duckdb(db) == 10)
                assert "Another process is writing run r" in cxrgate(*command, status=2).err
            finally:
                process.send_signal(ending)
            _, err = process.communicate(timeout=60)
        assert process.returncode == status
        assert "Traceback" not in err
        interrupted, endpoint.reply = len(endpoint.requests), model
        cxrgate(*command, status=0)
        assert len(endpoint.requests) == interrupted + 6
        resumed = {asked(body): body for body in endpoint.requests}
        endpoint.requests.clear()
        cxrgate(*run_arguments(bundle, endpoint, db, "--name", "whole"), status=0)
    assert resumed == {asked(body): body for body in endpoint.requests}


def test_after_fresh_a_gate_cannot_judge_the_old_run_by_mistake(bundle, db):
    (policy := db.with_name("policy.yaml")).write_text(
        "require: [{metric: coverage, at_least: 1}]\nallow: {patients_at_least: 1}"
    )
    with ScriptedEndpoint(bundle.model()) as endpoint:
        for _ in range(2):
            cxrgate(*run_arguments(bundle, endpoint, db, "--name", "nightly", "--fresh"), status=0)
    assert "nightly-2" in cxrgate("gate", policy, "nightly", "--db", db, status=2).err
    assert cxrgate("gate", policy, "nightly-1", "--db", db, "--format", "json").json()[0]["run"] == "nightly"
    assert "is taken" in cxrgate("rescore", "nightly-2", "--name", "nightly", "--db", db, status=2).err


def test_cases_that_fail_again_do_not_stop_a_rerun_or_cost_it_its_intervals(tmp_path, db):
    bundle = Bundle(tmp_path, paths=["lesion_free"], copies=60)
    with ScriptedEndpoint(lambda body: error(400) if int(asked(body).split("/")[0][-1]) % 2 else "2") as endpoint:
        command = run_arguments(bundle, endpoint, db, "--concurrency", "1")
        for _ in range(2):
            assert "30 of 60 cases failed" in cxrgate(*command, status=3).err
        endpoint.reply = lambda body: error(401)
        cxrgate(*command, status=3)
    assert query(db, "SELECT count(low) AS n FROM depth_metrics") == [{"n": 1}]
