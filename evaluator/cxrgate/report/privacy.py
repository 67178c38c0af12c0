"""Keeps case ids, patient ids and file paths out of the page, wherever a text repeats them."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from cxrgate.store import Row

HIDDEN = "[hidden]"

_IDS = """
    SELECT unnest([case_id, patient]), false FROM stored_cases WHERE list_contains($runs, run)
    UNION SELECT case_id, false FROM exclusions WHERE list_contains($runs, run)
    UNION SELECT unnest([case_id, other]), false FROM audit_leaks WHERE list_contains($runs, run)
    UNION SELECT parse_filename(unnest(images), 'both_slash'), true FROM stored_cases WHERE list_contains($runs, run)"""

_WORD = re.compile(r"[^\W_]+")
_SHORTEST_ID = 4  # a shorter one cannot be told from an option's number, unless a word such as "patient" comes first
_EXTENSION = (
    r"\.(?:png|jpe?g|jp2|tiff?|bmp|dcm|dicom|ima|nii|npy|[ct]sv|jsonl?|xlsx?|parquet|txt|ya?ml|gz|zip|duckdb)\b"
)
_ROOT = r"(?<![\w/:<.)\]])(?:file://|[A-Za-z]:(?=[\\/])|~|\.{1,2}|\\)?[\\/](?=[\w.~])"
_FILE = re.compile(
    rf"""{_ROOT}[^\n:"'<>]{{0,300}}?(?:{_EXTENSION})+|{_ROOT}[^\s"'<>]*[^\s"'<>.,:;)]"""
    rf"""|(?<![^\s"'(\[=])[^\s"'(\[=]{{1,300}}{_EXTENSION}""",
    re.IGNORECASE,
)
_INTRODUCED = re.compile(
    r"\b((?:patient|subject|case|study|accession|mrn|id)(?:[ _]?(?:id|no|number))?[ :#=]{1,3})"
    r"[\w-]{0,40}\d[\w-]*(?:\.\d+)*",
    re.IGNORECASE,
)
_SERIAL = re.compile(r"(?<![\w.-])(?!\d\.\d+\b(?!\.\d))[\w.-]{0,80}?(?:\d{4}|[^\W\d]\d{3})(?:[\w.-]*\w)?")
_ID_COLUMN = re.compile(
    r"(?:^|[\W_])(?:u?id|mrn|accession|file|filename)(?:$|[\W_])|^(?:patient|subject|study)(?:id)?$"
)
# An import's note lists predictions that matched no case, so the store knows these ids from nowhere else.
_UNMATCHED = re.compile(r"(have no label, and are left out): .*", re.DOTALL)


class Redactor:
    def __init__(self, ids: Iterable[str]) -> None:
        keys = (_WORD.findall(each.lower()) for each in ids)
        self._ids = {" ".join(words) for words in keys if sum(map(len, words)) >= _SHORTEST_ID}
        self._lengths = sorted({key.count(" ") + 1 for key in self._ids}, reverse=True)
        texts = ("question", "hint", "reply", "answer", "truth", "finding", "description", "explanation", "policy_text")
        self._by_column: dict[str, Callable[[str], str]] = {
            **dict.fromkeys((*texts, "subgroup", "site", "system_message"), self.text),
            **dict.fromkeys(("error", "reason", "warning"), self.message),
            **dict.fromkeys(("settings", "model_settings", "tags", "policy"), self._setting),
            **dict.fromkeys(("case_id", "patient"), lambda _: HIDDEN),
            "notes": lambda note: self.text(_UNMATCHED.sub(r"\1.", note)),
        }

    def rows(self, rows: Sequence[Row]) -> list[Row]:
        """Cleans each column by its name, so a query's column of free text must take one of the names above."""
        return [self._row(row) for row in rows]

    def text(self, text: str) -> str:
        """Without the runs' ids, anything shaped like a file's name or path, and anything introduced as an id."""
        return _INTRODUCED.sub(rf"\1{HIDDEN}", self._without_ids(_FILE.sub(HIDDEN, text)))

    def message(self, text: str) -> str:
        """An error or a reason may name a case that the store never saw, so serial numbers go too."""
        return _SERIAL.sub(HIDDEN, self.text(text))

    def _setting(self, text: str) -> str:
        return text if text.isdigit() else self.text(text)

    def _row(self, row: Row) -> Row:
        cleaned = {
            name: _each_text(value, self._by_column[name]) if name in self._by_column else value
            for name, value in row.items()
        }
        if row.get("subgroup") and _ID_COLUMN.search(row["subgroup_by"].lower()):
            cleaned["subgroup"] = HIDDEN
        return cleaned

    def _without_ids(self, text: str) -> str:
        found = list(_WORD.finditer(text))
        words = [word[0].lower() for word in found]
        pieces, kept_from, at = [], 0, 0
        while at < len(words):
            start = found[at].start()
            length = next((n for n in self._lengths if " ".join(words[at : at + n]) in self._ids), 0)
            is_decimals = length == 1 and words[at].isdigit() and re.fullmatch(r"\d\.", text[max(start - 2, 0) : start])
            if length and not is_decimals:
                at = min(at + length, len(words))
                pieces += [text[kept_from:start], HIDDEN]
                kept_from = found[at - 1].end()
            else:
                at += 1
        return "".join(pieces) + text[kept_from:]


def read_redactor(connection: DuckDBPyConnection, runs: Sequence[str]) -> Redactor:
    ids: set[str] = set()
    for name, is_file in connection.execute(_IDS, {"runs": runs}).fetchall():
        if name:
            ids.update(_spellings(name, is_file))
    return Redactor(ids)


def _spellings(name: str, is_file: bool) -> list[str]:
    """An id and its telling pieces. A piece with no digit, like the stem of mask.png, is an ordinary word."""
    bare = re.sub(_EXTENSION, "", name, flags=re.IGNORECASE)
    pieces = [piece for piece in re.split(r"[\\/:]", bare) if any(map(str.isdigit, piece))]
    return [*pieces, *re.findall(r"[^\W\d_]*\d{5,}", bare), *([] if is_file else [name, bare])]


def _each_text(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_each_text(each, clean) for each in value]
    if isinstance(value, dict):
        return {key: _each_text(each, clean) for key, each in value.items()}
    return clean(value) if isinstance(value, str) else value
