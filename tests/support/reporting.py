"""A database with runs of every task, full of planted ids and markup, and a reader of the pages made from it."""

import json
from collections import defaultdict
from html.parser import HTMLParser

import numpy as np

from support.bundles import Bundle, run_arguments
from support.commands import cxrgate
from support.endpoint import ScriptedEndpoint, error, last_text
from support.pictures import png_bytes
from support.scored import noisy_scores

MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script>'
CLASS = "Mass $x^2$ <b>&amp;"
RUN = "it's <i>$run"
RUNS = (RUN, "second", "perception", "outlines", "asked")
# Every case id, patient id, folder and file of these runs holds one of these.
PLANTED = ("zqcase", "zqpatient", "zqfolder", "zqfile", "zqstray", "7654321", "revision_required_", "lesion_free_")

POLICY = f"""
name: release
require:
  - {{metric: auroc, class: Effusion, at_least: 0.6}}
  - {{metric: auroc, class: "{CLASS}", at_least: 0.999}}
  - {{metric: auroc, class: Absent, at_least: 0.5}}
  - {{metric: ece, class: Effusion, no_worse_than_baseline_by: 0.3}}
  - {{metric: ap, class: Effusion, no_worse_than_baseline_by: 0.2}}
"""


def make_runs(root):
    folder = root / "zqfolder of Jane"
    folder.mkdir()
    db = root / "results.duckdb"
    for make in (_classify, _perception, _outlines, _questions):
        make(folder, db)
    return db


def _table(path, rows):
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    return path


def _classify(folder, db):
    labels = np.array([[n % 2, n % 3 == 0, n == 5, 0] for n in range(90)], int)
    classes = ["Effusion", CLASS, "Rare", "Absent"]
    rows = [(f"zqcase{n}.png", f"zqpatient{n}", ["north", "<south>"][n // 45], *labels[n]) for n in range(90)]
    table = _table(folder / "labels.csv", [("image", "patient", "site", *classes), *rows])
    reasons = [("zqcase88.png", f"copy of {folder}/zqfile.png"), ("zqcase89.png", "same person as MRN 7654321")]
    exclude = _table(folder / "exclude.csv", [("case_id", "reason"), *reasons])
    for name, separation in ((RUN, 2), ("second", 1)):
        scores = noisy_scores(labels, separation)
        rows = [*((f"zqcase{n}.png", *scores[n]) for n in range(90)), ("zqstray", 0.1, 0.1, 0.1, 0.1)]
        predictions = _table(folder / "model.csv", [("image", *classes), *rows])
        options = ("--name", name, "--tag", f"team={MARKUP}", "--exclude", exclude, "--db", db)
        cxrgate("import", "classify", table, predictions, *options, status=0)
    (folder / "policy.yaml").write_text(POLICY)
    cxrgate("gate", folder / "policy.yaml", RUN, "--baseline", "second", "--db", db, status=1)
    cxrgate("compare", "second", RUN, "--db", db, status=0)


def _perception(folder, db):
    bundle = Bundle(folder, lesions=("effusion", "cardiomegaly"), copies=2)
    (folder / "build.json").write_text('{"reviewed": false}')
    with ScriptedEndpoint(bundle.erratic_model(), models=["m"]) as endpoint:
        cxrgate(*run_arguments(bundle, endpoint, db, "--name", "perception"), status=0)
        cxrgate("audit", "perception", "--probes", "blank", "--no-leakage", "--db", db)


def _outlines(folder, db):
    rows = []
    for n in range(8):
        site = ["north", "south"][n % 2]
        for kind, left in (("truth", 2), ("model", 2 + n)):
            mask = np.zeros((20, 30), np.uint8)
            mask[5:15, left : left + 10] = 255
            (folder / kind).mkdir(exist_ok=True)
            (folder / kind / f"zqcase{n}.png").write_bytes(png_bytes(mask))
        rows.append((f"zqcase{n}.dcm", f"truth/zqcase{n}.png", site, f"zqpatient{n}"))
    (folder / "model" / "zqcase0.png").unlink()
    table = _table(folder / "masks.csv", [("image", "mask", "site", "patient"), *rows])
    cxrgate("import", "segment", table, folder / "model", "--home", "north", "--name", "outlines", "--db", db, status=3)


def _questions(folder, db):
    lines = []
    for n in range(6):
        (folder / f"zqfile{n}.png").write_bytes(png_bytes())
        asked = {"question": f"Q{n}: is ZQCASE-{n} of zqpatient{n} normal?", "options": ["Yes", "No"], "answer": 1}
        lines.append({"id": f"zqcase_{n}", "patient": f"zqpatient{n}", "image": f"zqfile{n}.png", **asked})
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    replies = {
        "Q0": f"{MARKUP} zqfile0 of zqpatient0, from {folder}/zqfile0.png, is not.\nAnswer: 2",
        "Q1": "Unsure about zqcase_1." + " long" * 2000,
    }

    def reply(body):
        key = last_text(body)[:2]
        return error(400, f"cannot open {folder}/zqfile2.png") if key == "Q2" else replies.get(key, "Answer: 1")

    with ScriptedEndpoint(reply) as endpoint:
        model = ("--endpoint", endpoint.url, "--model", "scripted")
        cxrgate("run", "questions", folder / "questions.jsonl", *model, "--name", "asked", "--db", db, status=3)
    (folder / "zqfile1.png").unlink()


class Element:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, attributes, []

    @property
    def raw(self):
        return "".join(child if isinstance(child, str) else child.raw for child in self.children)

    @property
    def text(self):
        pieces = (child if isinstance(child, str) else child.text for child in self.children)
        return " ".join(" ".join(pieces).split())

    def all(self, tag=None, kind=None):
        found = []
        for child in self.children:
            if not isinstance(child, str):
                if tag in (None, child.tag) and kind in (None, *child.attributes["class"].split()):
                    found.append(child)
                found += child.all(tag, kind)
        return found

    def by_id(self, name):
        (found,) = (each for each in self.all() if each.attributes["id"] == name)
        return found

    def figure(self, title):
        (found,) = (each for each in self.all("figure") if each.all("h3")[0].text.startswith(title))
        return found

    def rows(self):
        return [row.text for body in self.all("tbody") for row in body.all("tr")]


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("root", {})]

    def handle_starttag(self, tag, attributes):
        element = Element(tag, defaultdict(str, {name: value or "" for name, value in attributes}))
        self.open[-1].children.append(element)
        if tag not in ("meta", "link", "br", "img", "input"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def read_page(path):
    """Fails on a tag that is not closed."""
    parser = _Parser()
    parser.feed(path.read_text(encoding="utf-8"))
    (root,) = parser.open
    return root
