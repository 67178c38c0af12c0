"""Word overlap on the IU reports against its packages, and the real VLM as a drafter and as a judge."""

import json
import random

import numpy as np
import pytest

from support.commands import cxrgate, query


@pytest.mark.parametrize(("section", "key"), [("both", "report"), ("findings", "section_findings")])
def test_bleu_and_rouge_l_equal_their_packages(shared, tmp_path, section, key):
    import sacrebleu
    from rouge_score.rouge_scorer import RougeScorer

    file, db = shared / "data" / "iu-reports" / "ReXRank_IUXray_test.json", tmp_path / "db"
    studies = json.loads(file.read_text())
    references = [each[key] for each in studies.values()]
    drafts = ["", *random.Random(1).choices(references, k=len(references) - 1)]
    rows = [{"id": name, "report": draft} for name, draft in zip(studies, drafts, strict=True)]
    (tmp_path / "drafts.json").write_text(json.dumps(rows))
    cxrgate("import", "report-generation", file, tmp_path / "drafts.json", "--section", section, "--db", db, status=0)

    scorer = RougeScorer(["rougeL"])
    expected = {
        "bleu": sacrebleu.corpus_bleu(drafts, [references]).score / 100,
        "rouge_l": np.mean([scorer.score(*pair)["rougeL"].fmeasure for pair in zip(references, drafts, strict=True)]),
    }
    found = query(db, "SELECT metric, value FROM metrics WHERE metric IN ('bleu', 'rouge_l') AND group_by IS NULL")
    assert {row["metric"]: row["value"] for row in found} == pytest.approx(expected, abs=1e-9)


def test_smolvlm_drafts_reports_and_is_caught_as_a_judge(shared, vlm, tmp_path):
    images, db = sorted((shared / "data" / "nih" / "images").glob("*.png"))[:2], tmp_path / "db"
    lines = [{"id": at, "images": [str(image)], "report": ""} for at, image in enumerate(images)]
    lines[0]["report"] = "The heart is enlarged."
    (tmp_path / "studies.json").write_text(json.dumps(lines))
    (tmp_path / "prompt.txt").write_text("Describe this chest X-ray in one short sentence.")
    model = "--endpoint", vlm.url, "--model", vlm.model, "--max-tokens", 96, "--prompt", tmp_path / "prompt.txt"
    # A right list of errors takes under 48 tokens, so the cap is not what fails it.
    judge = "--judge", vlm.model, "--judge-max-tokens", 48, "--concurrency", 1
    ran = cxrgate(
        "run", "report-generation", tmp_path / "studies.json", *model, *judge, "--name", "r", "--db", db, status=0
    )
    assert [bool(row["report"]) for row in query(db, "FROM generated_reports")] == [True, True]
    assert ("failed its test" in ran.out, "is the model under test" in ran.out) == (True, True)

    allow = "allow: {self_judged: true, coverage_at_least: 0, patients_at_least: 0}"
    (tmp_path / "policy.yaml").write_text(allow + "\nrequire: [{metric: error_free, at_least: 0}]")
    assert "failed its test" in " ".join(
        cxrgate("gate", tmp_path / "policy.yaml", "r", "--db", db, status=3).out.split()
    )
    cxrgate("report", "r", "--with-images", "--with-reports", "--out", tmp_path / "report.html", "--db", db, status=0)
    assert "not to be trusted" in (tmp_path / "report.html").read_text()
