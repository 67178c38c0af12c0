"""A verdict as JUnit XML, for a CI system to show."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from cxrgate.decide.verdict import FATES, GateDecision

# Never `skipped`, which a CI system counts as success.
_ELEMENTS = {"fail": "failure", "inconclusive": "error"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(verdict: GateDecision, case_lines: Sequence[str] = ()) -> str:
    """A test for each result. Case ids appear only if the caller passes `case_lines`."""
    results = [rule.result for rule in verdict.rules]
    counts = {
        "tests": str(len(results)),
        "failures": str(results.count("fail")),
        "errors": str(results.count("inconclusive")),
    }
    root = ElementTree.Element("testsuites", counts, name="cxrgate")
    stamp = verdict.decided_at.strftime("%Y-%m-%dT%H:%M:%S")
    suite = ElementTree.SubElement(root, "testsuite", counts, name=verdict.policy.name, skipped="0", timestamp=stamp)
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in {
        "verdict": verdict.result,
        "run": verdict.run,
        "baseline": verdict.baseline,
        "policy_sha256": verdict.policy.sha256,
        "registered": str(verdict.registered).lower(),
        "coverage": verdict.coverage,
        "excluded": verdict.excluded,
        "outside_predictions": verdict.outside_predictions,
        **{name: verdict.counts[name] for name in ("listed", "patients")},
        **{f"cases_{name}": verdict.counts[name] for name in FATES},
    }.items():
        if value is not None:
            ElementTree.SubElement(properties, "property", name=name, value=str(value))
    for rule in verdict.rules:
        name = f"rule {rule.rule}: {rule.description}"
        test = ElementTree.SubElement(suite, "testcase", classname=f"cxrgate.{verdict.run}", name=name)
        if rule.result in _ELEMENTS:
            ElementTree.SubElement(test, _ELEMENTS[rule.result], type=rule.result, message=rule.reason)
        rests_on = f" It rests on {rule.rests_on}." if rule.rests_on else ""
        ElementTree.SubElement(test, "system-out").text = rule.reason + rests_on
    ElementTree.SubElement(suite, "system-out").text = "\n".join([*verdict.notes, *case_lines])
    ElementTree.indent(root)
    return _NOT_XML.sub("\ufffd", f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n')
