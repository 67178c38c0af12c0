"""The published sizes: how time grows with the work, and how much a query on one run among many reads."""

import itertools
import json
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
from PIL import Image

from benchmarks import processes
from benchmarks.classifying import classify, full_size_radiographs, make_cohort, plain_loop
from benchmarks.figures import Figure, require
from benchmarks.processes import CXRGATE, Cost
from benchmarks.rows.memory import peak_and_growth
from benchmarks.workbench import MODELS, Workbench, query
from cxrgate_common.imaging import encode_png

_IMAGES = 145_000
_MODEL = MODELS / "projection"
_CHECKED_EVERY = 100
_RUNS = 20


def measure(bench: Workbench) -> Iterator[Figure]:
    small, large = bench.bundle(10, photos=True), bench.bundle(100, photos=True)
    db = bench.new_path("results.duckdb")
    with bench.endpoint(large) as endpoint:
        tenth = bench.converse(small, "--endpoint", endpoint.url)
        whole = bench.converse(large, "--endpoint", endpoint.url, "--name", "chexpercept", db=db)
    yield _growth(f"{len(large.cases):,} conversations with real images", tenth, whole)
    yield from _among_many(bench, db, "chexpercept", ("stage_metrics", "metrics"))

    few, many = (make_cohort(bench, _MODEL, _crops(bench), size) for size in (_IMAGES // 10, _IMAGES))
    with bench.triton(_MODEL) as triton:
        tenth, _ = classify(few, _MODEL, triton)
        whole, scores = classify(many, _MODEL, triton)
        expected = plain_loop(sorted((many / "images").iterdir())[::_CHECKED_EVERY], _MODEL, triton)
    require(
        np.allclose(scores[::_CHECKED_EVERY], expected, rtol=0, atol=1e-5), "the scores differ from a plain loop's."
    )
    yield _growth(f"{_IMAGES:,} classifications on Triton", tenth, whole)
    yield from peak_and_growth("classifying, embedded", (_IMAGES // 10, tenth.peak_mb), (_IMAGES, whole.peak_mb))
    db = many / "results.duckdb"
    report = processes.run(*CXRGATE, "report", "classify", "--db", db, "--out", bench.new_path("report.html"))
    yield Figure("peak memory, their report", f"{report.seconds:.1f} s", "", report.peak_mb, " MB")
    yield from _among_many(bench, db, "classify", ("class_metrics", "metrics"))


def _growth(work: str, tenth: Cost, whole: Cost) -> Figure:
    ours, peer = f"{whole.seconds:.1f} s", f"a tenth of them {tenth.seconds:.1f} s"
    return Figure(work, ours, peer, whole.seconds / tenth.seconds, " times as long")


def _crops(bench: Workbench) -> Iterator[bytes]:
    """No two are alike, since tied scores would be cheap to rank."""
    thumbnails = []
    for path in full_size_radiographs(bench):
        with Image.open(path) as image:
            thumbnails.append(np.asarray(image.convert("L").resize((160, 160))))
    for top, left, pixels in itertools.product(range(32), range(32), thumbnails):
        yield encode_png(pixels[top : top + 128, left : left + 128])


def _among_many(bench: Workbench, alone: Path, run: str, views: tuple[str, ...]) -> Iterator[Figure]:
    """The other runs are copies made in SQL, whose names sort on both sides of this one's."""
    crowded = Path(shutil.copyfile(alone, bench.new_path("crowded.duckdb")))
    tables = "SELECT table_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid) WHERE column_name = ?"
    with duckdb.connect(crowded) as connection:
        for (table,) in connection.execute(tables, ["run"]).fetchall():
            for number in range(1, _RUNS):
                copy = f"INSERT INTO {table} SELECT * REPLACE (? AS run) FROM {table} WHERE run = ?"
                connection.execute(copy, [f"{'az'[number % 2]}{number}", run])
    require(len(query(crowded, "SELECT run FROM runs WHERE status = 'complete'")) == _RUNS, "the copies are not whole.")
    for view in views:
        (seconds, rows, read), (seconds_now, rows_now, read_now) = (_probe(db, view, run) for db in (alone, crowded))
        require(rows and rows == rows_now, f"{view} changed when other runs joined the file.")
        yield Figure(
            f"`{view}` of one {run} run among {_RUNS}: rows that leave the scans",
            f"{read_now:,} in {seconds_now:.2f} s",
            f"alone {read:,} in {seconds:.2f} s",
            read_now / read,
            " times",
        )
    crowded.unlink()


def _probe(db: Path, view: str, run: str) -> tuple[float, int, int]:
    """The query's time, its number of rows, and how many rows its table scans pass on."""

    def scanned(node: dict) -> int:
        own = node["intermediate_rows"] if node["type"] == "TABLE_SCAN" else 0
        return own + sum(map(scanned, node.get("children", ())))

    sql, times = f"SELECT * FROM {view} WHERE run = '{run}'", []
    with duckdb.connect(db, read_only=True) as connection:
        for _ in range(3):
            started = time.monotonic()
            rows = connection.execute(sql).fetchall()
            times.append(time.monotonic() - started)
        ((_, profile),) = connection.execute(f"EXPLAIN (ANALYZE, FORMAT json) {sql}").fetchall()
    return statistics.median(times), len(rows), sum(map(scanned, json.loads(profile)["operator"]))
