"""Joins the queries to the templates, and writes the file."""

import base64
import functools
import hashlib
import importlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import jinja2
from duckdb import DuckDBPyConnection
from jinja2.runtime import Context
from markupsafe import Markup

from cxrgate.errors import InputError
from cxrgate.files import read_text
from cxrgate.minimums import TOO_FEW
from cxrgate.outputs import refuse_overwriting, replacing
from cxrgate.report import charts, wording
from cxrgate.report.columns import redact
from cxrgate.report.gating import Gating
from cxrgate.report.layout import running_heads, stack_wide_tables
from cxrgate.report.pictures import picture
from cxrgate.report.queries import Parameter, Queries, QueryResult
from cxrgate.report.redaction import read_redactor
from cxrgate.report.slices import volume_slice
from cxrgate.report.study import Study, StudySource, load_study, topics
from cxrgate.report.task_report import TaskReport
from cxrgate.runs.summary import caveats
from cxrgate.store import Row, Store, fetch, find_run
from cxrgate.store.inputs import protect_inputs
from cxrgate.task.registry import find_task

_TEMPLATES = Path(__file__).parent / "templates"
_SQL = Path(__file__).parent / "sql"

# What templates may show of a row of the view `runs`.
_RUN_COLUMNS = {
    **dict.fromkeys(("run", "task", "status", "origin", "parent", "policy_sha256"), "Safe"),
    **dict.fromkeys(("planned", "completed", "failed", "excluded", "total_cases", "coverage"), "Safe"),
    **dict.fromkeys(("notes", "settings", "model_settings", "assumed", "confirmed"), "Generated text"),
    **dict.fromkeys(("model", "model_version"), "Model name"),
    "tags": "Free text",
}


def write_report(
    db: Path,
    runs: Sequence[str],
    out: Path,
    *,
    with_images: bool = False,
    with_case_ids: bool = False,
    with_reports: bool = False,
    study: StudySource | None = None,
) -> None:
    """Writes the report of the runs. It shows patients' images and reports, ids and paths only when asked to."""
    if not runs:
        raise InputError("A report needs at least one run; `cxrgate runs` lists those there are.")
    if out.is_dir():
        raise InputError(f"{out} is a folder; give the report a file's name, such as {out / 'report.html'}.")
    if out.suffix.lower() not in (".html", ".htm") or out.resolve() == db.resolve():
        raise InputError(f"{out} would hold a web page; give it a name of its own that ends in .html.")
    described = None if study is None else load_study(study)
    if isinstance(study, str | Path):
        refuse_overwriting(out, [study], "the study file")
    with Store(db).reading() as connection:
        protect_inputs(connection, db, out)
        rows = list({row["run"]: row for row in (_find_reportable_run(connection, run) for run in runs)}.values())
        if described:
            query = "SELECT class FROM stored_classes WHERE list_contains(?, run)"
            classes = fetch(connection, query, [[row["run"] for row in rows]])
            described = described.for_classes([row["class"] for row in classes])
        page = _render(
            connection, rows, described, with_images=with_images, with_case_ids=with_case_ids, with_reports=with_reports
        )
    _write_atomically(out, stack_wide_tables(page))


def _find_reportable_run(connection: DuckDBPyConnection, run: str) -> Row:
    row = find_run(connection, run)
    if row["probe"]:
        raise InputError(f"{run} is a rerun that an audit made; report {row['parent']}, which shows its findings.")
    return row


def _render(
    connection: DuckDBPyConnection,
    runs: list[Row],
    study: Study | None,
    *,
    with_images: bool,
    with_case_ids: bool,
    with_reports: bool,
) -> str:
    tasks = {name: TaskReport(find_task(name)) for name in sorted({run["task"] for run in runs})}
    redactor = None if with_case_ids else read_redactor(connection, [run["run"] for run in runs])
    shown = [run | {"notes": caveats(connection, run)} for run in runs]
    shown = redact(shown, _RUN_COLUMNS, redactor) if redactor else shown
    gating = {run["run"]: Gating(connection, run) for run in runs}
    ungated = [run for run, each in gating.items() if not each.rules]
    folded = ungated if len(ungated) < len(runs) else []
    folders = [_TEMPLATES, *(task.folder for task in tasks.values())]
    style = "".join(path.read_text(encoding="utf-8") for folder in folders for path in sorted(folder.glob("*.css")))
    style += running_heads(shown, folded)
    environment = _environment(tasks, Queries(connection, redactor))
    environment.globals |= {
        "picture": functools.cache(picture) if with_images else None,
        "volume_slice": volume_slice if with_images else None,
        "with_case_ids": with_case_ids,
        "with_reports": with_reports,
        "redacted": lambda rows, declared: redact(rows, declared, redactor) if redactor else rows,
        "gating": gating,
        "folded": folded,
        "study": study,
        "topics": topics,
        # Templates note what they have shown of each run: for the appendix, and for the list of methods.
        "covered": {run: set() for run in gating},
        "methods_shown": {run: set() for run in gating},
    }
    return environment.get_template("page.html").render(
        runs=shown,
        glossary={term: meaning for task in tasks.values() for term, meaning in task.glossary.items()},
        style=Markup(style),
        style_sha256=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        written_at=datetime.now(UTC),
        version=metadata.version("cxrgate"),
    )


def _environment(tasks: Mapping[str, TaskReport], queries: Queries) -> jinja2.Environment:
    """The shared templates go by their file names, and a task's by `TASK/FILE`."""
    own = {
        f"{name}/{path.name}": read_text(path) for name, task in tasks.items() for path in task.folder.glob("*.html")
    }
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.DictLoader(own), jinja2.FileSystemLoader(_TEMPLATES)]),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    @jinja2.pass_context
    def query(context: Context, name: str, run: Parameter, **parameters: Parameter) -> QueryResult:
        """A task's template reads the task's files, so that no name of its own can clash with a shared one."""
        task = tasks.get(str(context.name).partition("/")[0])
        return queries.read((task.folder if task else _SQL) / f"{name}.sql", run=run, **parameters)

    environment.filters |= wording.FILTERS
    environment.globals |= {
        "query": query,
        "tasks": tasks,
        "task_template": lambda name, run: tasks[run["task"]].render(environment, name, run),
        "charts": charts,
        "import_module": importlib.import_module,
        "TOO_FEW": TOO_FEW,
    }
    return environment


def _write_atomically(out: Path, page: str) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as draft:
            draft.write_bytes(page.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}; choose another place for the report.") from error
