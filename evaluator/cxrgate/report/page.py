"""Joins the queries to the templates, and writes the file."""

import base64
import hashlib
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import jinja2
from duckdb import DuckDBPyConnection
from markupsafe import Markup

from cxrgate.errors import InputError
from cxrgate.report import charts, wording
from cxrgate.report.pictures import picture
from cxrgate.report.privacy import read_redactor
from cxrgate.report.source import Source
from cxrgate.runs.summary import caveats
from cxrgate.store import Row, Store, find_run

_TEMPLATES = Path(__file__).parent / "templates"


def write_report(
    db: Path, runs: Sequence[str], out: Path, *, with_images: bool = False, with_case_ids: bool = False
) -> None:
    """Writes the report of the runs. It shows patients' images, and real ids and paths, only when asked to."""
    if not runs:
        raise InputError("A report needs at least one run; `cxrgate runs` lists those there are.")
    if out.is_dir():
        raise InputError(f"{out} is a folder; give the report a file's name, such as {out / 'report.html'}.")
    if out.suffix.lower() not in (".html", ".htm") or out.resolve() == db.resolve():
        raise InputError(f"{out} would hold a web page; give it a name of its own that ends in .html.")
    with Store(db).reading() as connection:
        rows = [_reportable(connection, run) for run in dict.fromkeys(runs)]
        page = _render(connection, rows, with_images=with_images, with_case_ids=with_case_ids)
    _write_whole(out, page)


def _reportable(connection: DuckDBPyConnection, run: str) -> Row:
    row = find_run(connection, run)
    if row["probe"]:
        raise InputError(f"{run} is a rerun that an audit made; report {row['parent']}, which shows its findings.")
    return row


def _render(connection: DuckDBPyConnection, runs: list[Row], *, with_images: bool, with_case_ids: bool) -> str:
    redactor = None if with_case_ids else read_redactor(connection, [run["run"] for run in runs])
    shown = [run | {"notes": caveats(connection, run)} for run in runs]
    style = "".join(path.read_text(encoding="utf-8") for path in sorted(_TEMPLATES.glob("*.css")))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= wording.FILTERS
    environment.globals |= {
        "query": Source(connection, redactor).query,
        "charts": charts,
        "picture": picture if with_images else None,
        "with_case_ids": with_case_ids,
    }
    return environment.get_template("page.html").render(
        runs=redactor.rows(shown) if redactor else shown,
        style=Markup(style),
        style_sha256=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        written_at=datetime.now(UTC),
        version=metadata.version("cxrgate"),
    )


def _write_whole(out: Path, page: str) -> None:
    """An earlier report stays until the new one is complete."""
    draft = out.with_name(f".{secrets.token_hex(4)}.draft")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(page.encode(errors="replace"))
            draft.replace(out)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}; choose another place for the report.") from error
