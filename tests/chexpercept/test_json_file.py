import json

import pytest

from cxrgate.errors import InputError
from cxrgate.tasks.chexpercept.json_file import read_entries

TEXT = ' {"a": {"x": [1, "}"], "y": null},\n "b" :2 , "c\\"": {} }\r\n'


def without_repeats(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError
    return dict(pairs)


def test_every_small_edit_is_read_or_refused_as_by_the_json_module(tmp_path):
    edits = {
        TEXT[:at] + mark + TEXT[at + cut :]
        for at in range(len(TEXT) + 1)
        for cut in (0, 1, len(TEXT))
        for mark in ["", *'{}[],:"a1 \x0c']
    }
    path, read = tmp_path / "cases.json", 0
    for text in sorted(edits | {"{}", "[1]", "1", "{1: 2}", '{"a": 1}{"b": 2}'}):
        path.write_bytes(text.encode())
        try:
            expected = json.loads(text, object_pairs_hook=without_repeats)
        except ValueError:
            expected = None
        if expected and isinstance(expected, dict):
            assert list(read_entries(path).items()) == list(expected.items())
            read += 1
        else:
            with pytest.raises(InputError, match=r"broken JSON at line|twice|must be one JSON object"):
                read_entries(path)
    assert 100 < read < len(edits) / 2


def test_json_nested_too_deeply_is_refused(tmp_path):
    (tmp_path / "cases.json").write_text('{"a": ' + "[" * 200_000)
    with pytest.raises(InputError, match="nested beyond the limit"):
        read_entries(tmp_path / "cases.json")
