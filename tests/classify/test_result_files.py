"""A folder of a product's Structured Reports or JSON gives the scores that it states, or a refusal."""

import io
import json
import os
import re

import pydicom
import pytest
from pydicom.sr.codedict import codes

import cxrgate
from cxrgate.errors import InputError
from support import tasks
from support.pictures import dicom_bytes
from support.result_files import (
    ABSENT,
    CODES,
    NODULE,
    PERCENT,
    PNEUMOTHORAX,
    PRESENT,
    coded,
    container,
    finding,
    group,
    image,
    measurement_report,
    number,
    plain_report,
    private,
    text,
)

ONE = [image(1)]
BY_UID = "image,Pneumothorax,Nodule\n1.2.1.1.1.dcm,1,0\n1.2.2.1.1.dcm,0,1\n"
STUDIES = "image,study,view,Pneumothorax\npa.png,1.2.1,PA,1\nll.png,1.2.1,LL,1\nother.png,1.2.2,PA,0\n"
JSON_CODES = "ptx,,Pneumothorax,\nnod,,Nodule,\n"
PROBABILITY, CERTAINTY, NO_UNITS = codes.DCM.Probability, codes.DCM.CertaintyOfFinding, codes.UCUM.NoUnits


def read(work, files, labels=BY_UID, more_codes="", **options):
    """Each case's scores, or its reason for declining."""
    for name, content in files.items():
        work.write(f"results/{name}", json.dumps(content) if isinstance(content, dict | list) else content)
    given = {"labels": work.write("labels.csv", labels), "predictions": work.folder / "results"}
    found = tasks.imported_cases(
        "classify", **given, codes=work.write("codes.csv", CODES + JSON_CODES + more_codes), **options
    )
    return tasks.imported_results(found)


def one(work, content, more_codes="", **options):
    name = "1.2.1.1.1.json" if isinstance(content, dict) else "report"
    content = plain_report(ONE, *content) if isinstance(content, list) else content
    (result,) = read(work, {name: content}, more_codes=more_codes, **options).values()
    return result


def scored(of, score):
    return measurement_report(of, group(of, measured=[(PNEUMOTHORAX, score, NO_UNITS)]))


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([group(ONE, PNEUMOTHORAX, measured=[(PROBABILITY, 0.25, NO_UNITS)])], [0.25]),
        ([group(ONE, PNEUMOTHORAX, measured=[(CERTAINTY, 2.9, PERCENT)])], [0.029]),
        ([group(ONE, measured=[(PNEUMOTHORAX, 0.2, NO_UNITS), (NODULE, 0.5, PERCENT)])], [0.2, 0.005]),
        ([group(ONE, evaluated=[(PNEUMOTHORAX, PRESENT), (NODULE, ABSENT)])], [1, 0]),
        ([group(ONE, PNEUMOTHORAX, evaluated=[(private("p", "Presence"), ABSENT)]), group(ONE, NODULE)], [0, 1]),
        ([group(ONE, NODULE, measured=[(codes.SCT.Diameter, 12, codes.UCUM.Millimeter)])], [1]),
        ([group(ONE, NODULE, measured=[(PROBABILITY, each, NO_UNITS)]) for each in (0.3, 0.8, 0.5)], [0.8]),
    ],
    ids=["probability", "percent", "named scores", "qualitative", "negated", "size", "several marks"],
)
def test_a_measurement_report(work, groups, expected):
    assert one(work, measurement_report(ONE, *groups)) == expected


LOOKED_FOR = container(codes.DCM.SuccessfulDetections, coded(codes.DCM.DetectionPerformed, PNEUMOTHORAX))
MARK = coded(
    codes.DCM.SingleImageFinding,
    private("opacity"),
    coded(codes.DCM.SingleImageFindingModifier, NODULE),
    number(CERTAINTY, 70, PERCENT),
)
HISTORY = container(private("history"), finding(PNEUMOTHORAX))


@pytest.mark.parametrize(
    ("content", "more_codes", "expected"),
    [
        ([MARK, coded(codes.DCM.SummaryOfDetections, codes.DCM.Succeeded, LOOKED_FOR)], "opacity,,,findings", [0.7]),
        ([finding(private("clear"))], "clear,99ACME,Pneumothorax,absent", [0]),
        ([finding(pydicom.sr.coding.Code("D2-80300", "SRT", "Pneumothorax"))], "", [1]),
        ([HISTORY, coded(PNEUMOTHORAX, ABSENT)], "history,,,ignored", [0]),
        ([coded(PNEUMOTHORAX, ABSENT, number(CERTAINTY, 0.9))], "111012,DCM,,confidence", [0.1]),
        ([coded(PNEUMOTHORAX, ABSENT, number(CERTAINTY, 0.2))], "111012,DCM,,probability", [0.2]),
        ([text(private("qc"), "Not a chest"), number(PNEUMOTHORAX, 0)], "qc,,,declined", "Not a chest"),
        ([coded(private("qc"), ABSENT), number(PNEUMOTHORAX, 0.4)], "qc,,,declined", [0.4]),
        ([coded(codes.DCM.SummaryOfDetections, codes.DCM.NotAttempted)], "", "Not Attempted"),
        ({"ptx": 0.9, "nod": "12%", "version": "v2"}, "", [0.9, 0.12]),
        ({"findings": {"ptx": False, "nod": None}, "error": None}, "", [0, None]),
        ({"status": "ok", "findings": [{"code": "ptx", "name": "Air", "score": 0.3, "box": [1, 2]}]}, "", [0.3]),
        ({"findings": [{"label": "ptx", "negated": True}, {"label": "nod", "present": 1}]}, "", [0, 1]),
        ({"findings": ["nod", "rib"]}, "rib,,,ignored", [1]),
        ({"scores": {"ptx": 0.2}, "thresholds": {"ptx": 0.5}}, "thresholds,,,ignored", [0.2]),
        ({"rejection": {"reason": "child"}, "findings": []}, "", "child"),
        ({"rejected": True, "reason": "child"}, "", "child"),
        ({"rejection": {"rejected": False, "reason": "n/a"}, "ptx": 0.5}, "", [0.5]),
        ({"rejection": {"status": "completed", "reason": "child"}, "findings": []}, "", "child"),
        ({"rejection": {"status": "ok", "reason": "n/a"}, "error": {"message": "OK"}, "ptx": [0.5, 0.2]}, "", [0.5]),
        ({"status": "BAD_VIEW"}, "BAD_VIEW,,,declined", "BAD_VIEW"),
    ],
)
def test_other_templates_and_json(work, content, more_codes, expected):
    assert one(work, content, more_codes) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([finding(NODULE), finding(private("x1", "Rib fracture"))], "x1 (99ACME: Rib fracture)"),
        ([HISTORY], "does not explain: history"),
        ([finding(NODULE, coded(private("calcified"), ABSENT))], "does not explain: calcified"),
        ([finding(NODULE, text(private("assertion"), "ruled out"))], "does not explain: assertion"),
        ([coded(NODULE, private("doubt"))], "does not explain: doubt"),
        ([number(NODULE, 0.8, codes.UCUM.Centimeter)], "does not explain: 27925004"),
        ([finding(NODULE), finding(PNEUMOTHORAX), number(PROBABILITY, 0.1)], "does not explain: 122157"),
        ([coded(codes.DCM.SummaryOfDetections, codes.DCM.PartiallySucceeded), finding(NODULE)], "111223"),
        ([coded(NODULE, ABSENT, number(CERTAINTY, 0.9))], "whether that code means the `probability`"),
        ([finding(NODULE, number(PROBABILITY, 0.9), number(CERTAINTY, 0.5))], "several scores"),
        ([number(NODULE, 85)], "85 as its 27925004 (SCT: Nodule), which is outside 0 to 1"),
        ([text(codes.DCM.Finding, "No pneumothorax.")], "has a finding with a code"),
        ({"scores": {"ptx": 0.2}, "thresholds": {"ptx": 0.5}}, "does not explain: thresholds"),
        ({"findings": ["ptx", "nod"], "scores": [0.1, 0.2]}, "does not explain: 0.1, 0.2"),
        ({"status": "BAD_VIEW", "findings": []}, "does not explain: BAD_VIEW"),
        ({"ptx": [0.97, 0.03]}, "two scores that add up to 1"),
        ({"accession": "A", "results": [{"accession": "B", "ptx": 0.9}]}, "several accession numbers"),
        ({"ptx": "NaN"}, "does not explain: NaN"),
        ({"findings": [{"code": "ptx", "present": True, "negated": True}]}, "both that it is present"),
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(work, content, words):
    with pytest.raises(InputError, match=re.escape(words)):
        one(work, content)


def test_a_scale_applies_to_scores_and_not_to_flags_or_percent(work):
    assert one(work, [number(PNEUMOTHORAX, 5), coded(NODULE, PRESENT)], score_range=(0, 10)) == [0.5, 1]
    with pytest.raises(InputError, match="in percent"):
        one(work, [number(PNEUMOTHORAX, 5, PERCENT)], score_range=(0, 10))


def test_an_unmentioned_finding_needs_a_rule_and_one_that_is_never_mentioned_is_not_evaluated(work):
    files = {"1.2.1.1.1.json": {"findings": ["ptx"]}, "1.2.2.1.1.json": {"findings": []}}
    with pytest.raises(InputError, match="does not mention Pneumothorax"):
        read(work, files)
    assert list(read(work, files, unmentioned="absent").values()) == [[1], [0]]
    assert list(read(work, files, unmentioned="blank").values()) == [[1], [None]]
    with pytest.raises(InputError, match="does not explain: quality"):
        read(work, {"1.2.2.1.1.json": {"findings": [], "quality": "not a chest"}}, unmentioned="absent")


@pytest.mark.parametrize(
    ("first", "words"),
    [({"present": True}, "cannot be ranked"), ({"present": True, "score": 0.8}, "no threshold gives")],
)
def test_results_that_do_not_share_a_scale_are_refused(work, first, words):
    files = {"1.2.1.1.1.json": {"ptx": first}, "1.2.2.1.1.json": {"ptx": {"present": False, "score": 0.95}}}
    with pytest.raises(InputError, match=words):
        read(work, files)


@pytest.mark.parametrize(
    "labels",
    [
        "image,SOPInstanceUID,Pneumothorax\na,1.2.1.1.1,1\nb,1.2.2.1.1,0\n",
        "image,StudyInstanceUID,Pneumothorax\na,1.2.1,1\nb,1.2.2,0\n",
        "image,Accession Number,Pneumothorax\na,A0001,1\nb,a0002,0\n",
        "image,Pneumothorax\nsite/first.png,1\nsite/second.png,0\n",
    ],
)
def test_a_result_is_tied_by_whichever_id_the_label_file_has(work, labels):
    as_json = pydicom.dcmread(io.BytesIO(scored([image(2)], 0.25))).to_json()
    files = {"first.dcm": scored(ONE, 0.75), "x/second.json": as_json, "capture.dcm": dicom_bytes(), "a.pdf": "%PDF"}
    assert list(read(work, files, labels).values()) == [[0.75], [0.25]]


def test_a_result_on_an_unlabelled_image_is_not_given_to_another_of_its_study(work):
    labels = "image,study,Pneumothorax\n1.2.1.1.1,1.2.1,1\n1.2.2.1.1,1.2.2,0\n"
    assert read(work, {"a": scored([image(1, 2)], 0.9), "b": scored([image(2)], 0.1)}, labels) == {"1.2.2.1.1": [0.1]}


def test_a_radiology_systems_export_needs_no_images_and_its_numbers_match_whole(work):
    scores = {"24/1735": 0.75, "23/1736": 0.5, "1736": 0.25}
    files = {"all.json": [{"accession": each, "ptx": score} for each, score in scores.items()], "r": scored(ONE, 0.1)}
    labels = "Accession Number,Pneumothorax\n24/1735,1\n24/1736,0\nA0001,0\n"
    assert read(work, files, labels, key="AccessionNumber") == {"24/1735": [0.75], "A0001": [0.1]}


def test_a_wrapped_batch_gives_each_study_its_own_findings(work):
    found = [("A", "ptx", 0.1), ("A", "nod", 0.2), ("unlabelled", "ptx", 0.9), ("B", "nod", 0.3)]
    results = [dict(zip(("accession", "code", "score"), each, strict=True)) for each in found]
    files = {"all.json": {"product": "acme", "results": {"findings": results}}}
    labels = "accession,Pneumothorax,Nodule\nA,0,0\nB,0,1\n"
    assert read(work, files, labels, key="AccessionNumber", unmentioned="absent") == {"A": [0.1, 0.2], "B": [0, 0.3]}


def test_results_on_two_studies_with_one_accession_number_are_not_pooled(work):
    (stranger := image(2)).AccessionNumber = "A0001"
    files = {"a": scored(ONE, 0.1), "b": scored([stranger], 0.9)}
    with pytest.raises(InputError, match="a and b are about different studies"):
        read(work, files, "accession,Pneumothorax\nA0001,1\n", key="AccessionNumber")


def test_ids_that_contradict_each_other_or_match_nothing_are_refused(work):
    with pytest.raises(InputError, match="by its accession number about b"):
        read(work, {"r": scored(ONE, 0.5)}, "image,study,accession,Pneumothorax\na,1.2.1,A0002,1\nb,1.2.2,A0001,0\n")
    with pytest.raises(InputError, match="No result matches a row"):
        read(work, {}, "image,Pneumothorax\na,1\n")


def test_a_result_on_a_study_needs_by_study_or_one_view(work):
    files = {"r": scored([image(1), image(1, 2)], 0.5)}
    with pytest.raises(InputError, match="Add --by-study"):
        read(work, files, STUDIES)
    assert read(work, files, STUDIES, by_study=True) == {"1.2.1": [0.5]}
    assert read(work, files, STUDIES, views="PA") == {"pa.png": [0.5]}


def test_two_results_for_a_study_must_agree_or_be_on_different_images(work):
    assert read(work, {"a": scored(ONE, 0.5), "b": scored(ONE, 0.5)}, STUDIES, by_study=True) == {"1.2.1": [0.5]}
    assert read(work, {"b": scored([image(1, 2)], 0.75)}, STUDIES, by_study=True) == {"1.2.1": [0.75]}
    with pytest.raises(InputError, match="a and b are different results"):
        read(work, {"b": scored(ONE, 0.75)}, STUDIES, by_study=True)


def test_a_damaged_file_is_refused_wherever_it_was_cut(work):
    whole = plain_report(ONE, finding(NODULE), finding(PNEUMOTHORAX))
    for length in range(0, len(whole), 37):
        with pytest.raises(InputError, match="cannot be read as a result"):
            read(work, {"a.dcm": whole[:length]}, unmentioned="absent")
    with pytest.raises(InputError, match="the key 'ptx' has two values"):
        read(work, {"a.dcm": whole, "b.json": '{"ptx": 0.1, "ptx": 0.9}'})


def test_json_past_a_limit_is_refused_and_a_large_archive_goes_unread(work):
    with pytest.raises(InputError, match="limit of 64 levels"):
        read(work, {"1.2.1.1.1.json": '{"a":' * 65 + "1" + "}" * 65})
    os.truncate(archive := work.write("results/all.zip", ""), 2**36)
    assert one(work, {"ptx": 0.5}) == [0.5]
    archive.rename(archive.with_suffix(".json"))
    with pytest.raises(InputError, match="larger than the limit of 256 MiB"):
        read(work, {})


def test_the_command_and_the_python_api_make_one_run(work):
    results = [{"accession": "007", "ptx": 0.9}, {"accession": 8, "ptx": 0.2}, {"accession": 9, "declined": "child"}]
    work.write("acme/all.json", json.dumps(results).encode("utf-16"))
    labels = work.write("labels.csv", "image,accession,Pneumothorax\na,007,1\nb,8,0\nc,9,1\n")
    table = work.write("codes.csv", "Code;Class\nPTX;Pneumothorax\n")
    assert "add --codes FILE" in work.command("import", "classify", "labels.csv", "acme", status=2).err
    work.command("import", "classify", "labels.csv", "acme", "--codes", "codes.csv")
    cxrgate.Results(work.db).import_classify(labels, work.folder / "acme", codes=table)
    assert work.sql("SELECT model, auroc, reason FROM runs, class_metrics, declines") == [("acme", 1, "child")]
