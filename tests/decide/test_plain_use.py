"""Imports and policies as someone writes them who has read no manual."""

import json

import numpy as np
import pytest

from cxrgate.decide.policy import load_policy
from cxrgate.errors import InputError
from support.commands import cxrgate, query


def imported(folder, name, labels, predictions, *options, status=0):
    (folder / "labels.csv").write_text(labels)
    (folder / "scores.csv").write_text(predictions)
    files = (folder / "labels.csv", folder / "scores.csv")
    return cxrgate("import", "classify", *files, "--name", name, "--db", folder / "db", *options, status=status)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, dice = tmp_path_factory.mktemp("plain"), np.random.default_rng(0)
    positive = np.arange(300) % 5 == 0
    scores = 1 / (1 + np.exp(2 - 2 * positive - dice.normal(size=300)))
    labels = "image,site,scanner,Mass\n" + "".join(
        f"{n},{'AB'[n % 2]},s{n % 25},{int(positive[n])}\n" for n in range(300)
    )
    for name, own in ("first", scores), ("again", scores * (1 + 1e-6 * dice.normal(size=300))):
        imported(folder, name, labels, "image,Mass\n" + "".join(f"{n},{score}\n" for n, score in enumerate(own)))
    return folder


def gate(folder, rule, *options):
    (folder / "policy.yaml").write_text(f"require: [{rule}]")
    ran = cxrgate("gate", folder / "policy.yaml", "again", "--db", folder / "db", "--format", "json", *options)
    return json.loads(ran.out)


def test_a_model_is_no_worse_than_itself(folder):
    (row,) = gate(folder, "{metric: map, no_worse_than_baseline_by: 0.01}", "--baseline", "first")
    assert row["result"] == "pass"


def test_a_rule_can_use_the_columns_of_the_metrics_view(folder):
    assert [row["group_value"] for row in gate(folder, "{metric: mauroc, group_by: site, at_least: 0.5}")] == ["A", "B"]
    (row,) = gate(folder, "{metric: map, group_by: site/band, group_value: B/head, at_least: 0.1}")
    assert (row["group_value"], row["result"]) == ("B/head", "pass")


def test_every_subgroup_says_which_columns_it_does_not_cover(folder):
    rows = gate(folder, "{metric: mauroc, every: subgroup, at_least: 0.5}")
    assert any(note.endswith("--group-by: scanner.") for note in rows[0]["notes"])


def test_a_ppv_on_a_few_positive_calls_cannot_pass(folder):
    (third,) = query(folder / "db", "SELECT score FROM scores WHERE run = 'again' ORDER BY score DESC LIMIT 1 OFFSET 2")
    (row,) = gate(folder, f"{{metric: ppv, class: Mass, threshold: {third['score']}, at_least: 0.01}}")
    assert (row["result"], row["low"] > 0.01) == ("inconclusive", True)


def test_a_percentage_is_refused_as_a_bar_on_a_share(tmp_path):
    (tmp_path / "policy.yaml").write_text("require: [{metric: ece, class: Mass, at_most: 5}]")
    with pytest.raises(InputError, match=r"write 5% as 0\.05"):
        load_policy(tmp_path / "policy.yaml")


def test_large_logits_keep_their_order_and_one_negative_gives_a_wide_interval(folder):
    imported(folder, "logits", "image,Mass\na,1\nb,0\nc,1\n", "image,Mass\na,60\nb,40\nc,50\n", "--logits")
    (row,) = query(folder / "db", "FROM class_metrics WHERE run = 'logits'")
    assert (row["auroc"], row["auroc_low"]) == (1, 0.25)


def test_a_study_stays_positive_and_unscored_when_its_positive_image_has_no_prediction(folder):
    imported(folder, "studies", "image,study,Mass\na,1,1\nb,1,0\nc,2,0\n", "image,Mass\nb,0.1\nc,0.2\n", "--by-study")
    rows = query(folder / "db", "SELECT case_id, label, score FROM scores WHERE run = 'studies' ORDER BY 1")
    assert [tuple(row.values()) for row in rows] == [("1", 1, None), ("2", 0, 0.2)]


def test_one_sites_prediction_is_never_scored_against_anothers_label(folder):
    labels = "image,site,Mass\nIM1,A,1\nIM2,A,0\nIM3,B,0\n"
    ran = imported(folder, "sites", labels, "image,Mass\nB/IM1,0.9\nB/IM3,0.2\n")
    assert query(folder / "db", "SELECT case_id FROM cases WHERE run = 'sites'") == [{"case_id": "IM3"}]
    assert "labels but no prediction, so no figure covers them: A" in ran.out


def test_thresholds_see_a_shared_patient_only_at_the_same_site(folder):
    def rows(images):
        lines = [f"{site}{image}{n},{site},{n},{n % 2}" for site, image in images for n in range(4)]
        scores = [f"{line.partition(',')[0]},0.5" for line in lines]
        return "\n".join(["image,site,patient,Mass", *lines]), "\n".join(["image,Mass", *scores])

    for name, images in {"tuning": ["Ax"], "both": ["Ay", "By"], "other": ["By"]}.items():
        imported(folder, name, *rows(images))
    choose = ("--sensitivity", "0.9", "--on", "tuning", "--db", folder / "db")
    assert "shares 4 patients" in cxrgate("thresholds", "both", *choose, status=2).err
    cxrgate("thresholds", "other", *choose, status=0)
