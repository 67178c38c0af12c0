import pytest

from cxrgate_common.strict_yaml import RepeatedKeyError, YamlError, load_yaml

SCALARS = "{site: NO, patient: 007, rate: 0.5, version: 2024-02-01, none: null}"


def test_scalars_have_their_types_except_dates():
    assert load_yaml(SCALARS) == {"site": False, "patient": 7, "rate": 0.5, "version": "2024-02-01", "none": None}


def test_scalars_can_all_stay_text():
    assert list(load_yaml(SCALARS, scalars_as_text=True).values()) == ["NO", "007", "0.5", "2024-02-01", "null"]
    assert load_yaml("", scalars_as_text=True) is None


def test_a_merged_key_may_be_overridden():
    assert load_yaml("a: &a {x: 1, y: 1}\nb: &b {<<: *a, x: 2}\nc: {<<: *b, y: 3}")["c"] == {"x": 2, "y": 3}


@pytest.mark.parametrize("as_text", [False, True])
def test_a_repeated_key_is_refused_with_its_line(as_text):
    with pytest.raises(RepeatedKeyError, match="line 3: `x` is given twice"):
        load_yaml("a:\n  - x: 1\n    'x': 2\n", scalars_as_text=as_text)


@pytest.mark.parametrize(
    "text", ["a: [", "a: \0", "a: !!int x", "a: !!bool x", "[" * 5000, "a: !!python/object/apply:os.getcwd []"]
)
def test_every_fault_is_one_kind_of_error_on_one_line(text):
    with pytest.raises(YamlError) as caught:
        load_yaml(text)
    assert "\n" not in str(caught.value)
