"""The views and the statistic, held to a count that goes mark by mark."""

import math
import random
from collections import defaultdict

import duckdb
import pytest
from sklearn.metrics import roc_auc_score

from cxrgate.stats.cases import Cases, MetricKey
from cxrgate.store import Store
from cxrgate.tasks.detect.statistic import MarkStatistic
from support.commands import query
from support.marking import BOX, write
from support.tasks import import_into, imported_cases

RULES = ("iou:0.2", "centre", "distance:0.1")
CLASSES = ("A", "B", "C")
RATES = (0.125, 0.25, 0.5, 1, 2, 4, 8)


def study(seed):
    """Crowded images and few distinct scores, so that marks compete and tie."""
    draw = random.Random(seed)

    def box():
        x, y = draw.uniform(0, 50), draw.uniform(0, 50)
        return x, y, x + draw.uniform(10, 50), y + draw.uniform(10, 50)

    truth, marks = [], []
    for image in range(40):
        about = f"p{image // 2}", "north" if image % 4 < 2 else "south"
        lesions = [(f"i{image}", draw.choice(CLASSES), *box(), *about) for _ in range(draw.choice((0, 0, 1, 3, 6)))]
        truth += lesions or [(f"i{image}", *[""] * 5, *about)]
        marks += [
            (f"i{image}", draw.choice(CLASSES), *box(), draw.randint(1, 9) / 10) for _ in range(draw.randint(0, 9))
        ]
    return truth, marks


def quality(rule, mark, lesion):
    (x, y), (u, v) = (((b[0] + b[2]) / 2, (b[1] + b[3]) / 2) for b in (mark, lesion))
    if rule == "iou:0.2":
        shared = math.prod(max(0, min(mark[i + 2], lesion[i + 2]) - max(mark[i], lesion[i])) for i in (0, 1))
        iou = shared / (sum((b[2] - b[0]) * (b[3] - b[1]) for b in (mark, lesion)) - shared)
        return iou if iou >= 0.2 else None
    distance = math.hypot(x - u, y - v)
    inside = lesion[0] <= x <= lesion[2] and lesion[1] <= y <= lesion[3]
    return -distance if (inside if rule == "centre" else distance <= 0.1 * math.hypot(100, 100)) else None


def count(rule, truth, marks, name, threshold):
    """The lesions found and the false marks, matching afresh with only the marks that reach the threshold."""
    found, false = [], 0
    for image in {row[0] for row in truth}:
        lesions = [row[2:6] for row in truth if row[:2] == (image, name)]
        shown = [row for row in marks if row[:2] == (image, name) and row[6] >= threshold]
        hits = [
            (mark[6], how_well, mark, lesion)
            for mark in shown
            for lesion in lesions
            if (how_well := quality(rule, mark[2:6], lesion)) is not None
        ]
        false += len(set(shown) - {hit[2] for hit in hits})
        taken = set()
        for _, _, mark, lesion in sorted(hits, reverse=True):
            if not taken & {mark, lesion}:
                taken |= {mark, lesion}
                found.append(lesion)
    return found, false


def options(folder, truth, marks, rule):
    files = write(folder / "t.csv", (*BOX, "patient", "site"), truth), write(folder / "m.csv", (*BOX, "score"), marks)
    return {"truth": files[0], "marks": files[1], "hit": rule, "image_size": "100", "lesion_sizes": "25,35"}


@pytest.fixture(scope="module", params=enumerate(RULES), ids=RULES)
def scored(request, tmp_path_factory):
    (seed, rule), folder = request.param, tmp_path_factory.mktemp("counts")
    truth, marks = study(seed)
    run = import_into(folder / "r.duckdb", "detect", **options(folder, truth, marks, rule))
    return run, rule, truth, marks, {MetricKey.of(row): row for row in query(run.db, "FROM metrics")}


def test_every_point_and_metric_equals_the_count(scored):
    run, rule, all_truth, all_marks, metrics = scored
    points = defaultdict(dict)
    for row in query(run.db, "FROM froc_group_points"):
        points[row["class"], row["subgroup"]][row["threshold"]] = row["false_per_image"], row["sensitivity"]
    assert len(points) == 9
    for (name, site), given in points.items():
        truth = [row for row in all_truth if site in (None, row[7])]
        images, lesions = {row[0] for row in truth}, sum(row[1] == name for row in truth)
        marks = [row for row in all_marks if row[0] in images and row[1] == name]
        counts = {level: count(rule, truth, marks, name, level) for level in {0.5, *(row[6] for row in marks)}}
        curve = {level: (false / len(images), len(found) / lesions) for level, (found, false) in counts.items()}
        assert given == {row[6]: curve[row[6]] for row in marks}

        expected = {f"sensitivity_at_{k}": max([0, *(y for x, y in curve.values() if x <= k)]) for k in RATES}
        expected["cpm"] = sum(expected.values()) / 7
        expected["false_per_image"], expected["sensitivity"] = curve[0.5]
        top = {image: max([0, *(row[6] for row in marks if row[0] == image)]) for image in images}
        pointing = {}
        for image in {row[0] for row in truth if row[1] == name}:
            own = [row[2:6] for row in truth if row[:2] == (image, name)]
            tied = [row[2:6] for row in marks if (row[0], row[6]) == (image, top[image])]
            pointing[image] = sum(any(quality(rule, m, b) is not None for b in own) for m in tied) / max(len(tied), 1)
        flagged = [share for image, share in pointing.items() if top[image] >= 0.5]
        expected["pointing_game"] = sum(pointing.values()) / len(pointing)
        expected["on_lesion"] = sum(flagged) / len(flagged)
        expected["auroc"] = roc_auc_score([image in pointing for image in top], list(top.values()))
        found = {metric: metrics[metric, name, None, None, site and "site", site]["value"] for metric in expected}
        assert found == pytest.approx(expected, abs=1e-12)


def test_a_size_counts_its_own_lesions_against_all_false_marks(scored):
    _, rule, truth, marks, metrics = scored

    def large(boxes):
        return sum((box[2] - box[0]) * (box[3] - box[1]) >= 35**2 for box in boxes)

    counts = [count(rule, truth, marks, "A", level / 10) for level in range(1, 10)]
    best = max([0, *(large(found) for found, false in counts if false <= 20)])
    expected = best / large(row[2:6] for row in truth if row[1] == "A")
    assert metrics["sensitivity_at_0.5", "A", "lesion_size", "large", None, None]["value"] == pytest.approx(expected)


def test_the_statistic_and_the_views_agree_and_every_value_has_an_interval(scored):
    run, *_, metrics = scored
    with Store(run.db).reading() as connection:
        statistic = MarkStatistic.read(Cases(connection, run.name), run.name)
    own = {key: interval.value for key, interval, _ in statistic.to_store()}
    viewed = {key: row for key, row in metrics.items() if statistic.covers(key) and row["value"] is not None}
    assert {key.part_by for key in own} == {None, "band", "lesion_size"}
    assert own == pytest.approx({key: row["value"] for key, row in viewed.items()}, abs=1e-6)
    assert all(row["low"] - 1e-6 <= row["value"] <= row["high"] + 1e-6 for row in viewed.values())


def test_a_kept_summary_equals_the_view_and_is_what_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("cxrgate.runs.summaries.LEAST_SCORES", 1)
    run = import_into(tmp_path / "r.duckdb", "detect", **options(tmp_path, *study(0), RULES[0]))
    with duckdb.connect(run.db) as connection:
        kept = connection.sql("FROM froc_cells ORDER BY ALL").fetchall()
        connection.execute("UPDATE stored_froc_cells SET cpm = 7")
        assert connection.sql("SELECT DISTINCT value FROM metrics WHERE metric = 'cpm'").fetchall() == [(7,)]
        connection.execute("DELETE FROM stored_summaries")
        assert connection.sql("FROM froc_cells ORDER BY ALL").fetchall() == [pytest.approx(row) for row in kept]


@pytest.mark.parametrize("seed", range(12))
def test_nothing_that_is_stored_depends_on_the_order_of_the_rows(seed, tmp_path):
    truth, marks = study(seed)
    # On a coarse grid, overlaps and distances tie as well as scores.
    for rows in truth, marks:
        rows[:] = [(*row[:2], *(end and round(end, -1) for end in row[2:6]), *row[6:]) for row in rows]

    def stored():
        cases = imported_cases("detect", **options(tmp_path, truth, marks, RULES[seed % 3]))
        rows = {
            case.id: repr((case.truth_sha256, cases.case_rows(case), cases.result_of(case))) for case in cases.cases
        }
        return cases.settings, cases.run_rows(), rows

    first = stored()
    random.Random(seed).shuffle(truth)
    random.Random(seed).shuffle(marks)
    assert stored() == first
