import shutil

import duckdb
import pytest

import cxrgate
from support import commands
from support.built import digests, write_inputs

WRITERS = {
    ".csv": ("export", "r", "--out"),
    ".html": ("report", "r", "--out"),
    ".xml": ("gate", "policy.yaml", "r-1", "--junit"),
    ".tsv": ("audit", "r-2", "--exclude-out"),
}


def refused(space, kept, *command):
    before = kept.read_bytes()
    assert "will not overwrite" in space.command(*command, status=2).err
    assert kept.read_bytes() == before


@pytest.mark.parametrize("name", ["labels.csv", "scores.csv", "exclude.csv"])
def test_export_spares_the_runs_inputs(imported, name):
    refused(imported, imported.folder / name, "export", "r-2", "--out", name)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(
    ("link", "name"), [("symlink_to", "labels.csv"), ("hardlink_to", "policy.yaml"), ("symlink_to", "results.duckdb")]
)
def test_no_output_reaches_an_input_through_a_link(imported, tmp_path, suffix, link, name):
    getattr(out := tmp_path / f"out{suffix}", link)(imported.folder / name)
    before = out.read_bytes()
    assert "of its own" in imported.command(*WRITERS[suffix], out, status=2).err
    assert (imported.folder / name).read_bytes() == out.read_bytes() == before


def test_files_that_a_manifest_or_an_option_brought_in_are_spared(copied):
    site = shutil.copyfile(copied.folder / "labels.csv", copied.folder / "north.csv")
    classes = copied.write("classes.csv", "class\nMass\n")
    copied.write("sites.csv", "site,labels\nnorth,north.csv\n")
    copied.command("import", "classify", "sites.csv", "scores.csv", "--classes", "classes.csv", "--name", "sites")
    for kept in site, classes:
        refused(copied, kept, "export", "sites", "--out", kept.name)


def test_an_audit_adds_to_its_runs_own_exclusions_unless_it_would_drop_a_column(copied):
    copied.write("train.csv", "patient\np1\n")
    plain = copied.write("plain.csv", "case_id,reason\ni0.png,blurred\n")
    annotated = copied.write("annotated.csv", "case_id,reason,by\ni0.png,blurred,QA\n")
    for own in plain, annotated:
        copied.command("import", "classify", "labels.csv", "scores.csv", "--name", own.stem, "--exclude", own.name)
    copied.command("audit", "plain", "--train", "train.csv", "--exclude-out", plain)
    reasons = dict(line.split(",", 1) for line in plain.read_text().splitlines()[1:])
    assert (set(reasons), reasons["i0.png"]) == ({"i0.png", "i1.png"}, "blurred")
    for run in "plain", "annotated":
        refused(copied, annotated, "audit", run, "--train", "train.csv", "--exclude-out", annotated)


def test_other_databases_journals_and_images_are_spared(copied):
    duckdb.connect(other := copied.folder / "other.db").close()
    journal = copied.write("other.db.journal/1.jsonl", "{}")
    image = copied.images({"a.png": 9}) / "a.png"
    for kept in (other, copied.write("other.db.wal", "log"), journal, image):
        refused(copied, kept, *WRITERS[".xml"], kept)
    disguised = shutil.copyfile(other, copied.folder / "other.png")
    assert "a database" in commands.cxrgate("render", image, disguised, status=2).err
    assert disguised.read_bytes() == other.read_bytes()


def test_sql_and_python_spare_inputs_and_an_earlier_output_is_replaced(imported, tmp_path):
    labels, results = imported.folder / "labels.csv", cxrgate.Results(imported.db)
    refused(imported, labels, "sql", "COPY runs TO 'labels.csv'")
    refused(imported, imported.db, "sql", 'copy (FROM runs) to "results.duckdb" (FORMAT csv)')
    with pytest.raises(cxrgate.InputError, match="an input of run r"):
        results.export("r", out=labels)
    with pytest.raises(cxrgate.InputError, match="an input of run r"):
        results.sql("COPY runs TO ?", [str(labels)])
    (out := tmp_path / "out.csv").write_text("earlier")
    assert results.export("r", out=out) == len(out.read_text().splitlines()) - 1 == 40
    imported.command("sql", f"COPY (SELECT 1 AS one) TO '{out}'")
    assert out.read_text() == "one\n1\n"


def test_the_demo_spares_a_folder_that_merely_has_a_policy(tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("require: []")
    assert "earlier demo" in commands.cxrgate("demo", "--out", tmp_path, status=2).err
    assert policy.read_text() == "require: []"


def test_a_build_spares_inputs_and_databases_among_its_earlier_pictures(tmp_path):
    write_inputs(tmp_path, "")
    table, out = tmp_path / "table.csv", tmp_path / "out"
    table.write_text("image,lesion,mask,lungs\na.png,,,lungs.png\nb.png,Mass,small.png,lungs.png\n")
    commands.cxrgate("build", table, out, status=0)
    duckdb.connect(out / "chexpercept" / "results.duckdb").close()
    shutil.copy(tmp_path / "small.png", out / "chexpercept")
    before = digests(out)
    assert "a database" in commands.cxrgate("build", table, out, status=2).err
    table.write_text(table.read_text().replace("small.png", "out/chexpercept/small.png"))
    assert "This build reads" in commands.cxrgate("build", table, out, status=2).err
    assert digests(out) == before
