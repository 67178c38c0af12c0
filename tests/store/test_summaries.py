import duckdb
import numpy as np
import pytest

from support.commands import cxrgate, query

VIEWS = "class_bins", "class_metrics", "metrics", "reliability_points", "class_prevalences"


def test_a_kept_summary_equals_the_views_and_follows_every_change(tmp_path, monkeypatch):
    monkeypatch.setattr("cxrgate.runs.summaries.LEAST_SCORES", 1)
    db, generator = tmp_path / "db", np.random.default_rng(0)
    labels = [f"{n},{'ns'[n % 2]},{n % 3 // 2},{['', 0, 1][n % 3]},{n % 40 // 10}x" for n in range(60)]
    scores = [f"{n},{generator.random():.1f},{generator.random() if n > 3 else ''}" for n in range(60)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,site,Mass,Nodule,ward", *labels]))
    (tmp_path / "scores.csv").write_text("\n".join(["image,Mass,Nodule", *scores]))
    importing = "import", "classify", tmp_path / "labels.csv", tmp_path / "scores.csv", "--name", "r", "--db", db

    def summarised():
        return [row["run"] for row in query(db, "SELECT run FROM runs EXCEPT FROM unsummarised_runs ORDER BY run")]

    def assert_kept_and_right(*runs):
        assert summarised() == list(runs)
        with duckdb.connect(db) as connection:
            flows = [
                connection.sql(f"FROM {name} ORDER BY ALL").fetchall() for name in ("stored_case_flow", "case_flow")
            ]
            assert flows[0] == flows[1]
            kept = [connection.sql(f"FROM {view} ORDER BY ALL").fetchall() for view in VIEWS]
            connection.execute("BEGIN; DELETE FROM stored_summaries")
            for view, rows in zip(VIEWS, kept, strict=True):
                assert connection.sql(f"FROM {view} ORDER BY ALL").fetchall() == [pytest.approx(row) for row in rows]

    cxrgate(*importing, status=0)
    assert_kept_and_right("r")
    cxrgate("thresholds", "r", "--threshold", 0.2, "--db", db, status=0)
    (tmp_path / "fix.csv").write_text("image,Mass\n0,1")
    cxrgate("relabel", "r", tmp_path / "fix.csv", "--name", "s", "--db", db, status=0)
    assert_kept_and_right("r", "s")

    # The table is really what is read, until an upgrade may have changed what it should hold.
    hits = "SELECT sum(tp) AS tp FROM class_metrics WHERE run = 'r'"
    before = query(db, hits)
    with duckdb.connect(db) as connection:
        connection.execute("UPDATE stored_class_bins SET tp = 0")
        assert connection.sql(hits).fetchall() == [(0,)]
        connection.execute("UPDATE stored_meta SET value = 'older' WHERE key = 'sql_sha256'")
    assert (query(db, hits), summarised()) == (before, [])
    cxrgate(*importing, status=0)
    assert (query(db, hits), summarised()) == (before, ["r"])


def test_an_analysts_schema_named_temp_is_not_taken_for_our_temporary_tables(tmp_path):
    db, labels, scores = tmp_path / "db", tmp_path / "labels.csv", tmp_path / "scores.csv"
    labels.write_text("image,Mass\na,1\nb,0\nc,0")
    scores.write_text("image,Mass\na,0.6\nb,0.7\nc,0.1")
    cxrgate("import", "classify", labels, scores, "--name", "before", "--db", db, status=0)
    with duckdb.connect(db) as connection:
        connection.execute("CREATE SCHEMA db.temp")
    cxrgate("import", "classify", labels, scores, "--name", "after", "--db", db, status=0)
    assert query(db, "SELECT auroc FROM class_metrics") == [{"auroc": 0.5}] * 2
