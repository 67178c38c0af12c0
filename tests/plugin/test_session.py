"""The calls that a plug-in's task makes to a chat model and to a segmenter."""

from pathlib import Path

import numpy as np

from cxrgate.options import Model, RunOptions
from cxrgate.plugin import Benchmark, Case, Command, Metric, Task, TaskOptions
from cxrgate.runs.running import run_benchmark
from cxrgate.task.opening import open_cases
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.v1 import gateway_pb2_grpc
from support.classifying import Workspace, serving
from support.endpoint import ScriptedEndpoint, completion, error, last_text
from support.pictures import png_bytes


def results_of(call, needs, model, work, names):
    """What `call(session, case)` gives for each case of a run."""
    images, results = work.images(dict.fromkeys(names, 9)), {}

    class Cases(Benchmark):
        def __init__(self, options):
            self.needs, self.cases = needs, [Case(id=name, images=(str(images / name),)) for name in names]

        async def play(self, case, session):
            results[case.id] = await call(session, case)
            return {}

    command = Command("", TaskOptions, Cases)
    task = Task(name="toy", title="Toy", folder=Path(), metrics=[Metric("toy", "Toy")], run=command)
    run_benchmark(open_cases(task, command, TaskOptions()), model, RunOptions(db=work.db))
    return results


def test_ask_gives_only_a_whole_reply_and_stores_every_call(tmp_path):
    replies = {"a": "Left.", "b": completion("Le", finish_reason="length"), "c": error(400)}
    work = Workspace(tmp_path)
    with ScriptedEndpoint(lambda body: replies[last_text(body)]) as endpoint:
        model = Model("scripted", endpoint=endpoint.url)
        results = results_of(lambda session, case: session.ask(case.id, case.images), "chat", model, work, replies)
    assert results == {"a": "Left.", "b": None}
    assert all("image_url" in str(request) for request in endpoint.requests)
    assert work.sql("SELECT outcome FROM responses ORDER BY case_id") == [("answered",), ("truncated",), ("failed",)]


def test_an_answer_in_the_reasoning_field_draws_a_warning_from_ask_and_from_scores(tmp_path):
    async def call(session, case):
        given = await (session.ask("Which side?") if case.id == "a" else session.scores(case.images[0], ["Mass"]))
        return given, sum("text in the reasoning field" in warning for warning in session.warnings)

    work = Workspace(tmp_path)
    with ScriptedEndpoint(lambda body: completion(None, reasoning="Yes")) as endpoint:
        results = results_of(call, "chat", Model("scripted", endpoint=endpoint.url), work, "ab")
    assert results == {"a": (None, 1), "b": ([None], 1)}
    assert work.sql("SELECT reasoning FROM stored_responses WHERE case_id = 'a'") == [("Yes",)]


class Segmenter(gateway_pb2_grpc.GatewayServiceServicer):
    def DescribeModel(self, request, context):
        return pb.DescribeModelResponse(model=pb.Model(name=request.model, capabilities=[pb.CAPABILITY_SEGMENT]))

    def Segment(self, request, context):
        return pb.SegmentResponse(mask_png=png_bytes(np.eye(2, dtype=np.uint8) * 3))


def test_mask_gives_the_labels(tmp_path):
    with serving(Segmenter()) as address:
        model = Model("m", gateway=address)
        results = results_of(
            lambda session, case: session.mask(case.images[0]), "segment", model, Workspace(tmp_path), "a"
        )
    assert results["a"].tolist() == [[3, 0], [0, 3]]
