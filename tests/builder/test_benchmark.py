"""One benchmark, built from phantoms."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist

from cxrgate.builder.build import build_benchmark
from cxrgate.builder.questions import POINTS_PICTURE, path_of, questions_of
from cxrgate.demo.phantoms import SIZE, write_phantoms
from cxrgate.tasks.chexpercept.reader import read_cases
from support.built import digests, entries, requests_of
from support.knowing_model import RGB, KnowingModel


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), patients=60, seed=1, cases=24).cases


@pytest.fixture(scope="module")
def folder(table):
    build_benchmark(table, table.parent / "built", size=SIZE)
    return table.parent / "built"


def test_a_model_that_knows_the_masks_answers_every_question(table, folder):
    model, asked = KnowingModel(table), set()
    for key, entry in entries(folder).items():
        for step, request, right in requests_of(folder, key, entry):
            assert model(request) == right, (key, step)
            asked.add(step)
    assert len(asked) == 9


def test_the_runner_reads_the_questions_that_were_built(folder):
    built = {key: [step for step, _, _ in questions_of(entry)] for key, entry in entries(folder).items()}
    assert {case.id: [question.step for question in case.questions] for case in read_cases(folder)} == built


def test_paths_and_answer_positions_are_balanced(folder):
    assert set(Counter(map(path_of, entries(folder).values())).values()) == {8}
    positions = defaultdict(Counter)
    for entry in entries(folder).values():
        for step, question, _ in questions_of(entry):
            if step in ("detection", "contour_evaluation", "revision_result"):
                positions[step, path_of(entry)][question["answer_index"]] += 1
    for (step, _), counts in positions.items():
        assert len(counts) == (4 if step == "revision_result" else 2)
        assert max(counts.values()) - min(counts.values()) <= 1


def test_lesion_free_images_are_asked_about_the_same_lesions(folder):
    names = Counter((entry["lesion"], entry["detection_qa"]["answer"]) for entry in entries(folder).values())
    assert all(abs(names[lesion, "No"] - names[lesion, "Yes"] / 2) <= 1 for lesion, _ in names)


def test_points_are_spaced_and_drawn_where_the_file_says(folder):
    revised = {key: e for key, e in entries(folder).items() if "initial_context" in (e["contour_qa"] or {})}
    assert revised
    for key, entry in revised.items():
        *points, none = entry["contour_qa"]["contour_revision_qa_expansion"]["answer_options"]
        picture = Image.open(folder / "chexpercept" / key / POINTS_PICTURE)
        assert none == {"point": None, "color": "None"}
        assert 3 <= len(points) <= 8
        assert all(picture.getpixel(tuple(point["point"])) == RGB[point["color"]] for point in points)
        assert pdist(np.array([point["point"] for point in points])).min() >= 100 * SIZE / 1024 - 1


def test_the_same_seed_gives_the_same_bytes_whatever_the_row_order(table, folder, tmp_path):
    header, *rows = table.read_text().splitlines()
    backwards = table.with_name("backwards.csv")
    backwards.write_text("\n".join([header, *reversed(rows)]))
    build_benchmark(backwards, tmp_path / "again", size=SIZE)
    assert digests(tmp_path / "again") == digests(folder)
