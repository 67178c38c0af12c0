import json

import duckdb
import numpy as np
import pytest

from cxrgate.errors import InputError
from cxrgate.options import build
from cxrgate.runs.jury.judge import is_loopback
from cxrgate.task.judged.judging import Request, UnreadableError
from cxrgate.tasks.report_generation.benchmark import ReportGeneration
from cxrgate.tasks.report_generation.findings import USUAL_FINDINGS
from cxrgate.tasks.report_generation.imported import ImportedReports
from cxrgate.tasks.report_generation.judging import ReportJudging
from cxrgate.tasks.report_generation.options import ReportImportOptions, ReportOptions, ReportRunOptions
from cxrgate.tasks.report_generation.overlap import overlap
from cxrgate.tasks.report_generation.sections import section_of
from cxrgate.tasks.report_generation.statistic import corpus_bleu
from cxrgate.tasks.report_generation.task import TASK

JUDGING = ReportJudging(ReportOptions("none", judge=["j"]), USUAL_FINDINGS, ["a"])
PAIR = Request("errors", {"reference": "No effusion.", "candidate": "A small\nleft-sided effusion."})
REPORT = "Findings: The lungs are clear on both sides. Impression: Normal."


@pytest.mark.parametrize(
    ("report", "findings", "impression"),
    [
        ("Findings: Clear. Impression: Normal.", "Clear.", "Normal."),
        ("**FINDINGS:**\nClear.\n\n**IMPRESSION**: Normal.\nRecommendation: CT.", "Clear.", "Normal."),
        (
            "History: cough\n## Findings\r\nNo acute findings: clear.\n## Conclusion\nNormal.",
            "No acute findings: clear.",
            "Normal.",
        ),
        ("Clear.\nImpression: Normal.", "Clear.", "Normal."),
        ("Findings: Clear.", "Clear.", ""),
        ("Findings are those of oedema.", None, None),
    ],
)
def test_sections_are_found_by_their_headings(report, findings, impression):
    assert (section_of(report, "findings"), section_of(report, "impression")) == (findings, impression)


@pytest.mark.parametrize(
    "drafts",
    [
        ["", ""],
        ["x y z w", "q"],
        ["b a d c", "f e"],
        ["a b d c", "e f"],
        ["a b c x", "e"],
        ["a b c", "e"],
        ["a b c d e", "e f g h"],
    ],
)
def test_bleu_is_sacrebleus_where_some_order_has_no_match(drafts):
    import sacrebleu

    references = ["a b c d", "e f g"]
    ngrams = [overlap(*pair)["ngrams"] for pair in zip(drafts, references, strict=True)]
    connection = duckdb.connect()
    connection.execute((TASK.folder / "sql/macros/corpus_bleu.sql").read_text())
    in_sql = connection.execute("SELECT corpus_bleu(own) FROM (SELECT unnest(?) AS own)", [ngrams]).fetchone()[0]
    with np.errstate(all="ignore"):
        resampled = corpus_bleu(np.sum(ngrams, axis=0, dtype=float)[:, None])[0]
    assert [in_sql, resampled] == pytest.approx(
        [sacrebleu.corpus_bleu(drafts, [references]).score / 100] * 2, abs=1e-12
    )


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("There are no errors.", "no JSON object"),
        ('It says {"errors": []}. Mine: {"errors": [{"kind": "false", "quote": "small"}]}', "objects that differ"),
        ('{"errors": [{"kind": "false", "quote": "small"}], "errors": []}', "one key twice"),
        ('{"errors": [{"kind": "missed", "quote": "left-sided"}]}', "not in the reference"),
        ('{"errors": [{"kind": "false", "quote": "mall left"}]}', "not in the candidate"),
        ('{"errors": [{"kind": "false", "quote": "."}]}', "not in the candidate"),
        ('{"errors": [{"kind": "typo", "quote": "small"}]}', "does not fit"),
        ('{"errors": null}', "does not fit"),
        ('<think>{"errors": []}', "no JSON object"),
    ],
)
def test_a_judgement_in_doubt_is_not_read(reply, problem):
    with pytest.raises(UnreadableError, match=problem):
        JUDGING.read(PAIR, reply)


def test_a_quotation_is_found_whatever_its_case_and_punctuation():
    reply = '<think>{"errors": []}</think>{"errors": [{"kind": "Wrong side", "quote": "“SMALL left sided”"}]}'
    expected = {"kind": "wrong_side", "quote": "small\nleft-sided", "start": 2, "stop": 18}
    assert JUDGING.read(PAIR, reply).details == {"errors": [expected]}


def test_a_finding_on_each_side_is_one_and_an_unlisted_one_is_not_dropped():
    def read(*findings):
        listed = [dict(zip(("name", "status", "side"), each, strict=True)) for each in findings]
        return JUDGING.read(Request("findings", {}), json.dumps({"findings": listed})).details

    found = read(
        ("Atelectasis", "absent", "left"), ("atelectasis", "Present", "right"), ("cardiomegaly", "present", None)
    )
    assert (found["statuses"][:3], found["sides"][:2]) == (["present", "present", "absent"], ["right", None])
    with pytest.raises(UnreadableError, match="not on the list"):
        read(("fluid", "present", "left"))


def test_only_this_machine_is_not_hosted():
    addresses = ["http://127.0.0.1:80/v1", "localhost:50051", "http://[::1]/v1", "https://localhost.example.org", ""]
    assert list(map(is_loopback, addresses)) == [True, True, True, False, False]


LAYOUTS = {
    "table.csv": f'id,images,report\n7,a.png;b.png,"{REPORT}"\n',
    "lists.csv": f"""study_id,image_path,report\n7,"['a.png', 'b.png']","{REPORT}"\n""",
    "sections.tsv": "id\timages\tfindings\timpression\n7\ta.png|b.png\tThe lungs are clear on both sides.\tNormal.\n",
    "lines.jsonl": json.dumps({"id": 7, "images": ["a.png", "b.png"], "report": REPORT}),
    "list.json": json.dumps([{"ID": 7.0, "images": ["a.png", "b.png"], "report": REPORT}], indent=1),
    "rexrank.json": json.dumps({"7": {"image_path": ["a.png", "b.png"], "report": REPORT, "split": "test"}}, indent=1),
}


def opened(folder, name, text, **options):
    for image in "ab":
        (folder / f"{image}.png").touch()
    (folder / name).write_text(text)
    return ReportGeneration(build(ReportRunOptions, {"studies": folder / name, **options}))


def test_every_layout_gives_the_same_study(tmp_path):
    first, *others = (opened(tmp_path, *each, section="impression").cases for each in LAYOUTS.items())
    assert (first[0].id, first[0].reference, len(first[0].images)) == ("7", "Normal.", 2)
    assert others == [first] * len(others)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'id,images,report,history\n7,a.png,"{REPORT}","Cough. The lungs are CLEAR on both sides"\n', "own report"),
        ("id,images,report\n7,c.png,Clear.\n", "is not a file"),
        ("id,images,report\n7,a.png,Clear.\n7,b.png,Clear.\n", "row 3"),
        ("id,images,text\n7,a.png,Clear.\n", "needs a column called 'report'"),
        ("id,images,report\n7,a.png,\n", "No study"),
        (f"id,images,report\n7,a.png,{'a ' * 10_001}\n", "over the limit"),
        ('{"7": {"report": "a"},\n"7": {"report": "b"}}', "given twice"),
    ],
    ids=lambda each: each[:20],
)
def test_bad_studies_are_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        opened(tmp_path, "studies.txt", text)


def test_an_import_takes_the_prediction_and_not_the_reference_beside_it(tmp_path):
    file = tmp_path / "results.json"
    file.write_text(json.dumps({"7": {"report": REPORT, "section_findings": "Clear.", "model_prediction": "Oedema."}}))
    imported = ImportedReports(build(ReportImportOptions, {"studies": file, "generated": file, "section": "findings"}))
    (draft,) = imported.result_of(imported.cases[0])["stored_drafts"]
    assert (draft["scored_text"], draft["rouge_l"], draft["is_unsectioned"]) == ("Oedema.", 0, True)


def test_two_errors_may_quote_one_sentence():
    reply = json.dumps({"errors": [{"kind": "false", "quote": "left-sided effusion"}] * 2})
    assert JUDGING.read(PAIR, reply).ratings == {"errors": 2}


def test_prose_is_no_subgroup_and_an_import_scores_neither_reasoning_nor_a_cut_off_section(tmp_path):
    facts = {"comparison": "CT of 3 May", "draft": "Clear", "finding_group": "rare", "scanner": "Acme X 200"}
    studies, drafts = tmp_path / "studies.json", tmp_path / "drafts.json"
    studies.write_text(json.dumps([{"id": name, "report": REPORT, **facts} for name in "ab"]))
    rows = [{"id": "a", "findings": "The lungs", "outcome": "truncated"}, {"id": "b", "findings": "Clear."}]

    def scored(rows):
        drafts.write_text(json.dumps(rows))
        imported = ImportedReports(
            build(ReportImportOptions, {"studies": studies, "generated": drafts, "section": "findings"})
        )
        assert set(imported.cases[0].attributes) == {"finding_group", "scanner"}
        return imported.result_of(imported.cases[0])["stored_drafts"][0]["scored_text"]

    assert (scored(rows), scored([{"id": "a", "report": "<think>A mass?</think> Clear."}])) == ("", "Clear.")


def test_an_empty_list_of_errors_must_agree_with_the_judges_own_labels():
    left, absent = ("present", "left"), ("absent", None)
    pairs = {
        "same": (left, left),
        "no side": (left, ("present", None)),
        "unsure reference": (("uncertain", None), left),
        "missed": (left, absent),
        "false": (absent, left),
        "hedged": (left, ("uncertain", "left")),
        "other side": (left, ("present", "right")),
    }
    connection = duckdb.connect()
    connection.execute((TASK.folder.parents[1] / "store/sql/tables/stored_judgements.sql").read_text())
    connection.execute((TASK.folder / "sql/views/contradicted_drafts.sql").read_text())
    insert = """INSERT INTO stored_judgements (run, judge, outcome, ratings, case_id, step, details)
        VALUES ('r', 'j', 'read', MAP {'errors': 0}, ?, ?, ?)"""
    for name, pair in pairs.items():
        details = [json.dumps({"statuses": [status], "sides": [side]}) for status, side in pair]
        connection.executemany(
            insert, [(name, *each) for each in zip(("reference", "draft", "errors"), [*details, "{}"], strict=True)]
        )
    found = connection.sql("SELECT case_id FROM contradicted_drafts").fetchall()
    assert {name for (name,) in found} == {"missed", "false", "hedged", "other side"}


def test_a_file_of_readers_scores_with_none_is_refused(tmp_path):
    (file := tmp_path / "scores.csv").write_text("id,errors\n")
    with pytest.raises(InputError, match="holds no score"):
        ReportJudging(ReportOptions("none", judge=["j"], reader_scores=file), USUAL_FINDINGS, ["a"])
