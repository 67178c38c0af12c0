"""A run's results as CSV, Parquet, or the zip that the CXR-LT challenge takes."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from duckdb import DuckDBPyConnection

from cxrgate.errors import InputError
from cxrgate.options import ExportOptions
from cxrgate.outputs import replacing
from cxrgate.store import Row, Store, fetch, find_run
from cxrgate.store.inputs import protect_inputs
from cxrgate.tables.write import write_csv
from cxrgate.task.registry import find_task

DECLINED = "declined"
"""The column of a table of scores that has the reason for each decline."""
_ROWS_AT_ONCE = 5000


class _Query(NamedTuple):
    """Its one parameter is the run."""

    header: list[str]
    sql: str


def export_run(db: Path, run: str, options: ExportOptions) -> int:
    """Returns the number of rows. The file is replaced only once all of it is written."""
    out, view, id_column, code = options.out, options.view, options.id_column, options.code
    kind = out.suffix.lower()
    if kind not in (".csv", ".parquet", ".zip"):
        raise InputError(f"--out {out} must end in .csv, .parquet or .zip, which chooses the format.")
    if not out.parent.is_dir() or out.is_dir():
        raise InputError(f"--out {out} cannot be written. Name a file in a folder that exists.")
    if code and (kind != ".zip" or not code.is_dir()):
        raise InputError(f"--code {code} must be a folder, and goes with an --out that ends in .zip.")
    with Store(db).reading(limited=False) as connection:
        row = find_run(connection, run)
        run = row["run"]
        protect_inputs(connection, db, out)
        has_scores = view is None and bool(_classes(connection, run))
        if not has_scores and (kind == ".zip" or id_column):
            raise InputError("A .zip and --id-column are for the scores of a classify run. Write a .csv or .parquet.")
        if kind == ".zip":
            _check_submission(connection, row)
            query = _scores(connection, row, id_column or "ImageID", with_site=False)
        elif has_scores:
            query = _scores(connection, row, id_column or row["settings"].get("unit", "image"), with_site=True)
        else:
            query = _view(connection, view or find_task(row["task"]).export_view)
        with replacing(out) as path:
            if kind == ".zip":
                _write_submission(connection, row, query, path, code, out)
            elif kind == ".parquet":
                _write_parquet(connection, run, query, path)
            else:
                with path.open("w", encoding="utf-8", newline="") as file:
                    _write_csv(connection, run, query, file)
        return int(fetch(connection, f"SELECT count(*) AS n FROM ({query.sql})", [run])[0]["n"])


def _classes(connection: DuckDBPyConnection, run: str) -> list[Row]:
    query = (
        "SELECT class, position, prompt_name, model_label FROM stored_classes WHERE run = ? ORDER BY position, class"
    )
    return fetch(connection, query, [run])


def other_images_column(name: str) -> str:
    """The column that has a class's score on the rest of a study of which an image was declined."""
    return f"{name} in other images"


def _scores(connection: DuckDBPyConnection, run: Row, id_column: str, *, with_site: bool) -> _Query:
    """One row a case and one column a class, as `import classify` reads them. A missing score is a blank."""
    columns = [(id_column, "case_id")]
    if with_site and fetch(connection, "SELECT 1 FROM cases WHERE run = ? AND site IS NOT NULL LIMIT 1", [run["run"]]):
        columns.append(("site", "site"))
    positions = {row["class"]: row["position"] for row in _classes(connection, run["run"]) if row["position"]}
    columns += [(name, f"scores[{at}]") for name, at in positions.items()]
    declines = "declines LEFT JOIN (SELECT run, case_id, other_scores FROM stored_declines) USING (run, case_id)"
    query = f"SELECT count(*) AS cases, count(other_scores) AS in_part FROM {declines} WHERE run = ?"
    (declined,) = fetch(connection, query, [run["run"]])
    if declined["cases"]:
        columns.append((DECLINED, "reason"))
    if declined["in_part"]:
        columns += [(other_images_column(name), f"other_scores[{at}]") for name, at in positions.items()]
    return _Query(
        [name for name, _ in columns],
        f"SELECT {', '.join(value for _, value in columns)} "
        "FROM stored_cases LEFT JOIN stored_predictions USING (run, case_id) "
        f"LEFT JOIN (FROM {declines}) USING (run, case_id) WHERE run = ? ORDER BY case_id",
    )


def _view(connection: DuckDBPyConnection, name: str) -> _Query:
    views = {
        row["name"]: row["columns"]
        for row in fetch(
            connection,
            "SELECT table_name AS name, list(column_name ORDER BY column_index) AS columns FROM duckdb_columns() "
            "WHERE database_name = current_database() AND NOT internal AND table_name NOT LIKE 'stored%' "
            "GROUP BY table_name HAVING bool_or(column_name = 'run')",
        )
    }
    if name not in views:
        raise InputError(f"There is no view called {name}. Choose from {', '.join(sorted(views))}.")
    order = ", ".join(column for column in ("case_id", "turn", "step") if column in views[name]) or "ALL"
    return _Query(views[name], f'SELECT * FROM "{name}" WHERE run = ? ORDER BY {order}')


def _check_submission(connection: DuckDBPyConnection, run: Row) -> None:
    def refusal(cause: str) -> InputError:
        return InputError(f"Run {run['run']} cannot be a submission, because {cause}; or export it as .csv.")

    if run["settings"].get("unit") == "study":
        raise refusal("it scores studies and not images. Run it without --by-study")
    if run["sample_limit"] or run["excluded"] or run["unpredicted"]:
        raise refusal("it leaves out images of its list. Score them all, without --limit or --exclude")
    if run["completed"] < run["total_cases"]:
        left = run["total_cases"] - run["completed"]
        raise refusal(
            f"{left:,} of its {run['total_cases']:,} images have no scores. Run it again, or merge its shards"
        )
    if lacking := [row["class"] for row in _classes(connection, run["run"]) if row["position"] is None]:
        raise refusal(f"it has no scores for {', '.join(lacking)}. Choose the classes with --classes")
    query = "SELECT case_id, class FROM scores WHERE run = ? AND score IS NULL ORDER BY case_id, class LIMIT 1"
    for row in fetch(connection, query, [run["run"]]):
        raise refusal(f"scores are missing, the first for {row['class']} in {row['case_id']}. Score those again")


def _write_csv(connection: DuckDBPyConnection, run: str, query: _Query, file: TextIO) -> None:
    def rows() -> Iterator[Sequence[object]]:
        result = connection.execute(query.sql, [run])
        while batch := result.fetchmany(_ROWS_AT_ONCE):
            yield from batch

    write_csv(file, query.header, rows())


def _write_parquet(connection: DuckDBPyConnection, run: str, query: _Query, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    batches = pa.RecordBatchReader.from_stream(connection.sql(query.sql, params=[run]))
    schema = pa.schema([field.with_name(name) for field, name in zip(batches.schema, query.header, strict=True)])
    with pq.ParquetWriter(path, schema) as writer:
        for batch in batches:
            writer.write_batch(batch.rename_columns(query.header))


def _write_submission(
    connection: DuckDBPyConnection, run: Row, query: _Query, path: Path, code: Path | None, out: Path
) -> None:
    # The zip leaves the building, so it says nothing of endpoints or paths.
    record = {name: run[name] for name in ("run", "model", "model_version", "settings", "software")}
    record["classes"] = _classes(connection, run["run"])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        with io.TextIOWrapper(archive.open("predictions.csv", "w"), encoding="utf-8", newline="") as file:
            _write_csv(connection, run["run"], query, file)
        archive.mkdir("code")
        archive.writestr("code/cxrgate-run.json", json.dumps(record, indent=1, ensure_ascii=False))
        if code:
            for name in _code_files(code, out):
                archive.write(code / name, f"code/{name.as_posix()}")


def _code_files(folder: Path, out: Path) -> list[Path]:
    """Without hidden files, which is where keys and histories are kept."""
    names = [
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.resolve() != out.resolve()
    ]
    return sorted(
        name for name in names if not any(part.startswith(".") or part == "__pycache__" for part in name.parts)
    )
