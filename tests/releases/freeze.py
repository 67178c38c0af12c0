"""Freezes a release: PYTHONPATH=tests .venv/bin/python -m releases.freeze COMMIT

The release's own code makes everything. It works in /srv/study, since a run records the paths of its files.
"""

import contextlib
import io
import json
import lzma
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import duckdb

from releases import frozen, study, surface
from releases.models import serving

HERE, HOME = Path(__file__).resolve().parent, Path(frozen.HOME)
CHANGES = """\
# Where today's rows rightly differ from this release's. The only file here that may be edited.
#
# - {of: VIEW, where: {metric: hd95}, columns: [high], why: ...}  a corrected result; with no `columns`, whole rows
# - {of: TABLE, now: SELECT ..., why: ...}                        where a migration put a table's rows
# - {of: gate POLICY RUN, status: 3, why: ...}                    a corrected verdict, of a gate in study.json
#
# For the rows of a command, `of` is `gate POLICY RUN`, `compare` or `rerun VIEW`.
"""


class Freezer:
    def __init__(self, source, models):
        self.source, self.models = source, models
        self._environment = os.environ | {"PYTHONPATH": f"{source}/evaluator{os.pathsep}{source}/gateway"}
        imported = self.python("-c", "import cxrgate, cxrgate_gateway as g; print(cxrgate.__file__, g.__file__)")
        assert all(Path(path).is_relative_to(source) for path in imported.stdout.split()), imported.stdout
        self.documented = set(re.findall(r"`(\w+)`", (source / "docs" / "sql.md").read_text()))

    def python(self, *arguments, statuses=(0,)):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=HOME, env=self._environment, capture_output=True, text=True
        )
        assert done.returncode in statuses, f"{arguments} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def cxrgate(self, command, db, statuses=(0,), **faults):
        print(command, flush=True)
        self.models.reset(**faults)
        return self.python("-m", "cxrgate", *command.split(), "--db", db, statuses=statuses)

    def fill(self):
        names = {}
        for key, step in study.RUNS.items():
            self.cxrgate(step["command"], "results.duckdb", [step["status"]], **step["faults"])
            with duckdb.connect(HOME / "results.duckdb", read_only=True) as connection:
                (names[key],) = {run for (run,) in connection.sql("SELECT run FROM runs").fetchall()} - {
                    *names.values()
                }
        for command in study.PREPARATIONS:
            self.cxrgate(command.format(**names), "results.duckdb")
        decisions = {"comparisons": [], "gates": []}
        rows = {}
        for baseline, candidate in study.COMPARISONS:
            command = f"compare {names[baseline]} {names[candidate]} --format json"
            rows[command] = frozen.keep(json.loads(self.cxrgate(command, "results.duckdb").stdout), frozen.COMPARED)
            decisions["comparisons"].append(command)
        for policy, run, baseline in study.GATES:
            command = f"gate {policy} {names[run]} --format json" + (
                f" --baseline {names[baseline]}" if baseline else ""
            )
            done = self.cxrgate(command, "results.duckdb", [0, 1, 3])
            rows[command] = frozen.keep(json.loads(done.stdout), frozen.JUDGED)
            decisions["gates"].append({"command": command, "status": done.returncode})
        with duckdb.connect(HOME / "results.duckdb") as connection:
            connection.execute(study.OWN_VIEW)
        return names, decisions, rows

    def leave_journals(self, names):
        self.cxrgate(study.RUNS["questions"]["command"], "journalled.duckdb")
        with duckdb.connect(HOME / "journalled.duckdb", read_only=True):
            for step in map(study.RUNS.get, study.JOURNALLED):
                self.cxrgate(step["command"], "journalled.duckdb", [step["status"]], **step["faults"])
            self.cxrgate(f"gate fail.yaml {names['classify_import']}", "journalled.duckdb", [1])
        assert len(list(HOME.glob("journalled.duckdb.journal/*.jsonl"))) > len(study.JOURNALLED)

    def record(self, db):
        self.cxrgate("runs", db)
        with duckdb.connect(HOME / db, read_only=True) as connection:
            listed = "SELECT table_name, table_type = 'VIEW' FROM information_schema.tables ORDER BY 1"
            kinds = dict(connection.execute(listed).fetchall())
            tables = [name for name, is_view in kinds.items() if not is_view]
            views = [name for name, is_view in kinds.items() if is_view and name in self.documented]
            own = [name for name in kinds if name.startswith("my_")]
            rows = {
                # These two say how the file is kept, not what it holds.
                "tables": {
                    n: frozen.read(connection, n) for n in tables if n not in ("stored_meta", "stored_journals")
                },
                "views": {name: frozen.read(connection, name) for name in views + own},
            }
            return rows, surface.views(connection, views)

    def rerun(self, names):
        for key, step in study.RUNS.items():
            status = self.cxrgate(step["command"], "results.duckdb", [0, 3]).returncode
            yield key, {"run": names[key], "command": step["command"], "status": status, "calls": self.models.calls}


def pack(out):
    with tarfile.open(out, "w:xz") as archive:
        for path in sorted(HOME.rglob("*")):
            if path.is_file() and path.suffix != ".lock":
                member = tarfile.TarInfo(str(path.relative_to(HOME)))
                member.size = path.stat().st_size
                archive.addfile(member, io.BytesIO(path.read_bytes()))


def one_a_line(sections):
    def section(entries):
        return ",\n".join(f"  {json.dumps(name)}: {json.dumps(facts)}" for name, facts in entries.items())

    return "{\n" + ",\n".join(f' "{name}": {{\n{section(entries)}\n }}' for name, entries in sections.items()) + "\n}\n"


def freeze(commit):
    if (HERE / commit).exists():
        sys.exit(f"{commit} is frozen already, and a frozen release never changes.")
    with contextlib.ExitStack() as stack:
        source, out = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        exported = subprocess.run(["git", "archive", commit], cwd=HERE.parents[1], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", source], input=exported.stdout, check=True)
        HOME.mkdir()
        stack.callback(shutil.rmtree, HOME)
        freezer = Freezer(source, stack.enter_context(serving()))
        described = json.loads(freezer.python(HERE / "surface.py").stdout)
        study.write_inputs(HOME)
        shutil.copytree(source / "helm" / "cxrgate" / "ci", HOME / "helm")
        names, decisions, rows = freezer.fill()
        freezer.leave_journals(names)
        pack(out / "study.tar.xz")
        rows["results.duckdb"], described["views"] = freezer.record("results.duckdb")
        rows["journalled.duckdb"], _ = freezer.record("journalled.duckdb")
        reruns = dict(freezer.rerun(names))
        rows["rerun"] = frozen.outcomes(HOME / "results.duckdb")
        (out / "rows.json.xz").write_bytes(lzma.compress(json.dumps(rows).encode()))
        (out / "study.json").write_text(json.dumps({"reruns": reruns, **decisions}, indent=1) + "\n")
        (out / "surface.json").write_text(one_a_line(described | {"helm": surface.helm(source)}))
        (out / "changes.yaml").write_text(CHANGES)
        shutil.copytree(source / "proto", out / "proto")
        shutil.copytree(out, HERE / commit)


if __name__ == "__main__":
    freeze(*sys.argv[1:])
