import json

import pytest
from PIL import Image

from cxrgate.builder.build import build_benchmark
from cxrgate.builder.review import apply_review
from cxrgate.errors import InputError
from support.built import digests, entries, write_inputs


@pytest.fixture
def folder(tmp_path):
    table = write_inputs(tmp_path, "image,lesion,mask,lungs\na.png,<Mass>,small.png,lungs.png\nb.png,,,\nc.png,,,\n")
    build_benchmark(table, tmp_path / "out", size=256)
    return tmp_path / "out"


def decide(folder, *rows, header="case,decision,reviewer"):
    path = folder.parent / "decisions.csv"
    path.write_text("\n".join([header, *rows]))
    apply_review(folder, [path])
    return record(folder)


def record(folder):
    return json.loads((folder / "build.json").read_text())


def test_a_benchmark_is_reviewed_only_once_every_remaining_case_is_accepted(folder):
    assert record(folder)["reviewed"] is False
    assert decide(folder, "mass_a,Accepted,R1", "mass_b,reject,R1", "mass_c,,R1")["reviewed"] is False
    build = decide(folder, "mass_c,accept,R2")
    assert build["reviewed"] is True
    assert build["review"] == {"accepted": 2, "rejected": 1, "undecided": 0, "reviewers": ["R1", "R2"]}
    assert list(entries(folder)) == ["mass_a", "mass_c"]


def test_a_rejected_case_comes_back_only_on_the_word_of_who_rejected_it(folder):
    before = (folder / "chexpercept.json").read_bytes()
    decide(folder, "mass_a,reject,R1")
    decide(folder, "mass_a,accept,R2")
    assert "mass_a" not in entries(folder)
    decide(folder, "mass_a,accept,R1")
    assert (folder / "chexpercept.json").read_bytes() == before
    assert len(json.loads((folder / "review.json").read_text())["decisions"]) == 3


def test_applying_the_same_decisions_again_changes_nothing(folder):
    decide(folder, "mass_a,accept,R1", "mass_b,reject,R1")
    before = digests(folder)
    decide(folder, "mass_a,accept,R1", "mass_b,reject,R1")
    assert digests(folder) == before


def test_a_rejection_ends_by_withdrawal_and_not_by_a_blank(folder, caplog):
    decide(folder, "mass_a,reject,R1")
    assert decide(folder, "mass_a,,R1", "mass_b,accept,R2")["review"]["rejected"] == 1
    assert "A blank does not take back the rejection of mass_a" in caplog.text
    assert decide(folder, "mass_a,withdraw,R2")["review"]["rejected"] == 1
    review = decide(folder, "mass_a,Withdrawn,R1")["review"]
    assert review == {"accepted": 1, "rejected": 0, "undecided": 2, "reviewers": ["R2"]}


def test_the_latest_decision_stands_in_whatever_order_the_files_come(folder, caplog):
    def is_kept(decision, time):
        decide(folder, f"mass_a,{decision},R1,{time}", header="case,decision,reviewer,decided_at")
        return "mass_a" in entries(folder)

    assert not is_kept("reject", "2025-01-31T10:00:00Z")
    assert not is_kept("reject", "2025-01-31T12:00:00Z")
    assert not is_kept("accept", "2025-01-31T13:00:00+02:00")
    assert "later ones" in caplog.text
    assert is_kept("accept", "2025-01-31 12:00"), "a row that was corrected keeps its time"
    assert not is_kept("reject", "")
    assert not is_kept("accept", "2025-02-01T00:00:00Z"), "a row with no time was decided when it was applied"
    with pytest.raises(InputError, match="'decided_at': 'noon' is not a time"):
        is_kept("accept", "noon")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["mass_b,reject,R1,", "mass_z,accept,R1,"], "row 3, column 'case': 'mass_z' is not a case"),
        (["mass_a,maybe,R1,"], "'maybe' is not a decision"),
        (["mass_a,accept,,"], "has no reviewer"),
        (["mass_a,accept,R1,f000"], "has changed since it was reviewed"),
        (["mass_a,accept,R1,", "mass_a,reject,R1,"], "both accepted and rejected"),
        (["mass_a,,R1,"], "holds no decision"),
        ([f"mass_{image},reject,R1," for image in "abc"], "reject every case"),
    ],
)
def test_bad_decisions_change_nothing(folder, rows, message):
    before = digests(folder)
    with pytest.raises(InputError, match=message):
        decide(folder, *rows, header="case,decision,reviewer,fingerprint")
    assert digests(folder) == before


def test_only_a_built_folder_takes_a_review(tmp_path):
    with pytest.raises(InputError, match="not a benchmark"):
        decide(tmp_path / "nothing", "mass_a,accept,R1")


def test_a_new_build_keeps_the_decisions_on_unchanged_cases_only(folder):
    decide(folder, "mass_a,accept,R1", "mass_b,reject,R1", "mass_c,accept,R1")
    Image.new("L", (256, 256), 9).save(folder.parent / "c.png")
    build_benchmark(folder.parent / "cases.csv", folder, size=256)
    assert record(folder)["reviewed"] is False
    assert record(folder)["review"] == {"accepted": 1, "rejected": 1, "undecided": 1, "reviewers": ["R1"]}
    assert list(entries(folder)) == ["mass_a", "mass_c"]


def test_the_page_shows_names_as_text(folder):
    page = (folder / "review.html").read_text()
    assert "&lt;Mass&gt;" in page
    assert "<Mass>" not in page
