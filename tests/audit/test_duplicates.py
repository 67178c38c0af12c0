import numpy as np
import pytest

from cxrgate.audit.duplicates import Duplicate, candidate_pairs, find_duplicates
from cxrgate.audit.fingerprints import FINGERPRINT, Fingerprints, fingerprint, fingerprint_files
from support.pictures import COPIES, dicom_bytes, image_bytes, png_bytes, textured

PICTURES = [textured(seed) for seed in range(20)]


def prints(pictures):
    rows = np.array([fingerprint(pixels) for pixels in pictures], FINGERPRINT)
    return Fingerprints([str(number) for number in range(len(rows))], rows)


def pairs(*lists):
    return [(int(found.first), int(found.second)) for found in find_duplicates(*map(prints, lists))]


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_is_found_among_lookalikes(copy):
    (found,) = find_duplicates(prints([*PICTURES, copy(PICTURES[7])]))
    assert (found.first, found.second, found.exact) == ("7", "20", False)


def test_between_two_lists_only_pairs_that_cross_are_given():
    test, training = [PICTURES[0], PICTURES[0], PICTURES[1], PICTURES[2]], [*PICTURES[3:6], PICTURES[3], ~PICTURES[2]]
    assert pairs(test, training) == [(3, 4)]


def test_a_shared_frame_and_label_make_no_duplicates():
    framed = [np.pad(pixels[::2, ::2], 60) for pixels in PICTURES]
    for pixels in framed:
        pixels[:60, :90] = (PICTURES[0][:60, :90] % 8 > 3) * 255
    assert len(candidate_pairs(prints(framed).rows)[0]) > 0
    assert pairs(framed) == []


def test_blank_and_tiny_pictures_match_only_when_identical():
    blank, tiny = np.zeros((64, 64), np.uint8), PICTURES[0][:8, :8]
    assert pairs([blank, blank + 9, blank.reshape(32, 128), blank, tiny, ~tiny, tiny]) == [(0, 3), (4, 6)]


def test_a_crowd_of_copies_is_chained_without_listing_every_pair():
    found = pairs([PICTURES[0][:64, :64]] * 200)
    assert {(number, number + 1) for number in range(199)} <= set(found)
    assert len(found) <= 200 * 16


def test_every_test_image_in_a_crowd_is_matched_to_training():
    assert {first for first, _ in pairs([PICTURES[0]] * 40, [~PICTURES[0]] * 40)} == set(range(40))


@pytest.mark.parametrize("lists", [([],), ([], PICTURES), (PICTURES, []), (PICTURES[:1],)])
def test_empty_and_single_lists_have_no_duplicates(lists):
    assert pairs(*lists) == []


def test_the_same_pixels_in_another_format_are_an_exact_copy(tmp_path):
    files = {
        tmp_path / "a.png": png_bytes(PICTURES[0]),
        tmp_path / "b.tif": image_bytes(PICTURES[0].astype(np.uint16) * 257, "TIFF"),
        tmp_path / "c.dcm": dicom_bytes(PICTURES[0], WindowCenter=128, WindowWidth=256),
    }
    for path, data in files.items():
        path.write_bytes(data)
    a, b, c = map(str, files)
    expected = [Duplicate(*pair, exact=True, similarity=1.0) for pair in [(a, b), (a, c), (b, c)]]
    assert find_duplicates(fingerprint_files([a, b, c])) == expected


def test_unreadable_files_are_named_and_the_rest_keep_their_order(tmp_path):
    cut, good, missing, colour = (tmp_path / name for name in ("cut.png", "good.png", "missing.png", "colour.png"))
    cut.write_bytes(png_bytes()[:-40])
    good.write_bytes(png_bytes(PICTURES[0]))
    colour.write_bytes(png_bytes(np.dstack([PICTURES[0], PICTURES[0], PICTURES[0] // 2])))
    cut, good, missing, colour = map(str, (cut, good, missing, colour))
    done = []
    result = fingerprint_files([cut, good, missing, colour], done.append)
    assert (result.paths, list(result.unreadable), sum(done)) == ([good, colour], [cut, missing], 4)
    assert "truncated" in result.unreadable[cut]
    assert [(found.first, found.second) for found in find_duplicates(result)] == [(good, colour)]
