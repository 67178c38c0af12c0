import numpy as np
import pytest

from cxrgate.builder.anatomy import describe
from support.built import LUNGS, box


def test_the_pictures_left_is_the_patients_right():
    facts = describe(box(30, 90, 30, 70), LUNGS, None)
    assert set(facts.involved) == {"right upper zone (lateral part)", "right upper zone (peripheral part)"}
    assert (facts.zones, facts.thirds, facts.comparison) == (1, {"right": 0}, "one")


def test_medial_is_towards_the_spine_and_the_angle_is_low_and_outer():
    assert describe(box(90, 150, 146, 186), LUNGS, None).involved == ("left middle zone (medial part)",)
    assert "left costophrenic angle" in describe(box(185, 210, 206, 226), LUNGS, None).involved


@pytest.mark.parametrize(
    ("right_rows", "left_rows", "zones", "thirds", "comparison"),
    [
        (180, 50, 4, {"right": 2, "left": 0}, "right"),
        (50, 100, 3, {"right": 0, "left": 1}, "left"),
        (40, 50, 2, {"right": 0, "left": 0}, "similar"),
    ],
)
def test_two_lungs_are_measured_and_compared(right_rows, left_rows, zones, thirds, comparison):
    facts = describe(box(30, 30 + right_rows, 30, 110) | box(30, 30 + left_rows, 146, 226), LUNGS, None)
    assert (facts.zones, facts.thirds, facts.comparison) == (zones, thirds, comparison)


def test_the_heart_is_not_lung():
    lesion = box(30, 80, 146, 226)
    assert describe(lesion, LUNGS, None).thirds == {"left": 0}
    assert describe(lesion, LUNGS, box(130, 210, 100, 226)).thirds == {"left": 1}


def test_a_small_part_counts_for_the_region_that_it_covers_most():
    assert describe(box(100, 114, 80, 94), LUNGS, None).involved == ("right middle zone (medial part)",)


def test_answers_near_a_limit_are_not_given():
    assert describe(box(30, 91, 30, 110), LUNGS, None).thirds == {}
    assert "verge" in describe(box(30, 102, 30, 110), LUNGS, None).zones.reason
    assert "verge" in describe(box(81, 97, 80, 96), LUNGS, None).zones.reason
    assert "1.5 times" in describe(box(30, 60, 30, 110) | box(30, 50, 146, 226), LUNGS, None).comparison.reason
    assert "too little" in describe(box(30, 60, 30, 110) | box(50, 58, 160, 168), LUNGS, None).comparison.reason


@pytest.mark.parametrize(
    ("lesion", "lungs", "reason"),
    [
        (box(200, 240, 30, 110), LUNGS, "outside the lung"),
        (box(150, 210, 30, 110) | box(210, 230, 146, 226), LUNGS, "outside the lung"),
        (box(50, 55, 50, 55), LUNGS, "too small"),
        (box(30, 90, 30, 70), LUNGS[:, ::-1], "mirrored"),
        (box(30, 90, 30, 70), box(30, 210, 30, 226).astype(np.uint8), "two separate lungs"),
        (box(30, 90, 30, 70), LUNGS * 0, "two separate lungs"),
    ],
)
def test_no_attribute_is_given_where_none_is_clear(lesion, lungs, reason):
    assert reason in describe(lesion, lungs, None).reason


@pytest.mark.parametrize("values", [(0, 255, 255), (0, 255, 128)])
def test_lungs_with_other_values_are_told_apart_by_position(values):
    lesion = box(30, 90, 30, 70)
    assert describe(lesion, np.array(values)[LUNGS], None) == describe(lesion, LUNGS, None)
