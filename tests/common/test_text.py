import pytest

from cxrgate_common.text import decode_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
WESTERN = ["é1", "Müller", "São Paulo", "Ñ", "±5°", "ÉÀÈ", "x€"]
NUMBERS = "".join(f"{row:x}.png,0.{row},-1.0\n" for row in range(3000))


def files(name):
    """Short, full of symbols or mostly numbers: what a guess from the look of the text gets wrong."""
    return [
        f"a,b\n{name},1\n",
        f"a,b\n{name},10\n",
        f"#### {name} ####\nx: 1\n",
        f"id;%;$\n{name};1%;2$\n",
        f'{{"q": "{name}?"}}',
        f"# coding: cp1252\n{name}",
        f"{NUMBERS}{name},0,1\n{NUMBERS}",
    ]


@pytest.mark.parametrize("encoding", UNICODE)
def test_unicode_is_read_exactly_and_without_a_warning(encoding, caplog):
    for text in ["", *(text for name in [*WESTERN, "x", "胸部", "Иван", "😀", "Ã©"] for text in files(name))]:
        assert decode_text(text.encode(encoding), "a.csv") == text
    assert not caplog.records


@pytest.mark.parametrize("name", WESTERN)
def test_windows_1252_is_read_with_a_warning(name, caplog):
    for text in [name, *files(name)]:
        caplog.clear()
        assert decode_text(text.encode("cp1252"), "a.csv") == text
        assert "a.csv is not UTF-8, so it was read as Windows-1252" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_one_accent_at_the_end_of_a_large_file_is_read(encoding):
    text = NUMBERS * 200 + "Müller"  # the library takes another path above 10 MB
    assert decode_text(text.encode(encoding), "a.csv").splitlines()[-2:] == ["bb7.png,0.2999,-1.0", "Müller"]


@pytest.mark.parametrize("data", [b"a\x81b", b"\xef\xbb\xbfa\xe9b", "ab".encode("utf-16")[:-1]])
def test_damaged_text_is_refused(data):
    with pytest.raises(UnicodeError):
        decode_text(data, "a.csv")
