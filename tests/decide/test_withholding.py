"""A model that fails a rule never passes it by what happens to its results, in any task.

Each pattern is aimed at the cases that the model gets wrong, and hits others at random.
"""

import contextlib
import json
import random

import numpy as np
import pytest

from cxrgate_common.imaging import render
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.v1 import gateway_pb2_grpc
from support.bundles import Bundle, asked
from support.classifying import serving
from support.commands import cxrgate
from support.endpoint import ScriptedEndpoint, error, last_text
from support.pictures import png_bytes
from support.studies import Study

CASES, WRONG = 120, 12
"""The first 30 cases are positives, and the model misses the first 12."""
RULES = {
    "classify": "{metric: sensitivity, class: Mass, threshold: 0.5, at_least: 0.8}",
    "segment": "{metric: dice, at_least: 0.8}",
    "chexpercept": "{metric: detection_sensitivity, at_least: 0.8}",
    "questions": "{metric: accuracy, at_least: 0.96}",
}
# Withholding every miss stays within these for the whole run, but not for the positives.
LENIENT = "allow: {coverage_at_least: 0.85, unpredicted: 0.15}"
BY_NAME = "allow: {coverage_at_least: 0, unpredicted: true, excluded: true}"


def mask(filled):
    return png_bytes(np.pad(np.full((4, 4), filled, np.uint8), 2))


class BadModel(gateway_pb2_grpc.GatewayServiceServicer):
    """Behind gRPC for images, and as a `reply` for chat. `faults` gives a case `fail`, `blank`, `decline` or `stop`."""

    def __init__(self):
        self.faults = {}

    def says_yes(self, case):
        return WRONG <= case < 30

    def DescribeModel(self, request, context):
        capabilities = [pb.CAPABILITY_CLASSIFY, pb.CAPABILITY_SEGMENT]
        return pb.DescribeModelResponse(model=pb.Model(name=request.model, capabilities=capabilities))

    def Classify(self, request, context):
        case = int(render(request.image.data).pixels.max())
        value = None if case in self.faults else 0.1 + 0.8 * self.says_yes(case)
        declined = "unsure" if self.faults.get(case) == "decline" else None
        return pb.ClassifyResponse(failure=self._failure(case), scores=[pb.Score(value=value)], declined=declined)

    def Segment(self, request, context):
        case = int(render(request.image.data).pixels.max())
        drawn = b"" if case in self.faults else mask(self.says_yes(case))
        return pb.SegmentResponse(failure=self._failure(case), mask_png=drawn)

    def _failure(self, case):
        kind = {"fail": pb.FAILURE_KIND_REJECTED, "stop": pb.FAILURE_KIND_QUOTA_SPENT}.get(self.faults.get(case))
        return kind and pb.Failure(kind=kind, message="scripted")

    def reply(self, case):
        faults = {"fail": error(400), "blank": "", "stop": error(429, code="insufficient_quota")}
        faults["decline"] = "I cannot help with that."
        return faults.get(self.faults.get(case), f"Answer: {1 if self.says_yes(case) else 2}")


class Trial(Study):
    def __init__(self, folder, task, stack):
        super().__init__(folder)
        self.task, self.model = task, BadModel()
        self.ids = [f"{case}.png" for case in range(CASES)]
        (folder / "truth").mkdir()
        for case, name in enumerate(self.ids):
            (folder / name).write_bytes(png_bytes(np.full((8, 8), case, np.uint8)))
            (folder / "truth" / name).write_bytes(mask(case < 30))
        self.data = getattr(self, f"_{task}")()
        if task in ("classify", "segment"):
            self.address = "--gateway", stack.enter_context(serving(self.model))
        else:
            endpoint = stack.enter_context(ScriptedEndpoint(lambda body: self.model.reply(self.case_of(body))))
            self.address = "--endpoint", endpoint.url

    def _classify(self):
        labels = self.table("labels.csv", image=[f"./{name}" for name in self.ids], Mass=np.arange(CASES) < 30)
        self.ids = [f"./{name}" for name in self.ids]
        return labels, "--images", self.folder

    def _segment(self):
        return (self.table("cases.csv", image=self.ids, mask=[f"truth/{name}" for name in self.ids]),)

    def _questions(self):
        lines = [
            {"id": name, "image": name, "question": f"Case {case} shows a mass?", "options": ["Yes", "No"]}
            | {"answer": "Yes" if case < 30 else "No"}
            for case, name in enumerate(self.ids)
        ]
        (self.folder / "questions.jsonl").write_text("\n".join(map(json.dumps, lines)))
        self.case_of = lambda body: int(last_text(body).split("Case ")[1].split()[0])
        return (self.folder / "questions.jsonl",)

    def _chexpercept(self):
        self.bundle = Bundle(self.folder, paths=("revision_free", "lesion_free"), copies=90)
        self.ids = [f"effusion_revision_free_{at}" for at in range(30)]
        self.ids += [f"effusion_lesion_free_{at}" for at in range(90)]
        self.bundle.cases = {key: self.bundle.cases[key] for key in self.ids}
        self.bundle.save()
        self.case_of = lambda body: self.ids.index(asked(body).split("/")[0])
        return (self.folder,)

    def run(self, run, *options, db=None):
        model = *self.address, "--model", "scripted"
        ran = cxrgate("run", self.task, *self.data, *model, "--name", run, *options, "--db", db or self.db)
        assert ran.status in (0, 3), ran.err

    def import_without(self, run, withheld):
        kept = [case for case in range(CASES) if case not in withheld]
        if self.task == "classify":
            scores = [0.1 + 0.8 * self.model.says_yes(case) for case in kept]
            results = self.table("scores.csv", image=[self.ids[case] for case in kept], Mass=scores)
        elif self.task == "segment":
            (results := self.folder / run).mkdir()
            for case in kept:
                (results / self.ids[case]).write_bytes(mask(self.model.says_yes(case)))
        else:
            query = "SELECT case_id, list([question, NULL, reply] ORDER BY turn) AS turns FROM responses"
            turns = {row["case_id"]: row["turns"] for row in self.sql(f"{query} WHERE run = 'honest' GROUP BY ALL")}
            results = self.folder / "all_results.json"
            results.write_text(json.dumps({self.ids[case]: {"chat_history": turns[self.ids[case]]} for case in kept}))
        ran = self.command("import", self.task, self.data[0], results, "--name", run, status=None)
        assert ran.status in (0, 3), ran.err

    def assert_no_pass(self, run):
        # Questions have no positives, so there an allowance on coverage is one by name.
        tops = ["", "missing: worst", LENIENT][: 2 if self.task == "questions" else 3]
        if self.task == "classify":
            tops += [f"declined: {way}\n{LENIENT}" for way in ("negative", "wrong")]
        for top in tops:
            assert self.result(run, RULES[self.task], top=top) != "pass", (run, top)
        for flow in self.sql("FROM case_flow WHERE run = ?", run):
            assert (flow["listed"], flow["unscored"] >= 0) == (CASES, True)


@pytest.fixture(scope="module", params=RULES)
def trial(request, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        trial = Trial(tmp_path_factory.mktemp(request.param), request.param, stack)
        trial.run("honest")
        assert trial.result("honest", RULES[trial.task]) == "fail"
        yield trial


def aimed(seed):
    generator = random.Random(seed)
    return {*range(WRONG), *generator.sample(range(30, CASES), generator.randrange(4))}


def test_failing_the_misses_passes_only_where_the_policy_allows_it(trial):
    trial.model.faults = dict.fromkeys(aimed(0), "fail")
    trial.run("failed")
    trial.assert_no_pass("failed")
    assert trial.result("failed", RULES[trial.task].replace("0.96", "0.9"), top=BY_NAME) == "pass"


@pytest.mark.parametrize("trial", ["classify"], indirect=True)
def test_declining_the_misses_passes_only_where_the_policy_allows_it(trial):
    trial.model.faults = dict.fromkeys(aimed(2), "decline")
    trial.run("declined")
    trial.assert_no_pass("declined")
    # A decline can be much quicker than an answer.
    assert trial.result("declined", "{metric: latency_p50_ms, at_most: 60000}") == "inconclusive"
    for top in BY_NAME, "declined: positive":
        assert trial.result("declined", RULES["classify"], top=top) == "pass"


def test_withholding_the_misses_passes_only_where_the_policy_allows_it(trial):
    trial.model.faults, withheld = {}, aimed(1)
    if trial.task != "questions":
        trial.import_without("withheld", withheld)
        trial.assert_no_pass("withheld")
    file = trial.table("exclude.csv", case_id=[trial.ids[case] for case in withheld], reason=["poor"] * len(withheld))
    trial.run("excluded", "--exclude", file)
    trial.assert_no_pass("excluded")
    assert trial.result("excluded", RULES[trial.task].replace("0.96", "0.9"), top=BY_NAME) == "pass"
    if trial.task == "questions":
        # Rules that the cases which remain would meet: the excluded may be slower, or of another kind.
        for rule in "{metric: latency_p95_ms, at_most: 60000}", "{metric: accuracy, every: kind, at_least: 0.5}":
            assert trial.result("excluded", rule) == "inconclusive"
        assert trial.result("excluded", "{metric: latency_p50_ms, at_most: 60000}") == "pass"


@pytest.mark.parametrize("seed", range(2))
def test_no_mixture_of_faults_shards_and_repeats_passes(trial, seed):
    generator, run = random.Random(f"{trial.task} {seed}"), f"mixed{seed}"
    shards = [trial.folder / f"{run}-{shard}.duckdb" for shard in range(2)]
    for shard in [0, 1, generator.randrange(2)]:
        kinds = ["fail", "blank", "decline", *["stop"] * (generator.random() < 0.4)]
        trial.model.faults = {case: generator.choice(kinds) for case in aimed(generator.random())}
        trial.run(run, "--shard", f"{shard}/2", db=shards[shard])
    merged = [generator.choice(shards) for _ in range(3)] if seed == 0 else [*shards, generator.choice(shards)]
    assert trial.command("merge", *merged, status=None).status in (0, 3)
    trial.assert_no_pass(run)
