import hashlib
from pathlib import Path

import pytest

from cxrgate.decide.policy import load_policy
from cxrgate.errors import InputError

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "policies").glob("*.yaml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs `require:`"),
        ("require: []", "one or more rules"),
        ("requires: [{metric: map, at_least: 1}]", "Did you mean 'require'"),
        ("require: [map]", "rule 1 must be a set of"),
        ("require: [{metric: map, atleast: 1}]", "rule 1 has an unknown key `atleast`. Did you mean 'at_least'"),
        ("require: [{metric: map}]", "exactly one of"),
        ("require: [{metric: map, at_least: 0, at_most: 1}]", "exactly one of"),
        ("require: [{metric: map, at_least: 0.9, at_least: 0}]", "`at_least` is given twice"),
        ("require: [{metric: map, at_least: nan}]", "finite"),
        ("require: [{metric: map, at_least: 85%}]", "`at_least` in rule 1 is '85%'"),
        ("require: [{metric: map, no_worse_than_baseline_by: -0.1}]", "greater than or equal to 0"),
        ("require: [{metric: PPV, class: A, at_least: 0.5}]", "must state the threshold"),
        ("require: [{metric: M-F1, at_least: 0.5}]", "must state the threshold"),
        ("require: [{metric: auroc, class: A, threshold: 0.5, at_least: 0.5}]", "does not depend"),
        ("allow: {limited: true}\nrequire: [{metric: map, at_least: 1}]", "Did you mean 'limited_run'"),
        ("require:\n  - metric: map\n at_least: 1", "line 3"),
    ],
)
def test_a_faulty_policy_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_policy(tmp_path / "policy.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_hash_is_of_the_files_bytes(tmp_path, encoding):
    path = tmp_path / "release.yaml"
    path.write_text("require: [{metric: map, site: 007, at_least: 1e-2}]", encoding=encoding)
    policy = load_policy(path)
    assert policy.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert (policy.name, policy.rules[0].site, policy.rules[0].at_least) == ("release", "007", 0.01)


def test_the_examples_load_and_pair_sensitivity_with_specificity():
    assert EXAMPLES
    for path in EXAMPLES:
        metrics = " ".join(rule.metric for rule in load_policy(path).rules)
        assert metrics.count("sensitivity") == metrics.count("specificity")
