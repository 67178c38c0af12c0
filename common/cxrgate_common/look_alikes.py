"""Characters that a web page or a word processor puts in place of YAML's own, and that no editor shows."""

import re
import unicodedata

_SPACES = "\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000"
_INVISIBLE = "\u00ad\u200b\u2060\ufeff"
# Within a word these belong to some scripts.
_JOINERS = "\u200c-\u200f\u202a-\u202e\u2066-\u2069"
_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
_DASHES = "\u2010-\u2015\u2212\u2022"
_BLANK = f"[{_SPACES}{_JOINERS}]"

IN_UNQUOTED_TEXT = re.compile(
    rf"[{_INVISIBLE}]|\A[{_QUOTES}]|\A[{_DASHES}](?=\s|[0-9.]+\Z)"
    rf"|(?:^|(?<=:)|(?<=^-)|(?<=  )){_BLANK}|{_BLANK}(?=#|$)",
    re.MULTILINE,
)
"""Where such a character was surely meant as syntax. Between the words of a name it is left alone."""
ANYWHERE = re.compile(f"[\t{_SPACES}{_INVISIBLE}{_JOINERS}{_QUOTES}\uff1a\uff0c]|(?<!\\S)[{_DASHES}](?= )")


def describe(character: str) -> str:
    """The character by name, and the fix."""
    if character == "\t":
        return "it has a tab; use spaces"
    name = unicodedata.name(character, "control character").lower()
    if character in _QUOTES:
        fix = "use straight quotes"
    elif re.match(f"[{_SPACES}]", character):
        fix = "type an ordinary space there"
    elif re.match(f"[{_DASHES}\uff1a\uff0c]", character):
        fix = "type the plain ASCII character there"
    else:
        fix = "it is invisible, so type the line again"
    return f"it has a {name} (U+{ord(character):04X}); {fix}"
