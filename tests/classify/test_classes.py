import pytest

from cxrgate.errors import InputError
from cxrgate.options import build
from cxrgate.tables.vocabulary import CXR_LT_2026
from cxrgate.task.classes import classes_of, parse_classes, with_settings
from cxrgate.tasks.classify.options import ClassifyOptions


def test_task_one_has_two_head_twenty_one_medium_and_seven_tail_classes():
    shares = [spec.training_count / spec.training_images for spec in parse_classes("cxr-lt-2026")]
    assert (len(shares), sum(share > 0.1 for share in shares), sum(share < 0.01 for share in shares)) == (30, 2, 7)


def test_prompts_are_plain_english():
    prompts = {spec.name: spec.prompt_name for spec in parse_classes("cxr-lt-2026, Pleural_Other,ILD")}
    names = ["Normal", "pneumoperitoneo", "Pleural_Other", "ILD"]
    assert [prompts[name] for name in names] == ["no finding", "pneumoperitoneum", "pleural other", "ILD"]


def test_presets_join_and_say_what_is_seen():
    assert [spec.seen for spec in parse_classes("cxr-lt-2026,cxr-lt-2026-unseen")] == [True] * 30 + [False] * 6


def test_training_counts_apply_only_to_a_label_file_with_all_thirty_classes():
    mass = classes_of([name.upper() for name in CXR_LT_2026])[16]
    assert (mass.name, mass.training_count) == ("MASS", 345)
    assert classes_of(["Mass", "Nodule"])[0].training_count is None


def test_a_classes_file_adds_to_a_preset(work):
    file = work.write(
        "classes.csv",
        "Class;Model label;Prompt name;seen;training_count;training_images;threshold\n"
        "pleural effusion;Effusion;;;;;0,2\nTB;;tuberculosis;unseen;1.200;48 000;\n",
    )
    specs = {spec.name: spec for spec in parse_classes(f"cxr-lt-2026,{file}")}
    effusion, added = specs["pleural effusion"], specs["TB"]
    assert (effusion.model_label, effusion.threshold, effusion.training_count) == ("Effusion", 0.2, 14_587)
    assert (added.prompt_name, added.seen) == ("tuberculosis", False)
    assert (added.training_count, added.training_images) == (1200, 48_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class,treshold\nMass,0.2", "not known: treshold"),
        ("class,threshold\nMass,20", r"row 2.*'20' is not a number from 0 to 1"),
        ("class,seen\nMass,maybe", r"row 2.*'maybe' is neither"),
        ("class,training_count\nMass,5", r"row 2.*needs training_images"),
        ("class,training_count,training_images\nMass,0.5,9", r"row 2.*not a whole number"),
        ("class\nMass\nmass", r"row 3.*one row"),
    ],
)
def test_a_wrong_classes_file_is_refused(work, text, message):
    with pytest.raises(InputError, match=message):
        parse_classes(str(work.write("classes.csv", text)))


@pytest.mark.parametrize(
    ("text", "message"), [("cxr-lt-2025", "no preset"), ("gone.csv", "does not exist"), (" ,", "names no class")]
)
def test_a_wrong_list_of_classes_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_classes(text)


def test_a_class_s_own_threshold_wins_over_the_common_one():
    options = build(
        ClassifyOptions, {"labels": "labels.csv", "threshold": ["mass=0", "0.3"], "prevalence": ["Nodule=0.02"]}
    )
    specs = with_settings(parse_classes("Mass,Nodule"), options)
    assert [(spec.threshold, spec.prevalence) for spec in specs] == [(0, None), (0.3, 0.02)]


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": ["Mas=0.2"]},
        {"threshold": ["nan"]},
        {"threshold": ["1.5"]},
        {"threshold": ["0.2", "0.3"]},
        {"prevalence": ["0"]},
    ],
)
def test_a_wrong_threshold_or_prevalence_is_refused(options):
    with pytest.raises(InputError, match=r"--threshold|--prevalence"):
        with_settings(parse_classes("Mass"), build(ClassifyOptions, {"labels": "labels.csv", **options}))
