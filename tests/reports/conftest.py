import base64
import contextlib
import io
import json
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from support.commands import cxrgate, query
from support.endpoint import ScriptedEndpoint, completion
from support.judges import keyword_judge, obedient_judge, write_config

NORMAL = "There is no pneumothorax."
# How many studies, their reference, and the draft.
KINDS = [
    (19, "There is a small left effusion.", "A small left effusion is seen."),
    (1, "There is a small left effusion.", "A small left effusion is seen on both sides."),
    (2, "There is a small left effusion.", "There is a small right effusion."),
    (2, "There is a small left effusion.", "There is a large left effusion."),
    (2, "There is a small left effusion.", "There is a possible left effusion."),
    (4, "There is a right nodule.", NORMAL),
    (1, NORMAL, "There is a left fracture. It is unchanged."),
    (1, "There is possible cardiomegaly.", "There is cardiomegaly."),
    (17, NORMAL, NORMAL),
    (1, "There is a small left effusion.", None),
]
PAIRS = [(reference, draft) for count, reference, draft in KINDS for _ in range(count)]


def shade_of(body):
    url = next(part for part in body["messages"][0]["content"] if part["type"] == "image_url")["image_url"]["url"]
    return int(np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("L"))[0, 0])


def drafting(body):
    draft = PAIRS[shade_of(body) % len(PAIRS)][1]
    return (
        completion("There is a small le", finish_reason="length", model="vlm")
        if draft is None
        else completion(draft, model="vlm")
    )


class Clinic:
    """Fifty studies, a model that knows each by the shade of its corner, and some judges."""

    def __init__(self, folder, stack):
        self.folder, self.db, self.pairs = folder, folder / "results.duckdb", PAIRS
        replies = {"vlm": drafting, "sound": keyword_judge, "second": keyword_judge, "obedient": obedient_judge}
        self.servers = {
            name: stack.enter_context(ScriptedEndpoint(own, models=[name])) for name, own in replies.items()
        }
        self.config = write_config(folder / "gateway.yaml", **self.servers)
        rows = []
        for number, (reference, _) in enumerate(PAIRS):
            pixels = np.tile(np.arange(0, 256, 8, dtype=np.uint8), (32, 1))
            pixels[0, 0] = number
            Image.fromarray(pixels).save(folder / f"{number}.png")
            site = ("north", "south")[number % 2]
            rows.append(
                {"id": f"s{number}", "images": [f"{number}.png"], "report": reference, "site": site, "context": "Cough"}
            )
        self.studies = self.write("studies.jsonl", rows)

    def write(self, name, rows):
        (self.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return self.folder / name

    def cxrgate(self, *arguments, status=0):
        return cxrgate(*arguments, *([] if "--db" in arguments else ["--db", self.db]), status=status)

    def run(self, name, *more, task="report-generation", file=None, status=0):
        model = "--config", self.config, "--model", "vlm"
        return self.cxrgate("run", task, file or self.studies, *model, "--name", name, *more, status=status)

    def gate(self, run, *rules, allow="", more=()):
        policy = self.folder / "policy.yaml"
        policy.write_text(f"allow: {{{allow}}}\nrequire:\n" + "".join(f"  - {{{rule}}}\n" for rule in rules))
        return json.loads(self.cxrgate("gate", policy, run, "--format", "json", *more, status=None).out)

    def query(self, sql, *parameters):
        return query(self.db, sql, *parameters)

    def calls(self, name):
        return len(self.servers[name].requests)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        # One round of a judge's test is enough here; test_judge_test.py has the whole.
        stack.enter_context(mock.patch("cxrgate.task.judged.edits.ROUNDS", 1))
        yield Clinic(tmp_path_factory.mktemp("clinic"), stack)
