"""Keeps case ids, patient ids and file paths out of the page, wherever a text repeats them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from cxrgate.store import Row, with_enough_memory

HIDDEN = "[hidden]"

_Span = tuple[int, int]

_NAMES = """
    SELECT unnest([case_id, patient]), true FROM stored_cases WHERE list_contains($runs, run)
    UNION SELECT unnest([case_id, patient]), true FROM stored_left_out
    WHERE list_contains($runs, run) AND kind <> 'other_split'
    UNION SELECT case_id, true FROM exclusions WHERE list_contains($runs, run)
    UNION SELECT unnest([case_id, other]), true FROM audit_leaks WHERE list_contains($runs, run)
    UNION SELECT parse_filename(unnest(images), 'both_slash'), false
    FROM stored_cases WHERE list_contains($runs, run)"""

# A shorter id cannot be told from an option's number, so it is hidden only after a word such as "patient".
_SHORTEST_ID = 4
_WORD = re.compile(r"[^\W_]+")
_EXTENSION = re.compile(
    r"\.(?:png|jpe?g|jp2|tiff?|bmp|dcm|dicom|ima|nii|npy|[ct]sv|jsonl?|xlsx?|parquet|txt|ya?ml|gz|zip|duckdb)\b",
    re.IGNORECASE,
)
_ROOT = r"(?<![\w/:<.)\]])(?:(?:file://|~|\.\.?)?/|[a-z]:[\\/]|\\\\(?=[\w.-]+\\))(?=[\w.~])"
_NAME = r"""[^\s:"'<>\\/]+"""
_FILE = re.compile(
    rf"""{_ROOT}[^\n:"'<>]{{0,300}}?(?:{_EXTENSION.pattern})+"""  # from a root to an extension, spaces and all
    rf"""|{_ROOT}(?:{_NAME}(?: {_NAME}){{0,3}}[\\/])+(?:{_NAME}(?<![.,;)]))?"""  # a folder, or a file with no extension
    rf"""|(?<![^\s"'(\[=])[^\s"'(\[=]{{1,300}}{_EXTENSION.pattern}""",
    re.IGNORECASE,
)
_INTRODUCED = re.compile(
    r"\b(?:patient|subject|(?<!this )(?<!that )case|study|accession|mrn|id)(?:[ _]?(?:id|no|number))?[ :#=]{1,3}"
    r"([\w-]{0,40}\d[\w-]*(?:\.\d+)*)",
    re.IGNORECASE,
)
_SERIAL = re.compile(r"(?<![\w.-])(?!\d\.\d+\b(?!\.\d))[\w.-]{0,80}?(?:\d{4}|[^\W\d]\d{3})(?:[\w.-]*\w)?")
_RELATIVE = re.compile(r"(?<!\S)(?!(?:and/or|n/a|i/o)\b)[\w.-]+(?:[\\/][\w.-]*\w)+", re.IGNORECASE)
_ID_COLUMN = re.compile(r"(?:^|[\W_])(?:u?id|mrn|accession|file|filename)(?:$|[\W_])|^(?:patient|subject)(?:id)?$")


class Redactor:
    def __init__(self, ids: Iterable[str]) -> None:
        """An id matches in any case, and whatever punctuation joins its words."""
        keys = ([word.lower() for word in _WORD.findall(each)] for each in ids)
        self._ids = {" ".join(words) for words in keys if sum(map(len, words)) >= _SHORTEST_ID}
        self._lengths = sorted({key.count(" ") + 1 for key in self._ids})
        quoted = ("question", "hint", "reply", "answer", "truth", "subgroup", "site", "lesion")
        composed = ("finding", "description", "explanation", "policy", "policy_text", "settings", "model_settings")
        self._by_column: dict[str, Callable[[str], str]] = {
            **dict.fromkeys(("case_id", "patient"), lambda _: HIDDEN),
            **dict.fromkeys((*quoted, "tags"), self.quoted),
            **dict.fromkeys(composed, self.composed),
            **dict.fromkeys(("model", "model_version"), lambda name: re.sub(rf"(?i)^{_ROOT}.*[\\/]", "…/", name)),
            "reason": self.message,
            "notes": self.composed,
        }

    def rows(self, rows: Sequence[Row]) -> list[Row]:
        """Cleans each column by its name, so a query's column of free text must take one of the names above."""
        return [self._row(row) for row in rows]

    def quoted(self, text: str) -> str:
        """Without the runs' ids, anything shaped like a file's name or path, and anything introduced as an id."""
        return _hide(text, [*self._known(text), *_telling(text)])

    def composed(self, text: str) -> str:
        """In cxrgate's own sentences and settings a bare number is a bar or a limit, even if a patient has it too."""
        known = [(start, end) for start, end in self._known(text) if not text[start:end].isdigit()]
        return _hide(text, [*known, *_telling(text)])

    def message(self, text: str) -> str:
        """An error or a reason may name a case that the store never saw, so serial numbers and folders go too."""
        suspects = [found.span() for pattern in (_SERIAL, _RELATIVE) for found in pattern.finditer(text)]
        return _hide(text, [*self._known(text), *_telling(text), *suspects])

    def _row(self, row: Row) -> Row:
        cleaned = {
            name: _each_text(value, self._by_column[name]) if name in self._by_column else value
            for name, value in row.items()
        }
        if row.get("subgroup") and _ID_COLUMN.search(row["subgroup_by"].lower()):
            cleaned["subgroup"] = HIDDEN
        return cleaned

    def _known(self, text: str) -> Iterator[_Span]:
        found = list(_WORD.finditer(text))
        words = [word[0].lower() for word in found]
        for length in self._lengths:
            for at in range(len(words) - length + 1):
                if " ".join(words[at : at + length]) in self._ids:
                    start, end = found[at].start(), found[at + length - 1].end()
                    if not re.fullmatch(r"\d\.\d+", text[max(start - 2, 0) : end]):  # the decimals of a number
                        yield start, end


def read_redactor(connection: DuckDBPyConnection, runs: Sequence[str]) -> Redactor:
    ids: set[str] = set()
    for name, is_id in with_enough_memory(connection, lambda: connection.execute(_NAMES, {"runs": runs}).fetchall()):
        if name:
            bare = _EXTENSION.sub("", name)
            # A piece with no digit, like the stem of mask.png, is an ordinary word.
            ids.update(piece for piece in re.split(r"[\\/:]", bare) if re.search(r"\d", piece))
            ids.update(re.findall(r"[^\W\d_]*\d{5,}", bare), [bare] if is_id else [])
    return Redactor(ids)


def _telling(text: str) -> list[_Span]:
    return [found.span() for found in _FILE.finditer(text)] + [found.span(1) for found in _INTRODUCED.finditer(text)]


def _hide(text: str, spans: Iterable[_Span]) -> str:
    pieces: list[str] = []
    reached = 0
    for start, end in sorted(spans):
        if start > reached or not pieces:
            pieces += [text[reached:start], HIDDEN]
        reached = max(reached, end)
    return "".join(pieces) + text[reached:]


def _each_text(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_each_text(each, clean) for each in value]
    if isinstance(value, dict):
        return {key: _each_text(each, clean) for key, each in value.items()}
    return clean(value) if isinstance(value, str) else value
