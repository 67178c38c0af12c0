"""What the chart adds to a job: a chosen last shard, rollbacks, S3, monitoring, metrics and retention."""

import errno
import itertools
import json
import os
from pathlib import Path

import duckdb
import pytest
from prometheus_client import generate_latest

from cxrgate.errors import InputError
from cxrgate.job import waiting
from cxrgate.job.faults import may_pass
from cxrgate.job.metrics import Verdicts
from cxrgate.job.results import Volume, open_results
from cxrgate.job.retention import delete_old_runs
from cxrgate.job.rollback import address_of, rolled_back_to
from cxrgate.job.spec import Job
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.wire import CONFIGURATIONS_VARIABLE
from cxrgate_gateway.access import TokenCheck
from support.commands import cxrgate, query
from support.live_scores import write_live_scores
from support.scripted_stores import ScriptedS3
from support.stores import use_environment

RETRY = 75


class WritableS3(ScriptedS3):
    def answer(self, request):
        key = request.path.removeprefix("/cxr").removeprefix("/")
        if request.method == "PUT":
            self.files[key] = request.body
        elif request.method == "DELETE":
            del self.files[key]
        elif "delimiter" in request.query:
            folders = {"/".join(name.split("/")[:2]) for name in self.files}
            items = "".join(f"<CommonPrefixes><Prefix>{name}/</Prefix></CommonPrefixes>" for name in folders)
            return 200, {}, f"<ListBucketResult>{items}</ListBucketResult>".encode()
        else:
            return super().answer(request)
        return 200, {}, b""


def test_shards_on_separate_disks_give_no_pass_and_only_their_own_model_answers(pods, faults, monkeypatch):
    chosen = ["--last-shard-concludes", "--gateway-wait", "0", "--shard", "1/2"]
    monkeypatch.setenv(CONFIGURATIONS_VARIABLE, "a c")
    assert "another configuration" in pods.run(*chosen, status=RETRY).err
    assert not pods.endpoint.requests
    monkeypatch.setenv(CONFIGURATIONS_VARIABLE, "a")
    faults["run"] = 0
    assert "do not share this volume" in pods.run(*chosen, status=RETRY).err


def test_a_rollback_repeats_a_verdict_unless_the_address_was_tested_since(pods, faults):
    def run(uid, fingerprint, attempt, status, *more):
        return pods.run("--fingerprint", fingerprint, "--attempt", attempt, *more, uid=uid, status=status)

    run("1", "old", "first", 0)
    faults["run"] = -9
    run("2", "new", "second", RETRY)
    (pods.results / "job-2" / "shards").mkdir()
    pods.endpoint.requests.clear()
    assert "repeats the verdict of run job-1" in run("3", "old", "first", 0).err
    assert not pods.endpoint.requests
    assert {path.name for path in (pods.results / "job-2").glob("[!.]*")} == {"progress.jsonl", "logs"}
    assert "signal 9" in (pods.results / "job-2" / "logs" / "0.txt").read_text()
    assert "has replaced this one" in run("2", "new", "second", 2).err
    for uid, attempt in ("4", "third"), ("5", "first"):
        faults["run"] = -9
        run(uid, "old", attempt, RETRY)
    faults["run"] = -9
    run("6", "new", "fourth", RETRY, "--declared-version=2")
    assert Volume(pods.results).progress("job-6").first("declared_version") == "2"


@pytest.mark.parametrize(
    ("evaluation", "since", "repeats"),
    [
        ("release", {"address": "other", "verdict": "fail", "declared_version": "2"}, True),
        ("nightly", {"address": "a", "verdict": "pass", "declared_version": "2"}, True),
        ("release", {"address": "a", "verdict": "fail"}, False),
        ("nightly", {"address": "a", "verdict": "fail"}, False),
        ("release", {"address": "a", "verdict": "pass", "declared_version": "2"}, False),
        ("release", {"declared_version": "2"}, False),
    ],
)
def test_a_rollback_repeats_no_pass_after_signs_of_new_weights(tmp_path, monkeypatch, evaluation, since, repeats):
    results, own = Volume(tmp_path), {"release": "r", "evaluation": "release", "fingerprint": "old", "attempt": "1"}
    results.record("first", 0, started=0, version="", address="a", verdict="pass", report="r", **own)
    results.record("later", 0, started=0, release="r", evaluation=evaluation, fingerprint="new", report="r", **since)
    job = Job(run="again", results=results, shard=(0, 1), model=None, arguments=[], **own)
    assert not rolled_back_to(job, "", "a")  # its database is gone
    monkeypatch.setattr(Volume, "stored_name", lambda _, run: run)
    assert bool(rolled_back_to(job, "", "a")) == repeats
    assert not rolled_back_to(job, "", address_of(pb.Model(failure={"kind": pb.FAILURE_KIND_UNAUTHORIZED})))


def test_a_sibling_stands_for_this_release_s_run_of_the_awaited_settings(tmp_path, monkeypatch):
    results, passed = Volume(tmp_path), {"started": 0, "evaluation": "base", "verdict": "pass", "report": "r"}
    monkeypatch.setattr(Volume, "stored_name", lambda _, run: run if run != "base" else None)
    monkeypatch.setattr("time.time", itertools.count(1).__next__)

    def baseline(after):
        job = Job(run="j", results=results, shard=(0, 1), model=None, arguments=[], evaluation="e", after=after)
        return waiting.wait_for_baseline(job, "base")

    results.record("foreign", 0, release="other", **passed)
    results.record("failed", 0, release="", fingerprint="c", **passed | {"verdict": "fail"})
    with pytest.raises(InputError, match="neither a run"):
        baseline("c")
    for name in "ab":
        results.record(name, 0, release="", fingerprint=name, **passed)
    assert [baseline(after) for after in ("a", "b", "c", "any")] == ["a", "b", "b", "b"]


def test_a_job_that_is_killed_every_night_is_unfinished_since_the_first(tmp_path, monkeypatch):
    results, since = Volume(tmp_path), []
    verdicts, passed = Verdicts(results, "r", ["e"]), {"verdict": "pass", "report": "r"}
    for night, (fingerprint, facts) in enumerate([("a", passed), ("a", {}), ("a", {}), ("b", {}), ("b", passed)]):
        monkeypatch.setattr("time.time", lambda night=night: night)
        results.record(f"n{night}", 0, started=0, release="r", evaluation="e", fingerprint=fingerprint, **facts)
        verdicts.refresh()
        (gauge,) = [each for each in verdicts.collect() if "unfinished_since" in each.name]
        since.append([sample.value for sample in gauge.samples])
    assert since == [[], [1], [1], [3], []]


def test_retention_leaves_the_unmarked_runs_of_a_release_with_a_longer_name(tmp_path):
    for run in "r-e-1-0a1b2c3d", "r-staging-e-1-0a1b2c3d":
        (tmp_path / run).mkdir()
        (tmp_path / run / "progress.jsonl").write_text('{"verdict": "pass"}\n')
    assert delete_old_runs(Volume(tmp_path), "r", 0, ["e"], []) == ["r-e-1-0a1b2c3d"]


def test_a_job_waits_for_its_sibling_and_takes_no_earlier_run_meanwhile(pods, faults, monkeypatch):
    results, waited = Volume(pods.results), []

    def sibling(run, **facts):
        results.record(run, 0, started=0, release="", evaluation="base", attempt=run, **facts)

    def pause(_, what):
        waited.append(what)
        # The awaited Job dies, and an upgrade repeats it.
        sibling("awaited") if len(waited) == 1 else sibling("new", verdict="pass", report="r")

    sibling("old", verdict="pass", report="r")
    monkeypatch.setattr(Volume, "stored_name", lambda _, run: run if run != "base" else None)
    monkeypatch.setattr(waiting._Wait, "pause", pause)
    faults["run"] = -9
    assert "The baseline is run new." in pods.run("--baseline", "base", "--after", "awaited", status=RETRY).err
    assert len(waited) == 2


@pytest.mark.parametrize(("number", "status", "said"), [(errno.ENOSPC, RETRY, "space"), (errno.EACCES, 2, "chown")])
def test_a_full_volume_is_retried_and_an_unwritable_one_gets_its_fix(pods, monkeypatch, number, status, said):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(Path, "mkdir", refuse)
    assert said in pods.run(status=status).err
    wrapped = InputError("Cannot create the database")
    wrapped.__cause__ = duckdb.IOException(f"Could not write file: {os.strerror(number)}")
    assert may_pass(wrapped) == (status == RETRY)


@pytest.mark.parametrize(("answer", "status"), [(503, RETRY), (403, 2), (400, 2)])
def test_results_in_s3_are_retried_only_while_the_store_is_down(pods, monkeypatch, answer, status):
    with ScriptedS3({}) as s3:
        s3.fault = lambda request: (answer, {}, b"")
        use_environment(monkeypatch, s3.environment)
        assert str(answer) in pods.run("--results", "s3://cxr/results", status=status).err


@pytest.mark.parametrize("in_s3", [False, True])
def test_an_alarm_is_told_to_the_webhook_and_metrics_and_its_reference_is_spared(in_s3, tmp_path, faults, monkeypatch):
    write_live_scores(tmp_path)
    with WritableS3({}) as s3:
        hook = {"CXRGATE_WEBHOOK_URL": f"{s3.address}/hook", "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required"}
        use_environment(monkeypatch, s3.environment | hook)
        s3.fault = lambda request: request.method == "POST" and (204, {}, b"")
        location = "s3://cxr/results" if in_s3 else str(tmp_path / "results")

        def job(name, *more, status):
            own = ["--results", location, "--release", "r", "--name", name, "--uid", "1", "--evaluation", name]
            files = [tmp_path / f"{name}-{each}.csv" for each in ("list", "scores")]
            cxrgate("job", *own, "--import", *more, "--", "classify", *files, status=status)

        job("accepted", status=0)
        faults["monitor"] = 1
        job("live", "--reference", "accepted", status=RETRY)
        job("live", "--reference", "accepted", status=1)
        sent = [json.loads(request.body) for request in s3.requests if request.method == "POST"]
        assert [(each["verdict"], each["baseline"]) for each in sent] == [("pass", None), ("alarm", "accepted-1")]
        with open_results(location) as results:
            verdicts = Verdicts(results, "r", ["accepted", "live"])
            verdicts.refresh()
            page = generate_latest(verdicts).decode()
            assert 'cxrgate_evaluation_verdict{evaluation="live",verdict="alarm"} 1.0' in page
            assert 'cxrgate_evaluation_verdict{evaluation="live",verdict="fail"} 0.0' in page
            assert delete_old_runs(results, "r", 1, [], []) == delete_old_runs(results, "other", 0, [], []) == []
            assert delete_old_runs(results, "r", 0, ["live"], []) == []
            # In S3 the live run's own database holds the accepted run too.
            name, kept, deleted = ("live-1", "live-1", "accepted-1") if in_s3 else ("accepted", "accepted-1", "live-1")
            assert (delete_old_runs(results, "r", 0, [], [name]), results.runs()) == ([deleted], [kept])
        with open_results(location) as results:
            results.load(results.db(kept))
            assert query(results.db(kept), "SELECT run FROM runs") == [{"run": kept}]


def test_the_gateway_accepts_a_token_that_replaced_the_one_it_began_with():
    held = ["first"]
    check = TokenCheck([lambda: held[-1]])
    held.append("second")
    assert [check._accepts(f"Bearer {token}") for token in (*held, "third")] == [True, True, False]
