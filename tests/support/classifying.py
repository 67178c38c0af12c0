"""Short ways to make, run and read a classification benchmark in a folder."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager

import grpc
import numpy as np

from cxrgate.options import Model, RunOptions
from cxrgate.runs.running import run_benchmark
from cxrgate.store import Store
from cxrgate_common.errors import ImageError
from cxrgate_common.imaging import render
from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_common.v1 import gateway_pb2_grpc
from support import tasks
from support.commands import cxrgate
from support.pictures import png_bytes


class Workspace:
    """A folder with a database, and files that are written as a test needs them."""

    def __init__(self, folder):
        self.folder, self.db = folder, folder / "results.duckdb"

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def images(self, levels, folder="images"):
        """Plain pictures, by name and grey level."""
        for name, level in levels.items():
            self.write(f"{folder}/{name}", png_bytes(np.full((8, 8), level, np.uint8)))
        return self.folder / folder

    def run(self, labels, model, *, limit=None, **choices):
        benchmark = tasks.benchmark("classify", labels=self.write("labels.csv", labels), **choices)
        return run_benchmark(benchmark, model, RunOptions(db=self.db, limit=limit))

    def import_(self, labels, predictions, **choices):
        files = {"labels": self.write("labels.csv", labels), "predictions": self.write("scores.csv", predictions)}
        return tasks.import_into(self.db, "classify", **files, **choices)

    def sql(self, query, *parameters):
        with Store(self.db).reading() as connection:
            return connection.execute(query, parameters).fetchall()

    def scores(self):
        return self.sql("SELECT case_id, class, label, score FROM scores ORDER BY ALL")

    def command(self, *arguments, status=0):
        with chdir(self.folder):
            return cxrgate(*arguments, "--db", self.db, status=status)


class Brightness(gateway_pb2_grpc.GatewayServiceServicer):
    """A gateway with exact answers: Mass is the grey level over 200, and every other finding is 1 less that."""

    def __init__(self, labels):
        self.labels, self.asked = labels, []

    def DescribeModel(self, request, context):
        model = pb.Model(name=request.model, capabilities=[pb.CAPABILITY_CLASSIFY], labels=self.labels)
        return pb.DescribeModelResponse(model=model)

    def Classify(self, request, context):
        self.asked.append([(finding.label, finding.prompt_name) for finding in request.findings])
        try:
            level = float(np.mean(render(request.image.data).pixels)) / 200
        except ImageError as error:
            return pb.ClassifyResponse(failure=pb.Failure(kind=pb.FAILURE_KIND_BAD_IMAGE, message=str(error)))
        method = pb.SCORE_METHOD_FIXED_LABEL if self.labels else pb.SCORE_METHOD_ZERO_SHOT
        values = [level if label_key(finding.label) == "mass" else 1 - level for finding in request.findings]
        scores = [pb.Score(value=value, outcome=pb.OUTCOME_ANSWERED, method=method) for value in values]
        return pb.ClassifyResponse(call=pb.Call(latency_ms=1, attempts=1), scores=scores)


@contextmanager
def serving(servicer):
    """Yields the address of a gateway that the servicer stands in for."""
    server = grpc.server(ThreadPoolExecutor(2))
    gateway_pb2_grpc.add_GatewayServiceServicer_to_server(servicer, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None)


@contextmanager
def brightness_model(*labels):
    """With no labels it scores any finding. Yields the Model, and the findings of each call."""
    with serving(servicer := Brightness(labels)) as address:
        yield Model(name="brightness", gateway=address), servicer.asked
