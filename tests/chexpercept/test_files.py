import json
from collections import Counter

import pytest

from cxrgate.errors import InputError
from cxrgate.runs.planning import sample
from cxrgate.tasks.chexpercept.reader import read_cases
from cxrgate.tasks.chexpercept.wording import read_wording
from support.bundles import PATHS, Bundle, run_arguments
from support.commands import cxrgate
from support.endpoint import ScriptedEndpoint


def test_all_problems_are_listed_by_case_before_any_call(tmp_path):
    bundle = Bundle(tmp_path, copies=2)
    (tmp_path / "chexpercept/effusion_revision_required_0/contour_qa/eval/mask.png").unlink()
    bundle.cases["effusion_revision_required_1"]["contour_qa"]["contour_revision_qa_expansion"]["answer_index"] = [1, 4]
    bundle.cases["effusion_revision_free_0"]["attribute_extraction_qa"] = None
    bundle.cases["effusion_revision_free_1"]["contour_qa"]["contour_eval_qa"]["relative_path"] = "../../../secret.png"
    bundle.cases["effusion_lesion_free_0"]["detection_qa"]["answer_index"] = 1
    bundle.cases["effusion_lesion_free_1"] = "text"
    bundle.save()
    with ScriptedEndpoint() as endpoint:
        ran = cxrgate(*run_arguments(bundle, endpoint, tmp_path / "db"), status=2)
    for line in (
        "effusion_revision_required_0: contour_evaluation needs the missing image",
        "effusion_revision_required_1: expansion has answer_index [1, 4], outside its options 1 to 3",
        "effusion_revision_free_0: attribute_extraction_qa.distribution is missing",
        "effusion_revision_free_1: contour_evaluation names an image outside",
        "effusion_lesion_free_0: detection_qa.answer and its answer_index disagree",
        "effusion_lesion_free_1: detection_qa is missing",
    ):
        assert line in ran.err
    assert not endpoint.requests
    assert not (tmp_path / "db").exists()


def test_broken_json_names_the_case_it_is_in(tmp_path):
    Bundle(tmp_path)
    index = tmp_path / "chexpercept.json"
    index.write_text(index.read_text().replace('"no_deformation": true,', '"no_deformation": true'))
    with pytest.raises(InputError, match=r"broken JSON at line \d+.*case effusion_revision_free_0"):
        read_cases(tmp_path)


def test_a_repeated_case_is_refused_not_dropped(tmp_path):
    entry = json.dumps(Bundle(tmp_path).cases["effusion_lesion_free_0"])
    (tmp_path / "chexpercept.json").write_text(f'{{"a_1": {entry}, "a_1": {entry}}}')
    with pytest.raises(InputError, match="a_1 twice"):
        read_cases(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_index_reads_the_same_as_windows_saves_it(tmp_path, encoding):
    Bundle(tmp_path)
    clean, index = read_cases(tmp_path), tmp_path / "chexpercept.json"
    index.write_text(index.read_text(), encoding=encoding, newline="\r\n")
    assert read_cases(tmp_path) == clean


def test_a_sample_is_repeatable_nested_and_spread_over_lesions_and_paths(tmp_path):
    Bundle(tmp_path, lesions=("effusion", "edema", "opacity"), copies=3)
    cases = read_cases(tmp_path)
    three, twelve = sample(cases, 3), sample(cases, 12)
    assert sample(cases[::-1], 12) == twelve
    assert twelve[:3] == three
    assert len({case.attributes["path"] for case in three}) == len({case.attributes["lesion"] for case in three}) == 3
    assert Counter(case.attributes["path"] for case in twelve) == dict.fromkeys(PATHS, 4)


def test_a_dry_run_counts_the_work_and_needs_no_endpoint(tmp_path):
    Bundle(tmp_path)
    ran = cxrgate("run", "chexpercept", tmp_path, "--db", tmp_path / "db", "--dry-run", "--format", "json")
    size = sum(path.stat().st_size for path in tmp_path.rglob("*.png"))
    assert ran.json() == [{"cases": 3, "requests": 16, "images": 10, "image_bytes": size}]
    assert not (tmp_path / "db").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sytem: x", "`system`, `hints` or both"),
        ("hints: {detect: x}", "one of detection"),
        ("hints: {detection: 'a {colour}'}", "no field {colour}"),
        ("system: [", "not valid YAML"),
    ],
)
def test_a_wrong_wording_file_is_refused(tmp_path, text, cause):
    (tmp_path / "w.yaml").write_text(text)
    with pytest.raises(InputError) as refusal:
        read_wording(tmp_path / "w.yaml")
    assert cause in str(refusal.value)
