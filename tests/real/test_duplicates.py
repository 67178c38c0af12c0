"""The figures of docs/leakage.md. With CXRGATE_FULL_TRIAL=1 and -s, at full size and printed."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from cxrgate.audit import duplicates
from cxrgate.audit.duplicates import LEAST_SIMILARITY, candidate_pairs, find_duplicates, similarity
from cxrgate.audit.fingerprints import FINGERPRINT, Fingerprints, detail, fingerprint, fingerprint_files, summarise
from cxrgate_common.cores import usable_cores
from cxrgate_common.imaging import render
from support.pictures import COPIES

FULL = bool(os.environ.get("CXRGATE_FULL_TRIAL"))
TRIAL_IMAGES = 145_000 if FULL else 12_000
PLANT_EVERY = 1 if FULL else 8
HARDEST = ("resized to 224, JPEG 50", "the brighter half clipped")


@pytest.fixture(scope="module")
def sites(shared):
    names = ("nih", "guangzhou", "hannover")
    return {name: fingerprint_files(sorted(map(str, (shared / "data" / name / "images").iterdir()))) for name in names}


def over_pixels(function, paths):
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(lambda path: function(render(Path(path).read_bytes()).pixels), paths))


def every_similarity(rows):
    return np.concatenate([similarity(rows[number : number + 1], rows[number + 1 :]) for number in range(len(rows))])


def test_different_radiographs_are_far_from_the_threshold_even_without_the_index(sites):
    assert [len(site.paths) for site in sites.values()] == [411, 624, 72]
    everything = np.concatenate([site.rows for site in sites.values()])
    for name, rows in {**{name: site.rows for name, site in sites.items()}, "all": everything}.items():
        _, distinct = np.unique(rows["digest"], axis=0, return_index=True)
        scores = every_similarity(rows[distinct])
        print(f"{name}: {len(scores):,} pairs, highest {scores.max():.2f}")
        assert scores.max() < LEAST_SIMILARITY - 0.2


def test_only_guangzhous_repeated_files_are_flagged(sites):
    assert find_duplicates(sites["nih"]) == find_duplicates(sites["hannover"]) == []
    assert find_duplicates(sites["nih"], sites["guangzhou"]) == find_duplicates(sites["nih"], sites["hannover"]) == []
    repeated = find_duplicates(sites["guangzhou"])
    print([(found.first, found.second) for found in repeated])
    assert len(repeated) == 6
    assert all(found.exact and Path(found.first).read_bytes() == Path(found.second).read_bytes() for found in repeated)


def test_planted_copies_are_found_with_no_false_alarm(sites, monkeypatch):
    nih = sites["nih"]
    paths = nih.paths[::PLANT_EVERY]
    planted = np.array(over_pixels(lambda pixels: [fingerprint(copy(pixels)) for copy in COPIES.values()], paths))
    for kind, rows in zip(COPIES, planted.T, strict=True):
        found = find_duplicates(Fingerprints(paths, rows), nih)
        with monkeypatch.context() as patch:
            patch.setattr(duplicates, "_CHANCE", {7: 0})  # the keys of a search among 145,000 images
            at_scale = find_duplicates(Fingerprints(paths, rows), nih)
        scores = similarity(rows, nih.rows[::PLANT_EVERY])
        print(f"{kind}: {len(found)} of {len(paths)}, {len(at_scale)} at scale, lowest {scores.min():.2f}")
        assert all(pair.first == pair.second for pair in found + at_scale)
        assert min(len(found), len(at_scale)) >= len(paths) * (0.97 if kind in HARDEST else 1)


def synthetic_rows(parents, count):
    """Each has part of a real radiograph's detail, and noise as strong as that detail is around each cell.

    Every hundredth is a noisy copy of the one before.
    """
    rng = np.random.default_rng(0)
    envelopes = np.sqrt(uniform_filter(parents**2, (1, 3, 3)).clip(0))
    rows = np.zeros(count, FINGERPRINT)
    cells = parents[0]
    for number in range(count):
        noise = np.diff(np.diff(rng.standard_normal((62, 62), np.float32), 2, axis=0), 2, axis=1) / 6
        if number % 100 == 99:
            cells = cells + 0.2 * np.median(np.abs(cells)) * noise
        else:
            parent = rng.integers(len(parents))
            cells = 0.3 * parents[parent] + envelopes[parent] * noise
        rows[number] = summarise(cells, rng.bytes(16))
    return rows


def test_candidates_stay_in_step_with_the_number_of_images(sites, monkeypatch):
    real = sites["nih"].rows
    rows = synthetic_rows(np.array(over_pixels(detail, sites["nih"].paths)), TRIAL_IMAGES)

    # The trial is fair only if its images collide at least as often as real ones. Short keys make that countable.
    with monkeypatch.context() as patch:
        patch.setattr(duplicates, "_CHANCE", {4: 0})
        collisions = [len(candidate_pairs(sample)[0]) for sample in (real, rows[::2][: len(real)])]
    print(f"collisions on short keys, real and synthetic: {collisions}")
    assert collisions[1] >= collisions[0] > 0

    for count in (TRIAL_IMAGES // 8, TRIAL_IMAGES // 4, TRIAL_IMAGES // 2, TRIAL_IMAGES):
        images = Fingerprints([str(number) for number in range(count)], rows[:count])
        started = time.process_time()
        found = [(int(pair.first), int(pair.second)) for pair in find_duplicates(images)]
        seconds, candidates = time.process_time() - started, len(candidate_pairs(images.rows)[0])
        print(f"{count:,} images: {candidates:,} candidates, {len(found):,} found, {seconds:.1f} CPU s")
        assert found == [(number - 1, number) for number in range(99, count, 100)]
        assert candidates < count
