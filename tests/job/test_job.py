import asyncio
import json
import signal

import pytest

from cxrgate.job import pod as pod_module
from support.bundles import asked
from support.commands import cxrgate, query, start, wait_until
from support.endpoint import error
from support.scripted_stores import ScriptedS3
from support.servers import free_port
from support.stores import use_environment

RETRY = 75
RELATIVE = "require: [{metric: depth, no_worse_than_baseline_by: 0.1}]\n"


def verdicts(pods):
    rows = query(pods.db, "SELECT run, verdict, baseline FROM stored_verdicts ORDER BY decided_at")
    return [tuple(row.values()) for row in rows]


def test_of_shards_that_finish_at_once_exactly_one_concludes_and_an_evicted_one_resumes(pods):
    wrong, released = pods.bundle.model({"detection": "Answer: 2"}), []

    async def reply(body):
        while not released and asked(body).endswith("/comparison"):
            await asyncio.sleep(0.01)
        return wrong(body)

    def at_the_last_question():
        return sum(asked(body).endswith("/comparison") for body in pods.endpoint.requests)

    def pod(index):
        return start(*pods.command("--shard", f"{index}/2"))

    pods.endpoint.reply = reply
    shards = [pod(index) for index in range(2)]
    wait_until(lambda: at_the_last_question() == 12)
    shards[0].send_signal(signal.SIGTERM)
    shards[0].communicate()
    assert shards[0].returncode == 143
    shards[0] = pod(0)
    wait_until(lambda: at_the_last_question() > 12)
    released.append(True)
    said = [shard.communicate()[1] for shard in shards]

    assert sorted(shard.returncode for shard in shards) == [0, 1], said
    assert verdicts(pods) == [("job-00000001", "fail", None)]
    assert sum(asked(body).endswith("/detection") for body in pods.endpoint.requests) == 12
    assert query(pods.db, "SELECT completed, tags FROM runs") == [{"completed": 12, "tags": {"evaluation": "release"}}]
    kept = {path.name for path in pods.folder.glob("[!.]*")}
    assert kept == {"report.html", "verdict.json", "junit.xml", "progress.jsonl", "logs"}
    assert json.loads((pods.folder / "verdict.json").read_text())[0]["registered"]


def test_a_crash_or_a_kill_at_any_step_is_retried_and_never_taken_for_a_verdict(pods, faults):
    for step, status in [("run", -9), ("run", 1), ("run", 3), ("gate", -9), ("gate", 1), ("gate", 3), ("report", 1)]:
        faults[step] = status
        assert "no verdict" in pods.run(status=RETRY).err
        assert not (pods.folder / "report.html").exists()
    pods.run(status=0)
    assert (pods.folder / "report.html").exists()
    assert verdicts(pods) == [("job-00000001", "pass", None)]
    assert len(pods.endpoint.requests) == len(pods.bundle.truth)


def test_a_second_job_in_one_process_stores_each_line_of_its_log_once(pods, faults, monkeypatch):
    def twice(job, run_job=pod_module.run_job):
        for _ in range(2):
            faults["run"] = -9
            status = run_job(job)
        return status

    monkeypatch.setattr(pod_module, "run_job", twice)
    pods.run(status=RETRY)
    assert (pods.folder / "logs" / "0.txt").read_text().count("no verdict") == 1


def test_a_pod_that_is_replaced_after_the_verdict_ends_with_the_same_one(pods, faults):
    pods.policy.write_text("require: [{metric: detection_sensitivity, at_least: 0.99}]\n")
    pods.run(status=3)
    pods.run(status=3)
    assert verdicts(pods) == [("job-00000001", "inconclusive", None)]


def test_each_job_has_its_own_run_and_is_held_to_the_newest_that_passed(pods, faults):
    assert "no policy to meet" in pods.run(policy=False, status=0).err
    assert (pods.folder / "report.html").exists()
    pods.policy.write_text(RELATIVE)
    pods.endpoint.reply = pods.bundle.model({"contour_evaluation": "Answer: 1"})
    pods.run("--baseline", "release", uid="00000002", status=1)
    assert verdicts(pods) == [("job-00000002", "fail", "job-00000001")]
    for uid, name, run in [("00000003", "release", "job-00000001"), ("00000004", "job-00000002", "job-00000002")]:
        faults["run"] = -9
        assert f"The baseline is run {run}." in pods.run("--baseline", name, uid=uid, status=RETRY).err


def test_cases_that_keep_failing_are_retried_and_then_count_against_the_coverage(pods, faults):
    right = pods.bundle.model()
    pods.endpoint.reply = lambda body: error(400) if "free_0/" in asked(body) else right(body)
    pods.run(policy=False, status=RETRY)
    pods.run(policy=False, status=RETRY)
    assert not pods.db.exists()
    pods.run(policy=False, status=3)
    assert query(pods.db, "SELECT completed, failed FROM runs") == [{"completed": 11, "failed": 1}]
    assert (pods.folder / "report.html").exists()


def test_a_gateway_or_a_model_that_is_down_is_retried(pods, faults):
    assert "Waiting for the model down" in pods.run("--gateway-wait", "2", model="down", status=RETRY).err
    pods.address = f"127.0.0.1:{free_port()}"
    assert "Cannot reach the gateway" in pods.run("--gateway-wait", "0", status=RETRY).err


def test_a_store_that_is_down_is_retried(pods, monkeypatch):
    with ScriptedS3({}) as s3:
        s3.fault = lambda request: (503, {}, b"")
        use_environment(monkeypatch, s3.environment)
        cxrgate(*pods.command()[:-1], "s3://cxr/bundle", status=RETRY)
    assert s3.requests


def test_a_shard_with_no_cases_counts_and_a_policy_that_does_not_fit_still_gets_a_report(pods, faults):
    pods.policy.write_text("require: [{metric: dept, at_least: 1}]\n")
    pods.run("--shard", "1/2", task=["--limit", "1"], status=0)
    assert not pods.db.exists()
    pods.run("--shard", "0/2", task=["--limit", "1"], status=2)
    assert query(pods.db, "SELECT status FROM runs") == [{"status": "complete"}]
    assert (pods.folder / "report.html").exists()


@pytest.mark.parametrize(
    ("more", "options", "policy", "said"),
    [
        ([], {"model": "misspelt"}, None, "misspelt"),
        ([], {"task": ["--oracle", "sometimes"]}, None, "a retry cannot mend"),
        ([], {"task": ["--db=other.duckdb"]}, None, "decides --db itself"),
        ([], {"task": ["--dry-run"]}, None, "decides --dry-run itself"),
        ([], {"uid": "../../x"}, None, "cannot name a folder"),
        ([], {}, "require: []", "one or more rules"),
        ([], {}, RELATIVE, "name the baseline"),
        (["--baseline", "release"], {}, RELATIVE, "neither a run"),
        (["--baseline", "release"], {"policy": False}, None, "only by a policy"),
        (["--endpoint", "http://127.0.0.1/v1"], {}, None, "share a gateway"),
        (["--study", "absent.yaml"], {}, None, "cannot read the study"),
    ],
)
def test_bad_input_ends_the_job_before_any_call(pods, faults, more, options, policy, said):
    if policy:
        pods.policy.write_text(policy)
    assert said in pods.run(*more, **options, status=2).err
    assert not pods.endpoint.requests
