import os
import subprocess
import sys

import pytest

from cxrgate import Generation, InputError
from cxrgate.decide.policy import load_policy
from cxrgate_common.strict_yaml import ExplainedYamlError, load_yaml
from support.commands import cxrgate


def doubling(first, form, times):
    return f"a0: &a0 {first}\n" + "".join(f"a{at + 1}: &a{at + 1} {form.format(f'*a{at}')}\n" for at in range(times))


OVERSIZED = {
    "aliases": (doubling("x", "[{0}, {0}, {0}]", 30), "too large"),
    "merges": (doubling("{k: v}", "{{<<: [{0}, {0}, {0}]}}", 20), "too large"),
    "long-aliases": (doubling("x" * 100_000, "[{0}, {0}]", 8), "too large"),
    "deep": ("a: " + "[" * 5000, "nested too deeply"),
    "deep-aliases": (doubling("x", "[{0}]", 100), "nested too deeply"),
    "circle": ("a: &a [*a]", "the value that holds it"),
    "number": ("a: " + "1:" * 5000 + "1", "number is too long"),
    "bytes": ("#" * (2 << 20), "1 MiB"),
}


def test_oversized_policies_and_configs_are_refused_within_a_cap_on_memory_and_time(tmp_path):
    for name, (text, _) in OVERSIZED.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "endless").symlink_to("/dev/zero")
    causes = {name: cause for name, (_, cause) in OVERSIZED.items()} | {"endless": "1 MiB"}
    code = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from support.commands import cxrgate
for name, cause in {causes}.items():
    for command in ("gate", name, "run"), ("serve", "--config", name):
        assert cause in (said := cxrgate(*command, status=2).err), said
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)


def test_json_and_dicts_have_the_same_limits():
    for depth in (60, 5000):
        body = '{"a":' * depth + "1" + "}" * depth
        assert "limit is 50 levels" in cxrgate("check", "--model", "m", "--extra-body", body, status=2).err
    assert "straight quotes" in cxrgate("check", "--model", "m", "--extra-body", "{“a”: 1}", status=2).err
    circle, wide = {}, ["x"]
    circle["a"] = circle
    for _ in range(40):
        wide = [wide, wide]
    for value, cause in (circle, "nested too deeply"), ({"a": wide}, "too large"):
        with pytest.raises(InputError, match=cause):
            Generation(extra_body=value)
        with pytest.raises(InputError, match=cause):
            load_policy(value)


@pytest.mark.parametrize(
    ("text", "line", "named"),
    [
        ("name:\u00a0triage\nrequire: []", 1, "no-break space"),
        ("name:\u00a0triage", 1, "no-break space"),
        ("a:\n\u00a0\u00a0b: 1", 2, "no-break space"),
        ("a: b\n\u00a0\nc: d", 2, "no-break space"),
        ("a: {b: 1,\u2003c: 2}", 1, "em space"),
        ("a: 1\nat_\u200bleast: 2", 2, "zero width space"),
        ("a: 1\n\ufeffb: 2", 2, "zero width no-break space"),
        ("a:\n\tb: 1", 2, "tab"),
        ("a:\tb", 1, "tab"),
        ("a:\n  – b: 1", 2, "en dash"),
        ("a: 1\nb: \x1b", 2, r"U\+001B"),
    ],
)
def test_a_character_that_only_looks_like_yamls_own_is_named(text, line, named):
    with pytest.raises(ExplainedYamlError, match=f"^line {line}: .*{named}"):
        load_yaml(text)


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("“Triage” v2", "straight quotes"),
        ("\u00a0triage", "no-break space"),
        ("-\u00a0b", "no-break space"),
        ("0.8\u202f# note", "narrow no-break space"),
        ("1\u200e", "left-to-right mark"),
        ("−0.5", "minus sign"),
    ],
)
def test_a_value_with_such_a_character_is_read_as_written_with_a_warning(value, named, caplog):
    assert load_yaml(f"a: 1\nname: {value}", source="p.yaml") == {"a": 1, "name": value}
    [warning] = caplog.messages
    assert warning.startswith("p.yaml, line 2: ")
    assert named in warning


def test_such_characters_are_text_in_quotes_comments_blocks_and_between_words():
    text = 'a: "\u00a0“x”\t" # \u00a0\nb: St\u00a0Mary’s – east\nc: |\n  “x”\u200b\nd: &d [1]\ne: *d'
    assert load_yaml(text) == {"a": "\u00a0“x”\t", "b": "St\u00a0Mary’s – east", "c": "“x”\u200b\n", "d": [1], "e": [1]}
