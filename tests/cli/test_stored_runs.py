"""Commands on a database that is cut short, read-only, full of escape sequences, or has a run made by --fresh."""

import io
import json
import logging
import os
import shutil
import subprocess
import sys

import pytest

import cxrgate
from cxrgate.cli.options import Format
from cxrgate.cli.output import print_rows
from cxrgate.terminal import PrintableRecords

HOSTILE = "a\x1b[2J\x9b31m\rb\nc"


@pytest.mark.parametrize("kept", [0, 5, 4096, 12288, 0.3, 0.6, 0.9, -1])
def test_a_truncated_database_is_bad_input_and_is_left_as_it_is(copied, kept):
    whole = copied.db.read_bytes()
    copied.db.write_bytes(part := whole[: int(kept * len(whole)) if isinstance(kept, float) else kept])
    for command in (
        ("runs",),
        ("gate", "policy.yaml", "r-1"),
        ("import", "classify", "labels.csv", "scores.csv", "--name", "new"),
    ):
        assert f"Cannot open {copied.db} as a database" in copied.command(*command, status=2).err
    assert copied.db.read_bytes() == part


def test_a_read_only_folder_gives_the_verdict_and_says_that_it_was_not_stored(copied):
    code = """
import sys, cxrgate
from support.commands import cxrgate as command
for arguments in ("gate", "policy.yaml", "r-1"), ("compare", "r-1", "r-2"):
    ran = command(*arguments, "--db", "results.duckdb", "--format", "json")
    assert ran.json() and "was not stored" in ran.err, ran
results = cxrgate.Results("results.duckdb")
verdict = results.gate("policy.yaml", "r-1")
assert verdict and "not stored" in verdict.notes[-1] and len(verdict.rules) == 1
assert len(results.compare("r-1", "r-2"))
"""
    unprivileged = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root can write anywhere, and setpriv is not here to take that away")
        unprivileged = ["setpriv", "--bounding-set", "-dac_override", "--inh-caps", "-all"]
    for path in (*copied.folder.rglob("*"), copied.folder):
        path.chmod(0o555)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([*unprivileged, sys.executable, "-c", code], cwd=copied.folder, env=environment, check=True)
    assert copied.sql("SELECT run FROM stored_verdicts UNION ALL SELECT run FROM stored_comparisons") == []


def test_the_first_run_is_name_1_wherever_a_run_is_named(copied):
    copied.write("relative.yaml", "require: [{metric: auroc, class: Mass, no_worse_than_baseline_by: 0.5}]")
    gated = copied.command("gate", "relative.yaml", "r-2", "--baseline", "r-1", "--format", "json", status=None)
    assert json.loads(gated.out)[0]["baseline"] == "r"
    for command in (
        ("runs", "r-1"),
        ("report", "r-1", "r-2", "--out", "report.html"),
        ("compare", "r-1", "r-2"),
        ("export", "r-1", "--out", "out.csv"),
        ("show", "r-1", "i0.png"),
        ("thresholds", "r-1", "--threshold", "0.4"),
    ):
        assert "--fresh" not in copied.command(*command).err
    assert len((copied.folder / "out.csv").read_text().splitlines()) == 41
    assert "r shares" in copied.command("thresholds", "r-2", "--sensitivity", "0.9", "--on", "r-1", status=2).err
    results = cxrgate.Results(copied.db)
    assert results.thresholds("r-1").project("run, threshold").fetchall() == [("r", 0.4)]
    assert set(results.compare("r-2", "r-1").project("run").fetchall()) == {("r",)}
    training = copied.write("train.csv", "patient\nq1\n")
    assert set(results.audit("r-1", train=training).project("run").fetchall()) == {("r",)}
    assert "no run named r-2-1" in copied.command("runs", "r-2-1", status=2).err


@pytest.mark.parametrize("fresh", [(), ("--fresh",)])
def test_a_new_run_may_be_called_name_1_and_is_then_the_one_that_is_judged(copied, fresh):
    copied.write("bad.csv", "image,Mass\n" + "".join(f"i{at}.png,{0.9 - at % 2 * 0.5}\n" for at in range(40)))
    copied.command("import", "classify", "labels.csv", "bad.csv", "--name", "r-1", *fresh)
    gated = copied.command("gate", "policy.yaml", "r-1", "--format", "json", status=1)
    assert json.loads(gated.out)[0]["run"] == "r-1"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "cell"), [(Terminal, "a\\x1b[2J\\x9b31m\\x0db\nc"), (io.StringIO, HOSTILE)])
def test_csv_is_escaped_for_a_terminal_and_exact_for_a_pipe(monkeypatch, stream, cell):
    monkeypatch.setattr(sys, "stdout", out := stream())
    print_rows([{"reply": HOSTILE}], Format.csv)
    assert out.getvalue() == f'reply\n"{cell}"\n'


def test_json_on_a_terminal_has_no_control_character_and_the_same_meaning(monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := Terminal())
    print_rows([{"reply": HOSTILE}], Format.json)
    assert out.getvalue().replace("\n", "").isprintable()
    assert json.loads(out.getvalue()) == [{"reply": HOSTILE}]


def test_the_python_apis_warnings_are_escaped_and_still_shown_with_no_logging_set_up(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.getLogger("cxrgate"), "handlers", [PrintableRecords()])
    logging.getLogger("cxrgate.runs").warning("case %s", "\x1b[2J")
    assert capsys.readouterr().err == "case \\x1b[2J\n"
