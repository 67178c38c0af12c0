"""What is hidden in free text, and what must survive."""

import os
from datetime import date

import pytest

from cxrgate.report.columns import redact, split_declarations
from cxrgate.report.redaction import read_redactor
from support.scored import add_run, empty_database

DECLARATIONS = """
-- Safe: value, twice
-- Free text: reply, question, subgroup, twice
-- Error text: reason
-- Generated text: description,
-- Generated text: model_settings
-- Model name: model
-- Images: images
"""


@pytest.fixture(scope="module")
def redactor():
    cases = [
        {"case_id": "00000013_005.png", "patient": "13", "images": ["/data/mask.png", "C:\\scans\\IM77.dcm"]},
        {"case_id": "files/p10000032/s50414267/view1.jpg", "patient": "20000"},
        {"case_id": "Ann Lee/chest.png", "patient": "Müller"},
    ]
    with empty_database() as connection:
        add_run(connection, "r", "questions", cases, {"stored_exclusions": []}, with_intervals=False)
        return read_redactor(connection, ["r"])


@pytest.fixture(scope="module")
def clean(redactor):
    declared, _ = split_declarations(DECLARATIONS)
    return lambda column, value, **more: redact([{column: value, **more}], declared, redactor)[0][column]


@pytest.mark.parametrize(
    ("column", "text", "expected"),
    [
        ("reply", "Image 00000013-005 is clear.", "Image [hidden] is clear."),
        ("reply", "As in 00000013 and S50414267.", "As in [hidden] and [hidden]."),
        ("reply", "MÜLLER, or Ann Lee/chest.png", "[hidden], or [hidden]"),
        ("reply", "Patient 13 and im77 and 20000", "Patient [hidden] and [hidden] and [hidden]"),
        ("question", "See /mnt/John Smith/x.nii.gz now", "See [hidden] now"),
        ("question", "See D:\\John Smith\\x.DCM or \\\\pacs\\share\\x", "See [hidden] or [hidden]"),
        ("question", "See (scans/other.jpeg) and /srv/pacs/IM1.", "See ([hidden]) and [hidden]."),
        ("reason", "HTTP 503 for A123 and 1.2.840.10008.5", "HTTP 503 for [hidden] and [hidden]"),
        ("reason", "no mask in /srv/of Jane Doe/masks is named so.", "no mask in [hidden] is named so."),
        ("reason", "no mask in ann/masks, N/A", "no mask in [hidden], N/A"),
        ("description", "auroc (patient_id 7) at least 0.8", "auroc (patient_id [hidden]) at least 0.8"),
        ("model", "/home/jane/models/medgemma", "…/medgemma"),
    ],
)
def test_ids_and_paths_are_hidden(clean, column, text, expected):
    assert clean(column, text) == expected


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ("reply", "</think> In this case 2 is right: \\boxed{2}, and/or (1)/(3). Answer: 13"),
        ("reply", "The mask covers 0.20000 of the chest."),
        ("reason", "similarity 0.9876 after 3 attempts"),
        ("description", "latency_p95_ms at most 20000"),
        ("model_settings", "https://api.example.org/openai/v1"),
        ("model", "google/medgemma-27b-it"),
    ],
)
def test_other_text_is_kept(clean, column, text):
    assert clean(column, text) == text


def test_a_grouping_by_an_identifier_is_hidden_whatever_its_values(clean):
    assert clean("subgroup", "7", subgroup_by="Study ID") == "[hidden]"
    assert clean("subgroup", "13", subgroup_by="age") == "13"


@pytest.mark.parametrize("value", ["Jane", 13, 13.0, True, date(1961, 2, 3), b"Jane"], ids=repr)
def test_a_value_of_any_type_is_hidden_unless_its_column_is_declared_safe(clean, value):
    assert clean("value", value) == value
    assert clean("remark", value) == "[hidden]"
    assert clean("remark", [{"Jane": (value, None)}]) == [{"[hidden]": ["[hidden]", None]}]


def test_free_text_is_cleaned_at_every_depth_and_holds_no_number(clean):
    nested = {"Müller": ["see im77", 13], "born": {"on": date(1961, 2, 3)}}
    assert clean("reply", nested) == {"[hidden]": ["see [hidden]", "[hidden]"], "born": {"on": "[hidden]"}}


def test_the_stricter_of_two_declarations_holds(clean):
    assert clean("twice", "see im77") == "see [hidden]"


def test_an_undeclared_columns_name_is_not_listed(redactor):
    (row,) = redact([{"Müller": 1, "n": 2}], {"n": "Safe"}, redactor)
    assert (repr(row), row["Müller"]) == ("{'n': 2}", "[hidden]")


def test_an_images_path_can_be_opened_but_not_printed(clean):
    paths = clean("images", ["/data/jane.png"])
    assert (os.fspath(paths[0]), str(paths[0]), str(paths)) == ("/data/jane.png", "[hidden]", "[[hidden]]")
