import csv
import io
import os
import pty
import re
import subprocess
import sys

import pytest
import typer

from cxrgate.cli.app import app
from support.bundles import Bundle, run_arguments
from support.commands import cxrgate
from support.endpoint import ScriptedEndpoint, error
from support.servers import free_port


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    bundle = Bundle(folder)
    with ScriptedEndpoint(bundle.model(otherwise="=1+1")) as endpoint:
        cxrgate(*run_arguments(bundle, endpoint, folder / "db", "--name", "first"), status=0)
    return folder / "db"


def test_help_lists_every_command_and_imports_no_heavy_library():
    assert "Start with" in cxrgate(status=2).err
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cxrgate", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert "rich" not in imported
    # The chart's own commands are for its pods alone.
    offered = set(typer.main.get_command(app).commands) - {"job-metrics", "job-retention"}
    assert set(re.findall(r"^  ([a-z]+)  ", ran.stdout, re.MULTILINE)) == offered
    assert not imported & {"duckdb", "grpc", "numpy", "pydantic", "litellm", "httpx", "PIL", "pyarrow", "scipy", "yaml"}


def test_sql_prints_row_objects_with_plain_values(db):
    sql = "SELECT run, tags, 1.5 AS d, 'nan'::DOUBLE AS x, [1] AS l, 1 AS a, 2 AS a, now() AS t FROM runs"
    (row,) = cxrgate("sql", sql, "--db", db, "--format", "json").json()
    assert list(row.values())[:7] == ["first", {}, 1.5, None, [1], 1, 2]
    assert cxrgate("sql", "FROM runs WHERE false", "--db", db, "--format", "json").json() == []


def test_a_reply_in_csv_cannot_become_a_formula(db):
    out = cxrgate("sql", "SELECT DISTINCT reply, -1 AS n FROM responses", "--db", db, "--format", "csv", status=0).out
    assert list(csv.reader(io.StringIO(out))) == [["reply", "n"], ["'=1+1", "-1"]]


def test_sql_cannot_change_the_results_and_explains_its_errors(db):
    assert "only reads" in cxrgate("sql", "DELETE FROM stored_responses", "--db", db, status=2).err
    assert "nowhere" in cxrgate("sql", "FROM nowhere", "--db", db, status=2).err
    assert "bad" in cxrgate("sql", "SELECT error('bad') FROM runs", "--db", db, status=2).err
    setting = "SELECT current_setting('autoinstall_known_extensions') AS on"
    assert cxrgate("sql", setting, "--db", db, "--format", "json").json() == [{"on": False}]


def test_runs_lists_them_and_suggests_a_name(db):
    (row,) = cxrgate("runs", "--db", db, "--format", "json").json()
    assert (row["run"], row["task"], row["completed"], row["status"]) == ("first", "chexpercept", 3, "complete")
    assert "did you mean first?" in cxrgate("runs", "frist", "--db", db, status=2).err


def test_bad_input_gets_one_sentence_and_status_2(tmp_path):
    Bundle(tmp_path)
    (tmp_path / "bad.yaml").write_text("models: {m: {endpont: x}}")
    down = f"http://127.0.0.1:{free_port()}/v1"
    with ScriptedEndpoint(lambda body: error(404, "The model `m` does not exist", code="model_not_found")) as endpoint:
        for arguments, cause in [
            ((tmp_path / "absent", "--endpoint", down), "There is no folder"),
            ((tmp_path, "--endpoint", down), down.removesuffix("/v1").removeprefix("http://")),
            ((tmp_path, "--endpoint", endpoint.url), "scripted"),
            ((tmp_path, "--config", tmp_path / "bad.yaml"), "endpont"),
            ((tmp_path,), "exactly one of"),
            ((tmp_path, "--endpoint", endpoint.url, "--tag", "a=\udcff"), "not valid Unicode"),
            ((tmp_path, "--endpoint", down, "--extra-body", f'{{"seed": {10**30}}}'), "64 bits"),
            ((tmp_path, "--endpoint", down, "--shard", "3/3"), "from 0 to N - 1"),
            ((tmp_path, "--endpoint", down, "--extra-body", "[]"), "JSON object"),
        ]:
            ran = cxrgate("run", "chexpercept", *arguments, "--model", "m", "--db", tmp_path / "db", status=2)
            assert cause in ran.err
            assert (ran.out, ran.err.count("\n")) == ("", 1)


def test_progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere(tmp_path):
    bundle = Bundle(tmp_path)
    with ScriptedEndpoint(bundle.model()) as endpoint:
        command = run_arguments(bundle, endpoint, tmp_path / "db", "--fresh")
        plain = cxrgate(*command, status=0).err
        ours, theirs = pty.openpty()
        arguments = [sys.executable, "-m", "cxrgate", *map(str, command)]
        subprocess.run(
            arguments, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True
        )
        drawn = os.read(ours, 1 << 16)
    assert "3/3 cases, 0 failed" in plain
    assert "\x1b" not in plain
    assert "━".encode() in drawn
