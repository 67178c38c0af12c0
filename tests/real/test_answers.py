"""Each conformance reply reads as it is labelled, under both parsers."""

import json

from cxrgate.answers import read_careful, read_published


def test_each_conformance_reply_reads_as_labelled(shared, subtests):
    lines = (shared / "conformance" / "answers.jsonl").read_text(encoding="utf-8").splitlines()
    assert lines
    for number, line in enumerate(lines, 1):
        case = json.loads(line)
        with subtests.test(line=number, reply=case["reply"]):
            careful = read_careful(case["reply"], case["options"], multiple=case["multiple"])
            published = read_published(case["reply"], multiple=case["multiple"])
            assert (careful and list(careful)) == case["careful"]
            assert (published and list(published)) == case["published"]
