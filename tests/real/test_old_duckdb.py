"""An analyst's DuckDB 1.2, with none of our code, must give the figures that we do."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from support.commands import cxrgate
from support.endpoint import ScriptedEndpoint
from support.judges import keyword_judge, texts_of, write_config
from support.pictures import png_bytes
from support.servers import ROOT, require

READ_ALL = """
import json, sys, duckdb
connection = duckdb.connect(sys.argv[1], read_only=True)
views = [name for (name,) in connection.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall()]
found = {}
for view in views:
    relation = connection.sql(f"FROM {view}")
    rows = relation.fetchall()
    numbers = lambda at: [float(row[at]) for row in rows if isinstance(row[at], (int, float))]
    found[view] = {"rows": len(rows)} | {name: sum(numbers(at)) for at, name in enumerate(relation.columns)}
print(json.dumps({"version": duckdb.__version__, "views": found}))
"""


def read_all(db, **environment):
    ran = subprocess.run(
        [sys.executable, "-c", READ_ALL, db], env=os.environ | environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def table(path, header, rows):
    path.write_text("\n".join([header, *rows]))
    return path


def add_readers_and_monitoring(folder, db):
    reads = [f"{n},{reader},{int((n + at) % 7 < 2)}" for n in range(60) for at, reader in enumerate("xyz")]
    reads = table(folder / "reads.csv", "image,reader,Mass", reads)
    cxrgate("import", "classify", reads, folder / "a.csv", "--name", "panel", *db, status=0)
    cxrgate("readers", "a", reads, *db, status=0)
    cxrgate("relabel", "a", table(folder / "fix.csv", "image,Mass", ["0,1"]), *db, status=0)
    listed = table(folder / "list.csv", "image,date", [f"{n},2026-01-05" for n in range(60)])
    scores = table(folder / "live.csv", "image,Mass,declined", [f"{n},{'0,' if n else ',blurred'}" for n in range(60)])
    cxrgate("import", "classify", listed, scores, "--name", "live", *db, status=0)
    cxrgate("monitor", "live", "--reference", "panel", *db, status=1)


def add_marks(folder, db):
    header = "image,class,x_min,y_min,x_max,y_max"
    truth = table(folder / "truth.csv", header, [f"{n},Mass,10,10,{20 + 30 * n},90" for n in range(4)] + ["4,,,,,"])
    marks = table(folder / "marks.csv", f"{header},score", [f"{n},Mass,10,10,90,90,0.{n + 3}" for n in range(5)])
    cxrgate("import", "detect", truth, marks, *db, status=0)


def add_judged_runs(folder, db):
    studies = table(
        folder / "studies.csv", "id,report", ["1,There is a left nodule.", "2,There is a right effusion.", "3,Clear."]
    )
    drafts = table(
        folder / "drafts.csv",
        "id,report",
        ["1,There is a left nodule.", "2,There is a left effusion.", "3,A left nodule."],
    )
    asked = table(folder / "open.csv", "image,question,reference", ["0.png,What is it?,There is a left nodule."])

    def lax_judge(body):
        """So that one draft has an empty list of errors, against the judge's own labels."""
        return (
            '{"errors": []}' if texts_of(body).get("candidate") == "There is a left effusion." else keyword_judge(body)
        )

    with ScriptedEndpoint(lax_judge, models=["j", "k"]) as judge, ScriptedEndpoint(models=["m"]) as model:
        jury = "--config", write_config(folder / "gateway.yaml", j=judge, k=judge, m=model), "--judge", "j", *db
        cxrgate("import", "report-generation", studies, drafts, *jury, "--judge", "k", status=0)
        cxrgate("run", "questions", asked, "--model", "m", *jury, status=0)


def test_every_view_gives_the_same_in_duckdb_1_2(shared, tmp_path):
    old = require(ROOT / ".tools" / "duckdb-1.2", "run make test-real")
    db, bundle, dice = ("--db", tmp_path / "db"), shared / "conformance" / "chexpercept", np.random.default_rng(0)
    cxrgate("import", "chexpercept", bundle, bundle / "expected" / "all_results.json", "--tag", "a=b", *db, status=0)

    labels = [f"{n},p{n // 2},{'ns'[n % 2]},{'FM'[n % 3 > 0]},{n % 4 // 3},{['', 0, 1][n % 3]}" for n in range(60)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,patient,site,sex,Mass,Nodule", *labels]))
    for name in "ab":
        scores = [f"{n},{dice.random():.1f},{dice.random() if n else ''}" for n in range(60)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["image,Mass,Nodule", *scores]))
        cxrgate("import", "classify", tmp_path / "labels.csv", tmp_path / f"{name}.csv", "--name", name, *db, status=0)
    (tmp_path / "policy.yaml").write_text("require: [{metric: mauroc, at_least: 0.9}]")
    cxrgate("gate", tmp_path / "policy.yaml", "a", *db)
    cxrgate("compare", "a", "b", *db, status=0)

    (tmp_path / "masks").mkdir()
    for n in range(4):
        for folder in (tmp_path, tmp_path / "masks"):
            (folder / f"{n}.png").write_bytes(png_bytes((dice.random((8, 8)) > 0.5).astype(np.uint8)))
    (tmp_path / "cases.csv").write_text(
        "image,mask,site\n" + "".join(f"{n}.png,{n}.png,{'ns'[n % 2]}\n" for n in range(4))
    )
    cxrgate("import", "segment", tmp_path / "cases.csv", tmp_path / "masks", "--home", "n", *db, status=0)

    lines = [json.dumps({"image": f"{n}.png", "question": "Is it?", "answer": "yes"}) for n in range(4)]
    (tmp_path / "q.jsonl").write_text("\n".join(lines))
    with ScriptedEndpoint() as endpoint:
        model = ("--endpoint", endpoint.url, "--model", "m")
        cxrgate("run", "questions", tmp_path / "q.jsonl", *model, "--name", "q", *db, status=0)
        cxrgate("audit", "q", "--probes", "blank", *db, status=0)

    add_readers_and_monitoring(tmp_path, db)
    add_marks(tmp_path, db)
    add_judged_runs(tmp_path, db)

    theirs, ours = read_all(db[1], PYTHONPATH=str(old)), read_all(db[1])
    assert theirs["version"].startswith("1.2.")
    assert theirs["views"].keys() == ours["views"].keys()
    for view, sums in ours["views"].items():
        assert theirs["views"][view] == pytest.approx(sums, abs=1e-6), view
    assert {view for view, sums in ours["views"].items() if not sums["rows"]} <= {
        "exclusions",
        "audit_leaks",
        "seen_metrics",
    }
