"""What is hidden in free text, and what must survive."""

import pytest

from cxrgate.report.privacy import read_redactor
from support.scored import add_run, empty_database


@pytest.fixture(scope="module")
def clean():
    cases = [
        {"case_id": "00000013_005.png", "patient": "13", "images": ["/data/mask.png", "C:\\scans\\IM77.dcm"]},
        {"case_id": "files/p10000032/s50414267/view1.jpg", "patient": "20000"},
        {"case_id": "Ann Lee/chest.png", "patient": "Müller"},
    ]
    with empty_database() as connection:
        add_run(connection, "r", "questions", cases, {"stored_exclusions": []}, sealed=False)
        redactor = read_redactor(connection, ["r"])
    return lambda column, text, **more: redactor.rows([{column: text, **more}])[0][column]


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
