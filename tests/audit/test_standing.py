"""No way of stopping, narrowing or repeating an audit gets a bad model past a policy."""

import base64
import json
import shutil
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import duckdb
import grpc
import numpy as np
import pytest
from tritonclient.grpc import service_pb2, service_pb2_grpc

from cxrgate.audit import auditing, leakage
from cxrgate.audit.findings import Observation, judge
from cxrgate.stats.estimate import Interval
from cxrgate.stats.means import mean_difference
from support.commands import cxrgate, query, start
from support.endpoint import ScriptedEndpoint, completion, error, last_text
from support.pictures import decoded, png_bytes

CASES = 200
RULES = """require:
  - {metric: audit_flags, at_most: 0}
  - {metric: audit_flags, every: probe, at_most: 0}
  - {metric: accuracy_change, every: probe, at_least: -0.05}
"""


def is_perturbed(body):
    (url,) = (part["image_url"]["url"] for part in body["messages"][-1]["content"] if "image_url" in part)
    return np.ptp(decoded(base64.b64decode(url.split(",")[1]))) > 0


class Study:
    """A run of questions on plain pictures, whose model is right unless `under_noise` says otherwise."""

    def __init__(self, folder, endpoint):
        self.folder, self.endpoint, self.db = folder, endpoint, folder / "db"
        self.asked = Counter()
        self.under_noise = lambda question: "Yes"
        endpoint.reply = self._reply

    def _reply(self, body):
        noisy = is_perturbed(body)
        self.asked[noisy, last_text(body)] += 1
        return self.under_noise(last_text(body)) if noisy else "Yes"

    def run(self, questions, *options):
        model = ("--endpoint", self.endpoint.url, "--model", "m", "--name", "r")
        cxrgate("run", "questions", questions, *model, "--db", self.db, *options, status=0)

    def command(self, *options, probes="noise_4"):
        return ("audit", "r", "--db", self.db, "--probes", probes, "--no-leakage", "--format", "json", *options)

    def audit(self, *options, probes="noise_4", status=0):
        return cxrgate(*self.command(*options, probes=probes), status=status)

    def findings(self):
        return {row["probe"]: row for row in query(self.db, "FROM audit_findings WHERE run = 'r'")}

    def results(self):
        return {probe: row["result"] for probe, row in self.findings().items()}

    def gate(self, rules=RULES):
        """The result of each rule, by its metric and probe."""
        (self.folder / "policy.yaml").write_text(rules)
        ran = cxrgate("gate", self.folder / "policy.yaml", "r", "--db", self.db, "--format", "json")
        assert ran.out, ran.err
        return {(row["metric"], row["group_value"]): row["result"] for row in json.loads(ran.out)}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("standing")
    (folder / "plain.png").write_bytes(png_bytes(np.full((16, 16), 100, np.uint8)))
    lines = ({"image": "plain.png", "question": f"Is {at} so?", "answer": "yes", "patient": at} for at in range(CASES))
    (folder / "q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with ScriptedEndpoint() as endpoint:
        study = Study(folder, endpoint)
        study.run(folder / "q.jsonl")
        yield study


@pytest.fixture
def study(finished, tmp_path):
    shutil.copyfile(finished.db, tmp_path / "db")
    return Study(tmp_path, finished.endpoint)


def test_an_audit_whose_endpoint_stops_passes_nothing_until_it_is_resumed(study):
    study.endpoint.reply = lambda body: error(402, "The quota is spent.", code="insufficient_quota")
    assert cxrgate(*study.command()).status in (2, 3)
    assert set(study.gate().values()) == {"inconclusive"}

    study = Study(study.folder, study.endpoint)
    assert "noise_4" in study.audit(probes="repeat").err
    passed = {rule for rule, result in study.gate().items() if result == "pass"}
    assert passed == {("audit_flags", "repeat"), ("accuracy_change", "repeat")}
    cxrgate("report", "r", "--db", study.db, "--out", study.folder / "report.html", status=0)
    assert "The noise_4 check is unfinished" in (study.folder / "report.html").read_text()

    study.audit()
    assert set(study.gate().values()) == {"pass"}
    assert (len(study.asked), set(study.asked.values())) == (200, {1})


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_an_audit_that_is_stopped_in_a_probe_leaves_it_and_the_later_ones_unfinished(study, stop):
    reached, stopped = threading.Event(), threading.Event()
    study.under_noise = lambda question: (reached.set(), stopped.wait(120), "Yes")[-1]
    with start(*study.command(probes="noise_4,jpeg_10")) as process:
        assert reached.wait(300)
        process.send_signal(stop)
        stopped.set()
        process.communicate()
    assert {probe for (_, probe), result in study.gate().items() if result == "inconclusive"} == {
        *(None, "noise_4", "jpeg_10")
    }
    assert study.results() == {"repeat": "clear", "noise_4": "inconclusive", "jpeg_10": "inconclusive"}


def test_an_audit_that_is_stopped_in_the_leakage_screen_passes_nothing(study, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(leakage, "fingerprint_files", interrupt)
    assert cxrgate("audit", "r", "--db", study.db, "--probes", "repeat").status
    assert study.results() == dict.fromkeys(("repeat", "copies_within", "patients_within"), "inconclusive")
    assert set(study.gate().values()) == {"inconclusive"}


def missing_the_first_two(study):
    missed = set()

    def answer(question):
        missed.update([question] if len(missed) < 2 else [])
        return "No" if question in missed else "Yes"

    study.under_noise = answer


def test_only_an_unsettled_probe_is_enlarged_and_nothing_is_asked_twice(study):
    missing_the_first_two(study)
    study.audit("--sample", 100)
    assert study.gate()["audit_flags", "noise_4"] == "inconclusive"
    assert "a larger --sample" in study.findings()["noise_4"]["finding"]
    assert "cap of 200 cases" in study.audit().err
    assert {probe: row["n"] for probe, row in study.findings().items()} == {"repeat": 100, "noise_4": CASES}
    assert (len(study.asked), set(study.asked.values())) == (100 + CASES, {1})
    assert set(study.gate().values()) == {"pass"}
    assert query(study.db, "SELECT DISTINCT status FROM runs") == [{"status": "complete"}]


def test_enlarging_resumes_and_stops_at_the_cap(study, monkeypatch):
    monkeypatch.setattr(auditing, "SAMPLE_SIZES", (80, 100))
    missing_the_first_two(study)
    answer, spent = study.under_noise, error(402, "The quota is spent.", code="insufficient_quota")
    study.under_noise = lambda question: spent if len(study.asked) > 170 else answer(question)
    study.audit("--concurrency", 1, status=3)
    assert "unfinished" in study.findings()["noise_4"]["finding"]
    study.under_noise = answer
    study.audit()
    finding = study.findings()["noise_4"]
    assert (finding["result"], finding["n"]) == ("inconclusive", 100)
    assert "cap of 100 cases" in finding["finding"]
    assert (len(study.asked), study.asked.total()) == (180, 181)


def test_another_seed_or_a_tiny_sample_adds_to_the_evidence_and_replaces_none(study):
    study.under_noise = lambda question: "No"
    study.audit("--sample", 30)
    study.under_noise = lambda question: "Yes"
    for options in ("--sample", 1), ("--seed", 1, "--sample", 80):
        study.audit(*options)
        results = study.gate()
        assert (results["audit_flags", None], results["accuracy_change", "noise_4"]) == ("fail", "fail")


def test_an_audit_of_one_shard_does_not_stand_for_the_whole_run(finished, tmp_path):
    study, questions = Study(tmp_path, finished.endpoint), finished.folder / "q.jsonl"
    study.run(questions, "--shard", "0/2")
    cxrgate("audit", "r", "--db", study.db, "--probes", "repeat", status=0)
    study.run(questions, "--shard", "1/2")
    assert "part of the run" in study.findings()["repeat"]["finding"]
    assert {probe for (_, probe), result in study.gate().items() if result == "pass"} == {"patients_within"}
    cxrgate("audit", "r", "--db", study.db, "--probes", "repeat", status=0)
    assert set(study.gate().values()) == {"pass"}


def test_a_leak_outlives_a_screen_with_other_training_data_or_none(study):
    for name, patient in ("real", 7), ("other", 999):
        (study.folder / f"{name}.csv").write_text(f"patient\n{patient}\n")
    for training in ("--train", study.folder / "real.csv"), ("--train", study.folder / "other.csv"), ():
        cxrgate("audit", "r", "--db", study.db, "--probes", "none", *training, status=0)
        assert study.gate("require: [{metric: audit_flags, at_most: 0}]") == {("audit_flags", None): "fail"}
    assert query(study.db, "SELECT other FROM audit_leaks") == [{"other": "7"}]


def test_what_store_format_1_holds_of_an_audit_is_held_to_the_same_standard(study):
    study.audit()
    shutil.copyfile(study.db, study.folder / "whole")
    noise = "WHERE probe = 'noise_4'"
    for stored, expected in {
        "SELECT 1": "pass",
        f"DELETE FROM stored_audit_findings {noise}; DELETE FROM stored_audit_metrics {noise}": "inconclusive",
        f"UPDATE stored_audit_metrics SET low = -0.099, high = 0.070 {noise}": "inconclusive",
        f"UPDATE stored_runs SET started_at = TIMESTAMP '2999-01-01' {noise}": "inconclusive",
        "UPDATE stored_results SET ended_at = TIMESTAMP '2999-01-01' WHERE run = 'r'": "inconclusive",
    }.items():
        shutil.copyfile(study.folder / "whole", study.db)
        with duckdb.connect(study.db) as connection:
            connection.execute(f"UPDATE stored_audit_findings SET run_completed = NULL; {stored}")
        results = study.gate()
        assert (results["audit_flags", None], results["accuracy_change", "noise_4"]) == (expected, expected), stored


def test_a_classifier_that_gives_no_score_for_some_noisy_images_is_not_cleared(tmp_path):
    def reply(body):
        (url,) = (part["image_url"]["url"] for part in body["messages"][-1]["content"] if "image_url" in part)
        level = decoded(base64.b64decode(url.split(",")[1])).mean()
        if is_perturbed(body) and level > 220:
            return "I cannot say."
        yes = 0.9 if level > 128 else 0.1
        return completion("Yes", logprobs=[{"Yes": yes, "No": 1 - yes}])

    for at in range(100):
        (tmp_path / f"{at}.png").write_bytes(png_bytes(np.full((16, 16), 240 if at == 1 else 50 + at % 2 * 130, "u1")))
    (tmp_path / "labels.csv").write_text("image,Mass\n" + "".join(f"{at}.png,{at % 2}\n" for at in range(100)))
    with ScriptedEndpoint() as endpoint:
        study = Study(tmp_path, endpoint)
        endpoint.reply = reply
        model = ("--endpoint", endpoint.url, "--model", "m", "--name", "r", "--db", study.db)
        cxrgate("run", "classify", tmp_path / "labels.csv", "--images", tmp_path, *model, status=0)
        study.audit(probes="noise_4,gamma_0.8")
    assert study.results() == {"repeat": "clear", "noise_4": "inconclusive", "gamma_0.8": "clear"}
    assert "1 cases lost a score" in study.findings()["noise_4"]["finding"]


class Outliner(service_pb2_grpc.GRPCInferenceServiceServicer):
    """Outlines what is bright, but for the last of its rows once the picture is noisy."""

    def ModelMetadata(self, request, context):
        inputs = [{"name": "image", "datatype": "FP32", "shape": [1, 16, 16]}]
        outputs = [{"name": "mask", "datatype": "UINT8", "shape": [16, 16]}]
        return service_pb2.ModelMetadataResponse(name=request.name, versions=["1"], inputs=inputs, outputs=outputs)

    def ModelConfig(self, request, context):
        return service_pb2.ModelConfigResponse(config={"name": request.name})

    def ModelInfer(self, request, context):
        pixels = np.frombuffer(request.raw_input_contents[0], np.float32).reshape(16, 16)
        mask = pixels > 0.5
        mask[7] &= len(np.unique(pixels)) <= 2
        outputs = [{"name": "mask", "datatype": "UINT8", "shape": [16, 16]}]
        contents = [mask.astype(np.uint8).tobytes()]
        return service_pb2.ModelInferResponse(model_version="1", outputs=outputs, raw_output_contents=contents)


def test_empty_masks_do_not_dilute_a_fall_in_dice(tmp_path):
    for at in range(150):
        mask = np.zeros((16, 16), np.uint8)
        mask[4:8, 4:8] = at % 10 == 0
        (tmp_path / f"{at}.png").write_bytes(png_bytes(40 + 180 * mask))
        # Every other truth is a pixel larger than the model's outline, so that Dice has more than two values.
        mask[8, 4] = at % 20 == 0
        (tmp_path / f"mask{at}.png").write_bytes(png_bytes(255 * mask))
    (tmp_path / "masks.csv").write_text("image,mask\n" + "".join(f"{at}.png,mask{at}.png\n" for at in range(150)))
    db = ("--db", tmp_path / "db")
    with ThreadPoolExecutor(2) as pool:
        server = grpc.server(pool)
        service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(Outliner(), server)
        model = ("--endpoint", f"triton://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", "--model", "m")
        server.start()
        try:
            cxrgate("run", "segment", tmp_path / "masks.csv", *model, "--name", "r", *db, status=0)
            findings = cxrgate("audit", "r", "--probes", "noise_4", "--no-leakage", *db, "--format", "json").json()
        finally:
            server.stop(None).wait()
    assert findings[0]["result"] != "flagged"
    assert findings[1]["result"] != "clear"
    (row,) = query(tmp_path / "db", "FROM audit_metrics WHERE probe = 'noise_4' AND metric = 'dice'")
    expected = (7 * (24 / 28 - 1) + 8 * (24 / 29 - 32 / 33)) / 15
    assert (row["n"], row["patients"], row["change"]) == (15, 15, pytest.approx(expected))
    (tmp_path / "policy.yaml").write_text("require: [{metric: dice_change, probe: noise_4, at_least: -0.05}]")
    assert cxrgate("gate", tmp_path / "policy.yaml", "r", *db).status not in (0, 2)


def judged(probe, change):
    same = Interval(1, 0.97, 1)
    return judge(Observation(probe, 100, 0, 100, "accuracy", change, same, Interval(0, -0.03, 0.03))).result


@pytest.mark.parametrize("probe", ["repeat", "reordered", "noise_4"])
def test_clear_needs_an_interval_that_rules_out_a_fall_of_five_points(probe):
    assert judged(probe, Interval(-0.01, -0.099, 0.070)) == "inconclusive"
    assert judged(probe, Interval(-0.01, -0.049, 0.070)) == "clear"


def false_clears(gained, audits):
    """The share of audits, with all their looks, that clear a model whose accuracy truly falls by 0.05."""
    random, cleared = np.random.default_rng(0), 0
    for _ in range(audits):
        gain = random.choice([1, -1, 0], auditing.SAMPLE_SIZES[-1], p=[gained, gained + 0.05, 0.95 - 2 * gained])
        before, after = (gain <= 0).astype(float), (gain >= 0).astype(float)
        changes = (mean_difference(before[:n], after[:n], np.arange(n)).interval() for n in auditing.SAMPLE_SIZES)
        results = (judged("noise_4", change) for change in changes)
        cleared += next((result for result in results if result != "inconclusive"), None) == "clear"
    return cleared / audits


@pytest.mark.parametrize("gained", [0, 0.05])
def test_looking_three_times_rarely_clears_a_fall_of_five_points(gained):
    assert false_clears(gained, audits=150) <= 0.08
