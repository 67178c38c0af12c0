"""Hides case ids, patient ids and file paths inside a text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from duckdb import DuckDBPyConnection

from cxrgate.store import fetch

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
_STORE = r"s3://|dicomweb\+https?://[^\s/]+/"
_ROOT = rf"(?<![\w/:<.)\]])(?:{_STORE}|(?:file://|~|\.\.?)?/|[a-z]:[\\/]|\\\\(?=[\w.-]+\\))(?=[\w.~])"
_NAME = r"""[^\s:"'<>\\/]+"""
_FILE = re.compile(
    rf"""{_ROOT}[^\n:"'<>]{{0,300}}?(?:{_EXTENSION.pattern})+"""  # from a root to an extension, spaces and all
    rf"""|{_ROOT}(?:{_NAME}(?: {_NAME}){{0,3}}[\\/])+(?:{_NAME}(?<![.,;)]))?"""  # a folder, or a file with no extension
    rf"""|(?<![^\s"'(\[=])[^\s"'(\[=]{{1,300}}{_EXTENSION.pattern}""",
    re.IGNORECASE,
)
_LABELLED_ID = re.compile(
    r"\b(?:patient|subject|(?<!this )(?<!that )case|study|accession|mrn|id)(?:[ _]?(?:id|no|number))?[ :#=]{1,3}"
    r"([\w-]{0,40}\d[\w-]*(?:\.\d+)*)",
    re.IGNORECASE,
)
_SERIAL = re.compile(r"(?<![\w.-])(?!\d\.\d+\b(?!\.\d))[\w.-]{0,80}?(?:\d{4}|[^\W\d]\d{3})(?:[\w.-]*\w)?")
_RELATIVE = re.compile(r"(?<!\S)(?!(?:and/or|n/a|i/o)\b)[\w.-]+(?:[\\/][\w.-]*\w)+", re.IGNORECASE)


class Redactor:
    """Knows the ids of the runs in a report, and has a method for each kind of text that could repeat them."""

    def __init__(self, ids: Iterable[str]) -> None:
        """An id matches in any case, and whatever punctuation joins its words."""
        keys = ([word.lower() for word in _WORD.findall(each)] for each in ids)
        self._ids = {" ".join(words) for words in keys if sum(map(len, words)) >= _SHORTEST_ID}
        self._lengths = sorted({key.count(" ") + 1 for key in self._ids})

    def free_text(self, text: str) -> str:
        """Hides the runs' ids, anything shaped like a file's name or path, and an id after a word such as MRN."""
        return _hide(text, [*self._find_ids(text), *_find_paths_and_labelled_ids(text)])

    def generated_text(self, text: str) -> str:
        """As `free_text`, but keeps bare numbers: in cxrgate's sentences and settings they are limits and counts."""
        known = [(start, end) for start, end in self._find_ids(text) if not text[start:end].isdigit()]
        return _hide(text, [*known, *_find_paths_and_labelled_ids(text)])

    def error_text(self, text: str) -> str:
        """Also hides serial numbers and relative paths, since an error may name a case that was never stored."""
        suspects = [found.span() for pattern in (_SERIAL, _RELATIVE) for found in pattern.finditer(text)]
        return _hide(text, [*self._find_ids(text), *_find_paths_and_labelled_ids(text), *suspects])

    def model_name(self, name: str) -> str:
        """Drops the folders from a model that is named by its path."""
        return re.sub(rf"(?i)^{_ROOT}.*[\\/]", "…/", name)

    def _find_ids(self, text: str) -> Iterator[_Span]:
        found = list(_WORD.finditer(text))
        words = [word[0].lower() for word in found]
        for length in self._lengths:
            for at in range(len(words) - length + 1):
                if " ".join(words[at : at + length]) in self._ids:
                    start, end = found[at].start(), found[at + length - 1].end()
                    if not re.fullmatch(r"\d\.\d+", text[max(start - 2, 0) : end]):  # the decimals of a number
                        yield start, end


def read_redactor(connection: DuckDBPyConnection, runs: Sequence[str]) -> Redactor:
    """A redactor that knows the case ids, patient ids and image names of the runs."""
    ids: set[str] = set()
    for name, is_id in map(dict.values, fetch(connection, _NAMES, {"runs": runs})):
        if name:
            bare = _EXTENSION.sub("", name)
            # A piece with no digit, like the stem of mask.png, is an ordinary word.
            ids.update(piece for piece in re.split(r"[\\/:]", bare) if re.search(r"\d", piece))
            ids.update(re.findall(r"[^\W\d_]*\d{5,}", bare), [bare] if is_id else [])
    return Redactor(ids)


def _find_paths_and_labelled_ids(text: str) -> list[_Span]:
    paths = [found.span() for found in _FILE.finditer(text)]
    return paths + [found.span(1) for found in _LABELLED_ID.finditer(text)]


def _hide(text: str, spans: Iterable[_Span]) -> str:
    pieces: list[str] = []
    reached = 0
    for start, end in sorted(spans):
        if start > reached or not pieces:
            pieces += [text[reached:start], HIDDEN]
        reached = max(reached, end)
    return "".join(pieces) + text[reached:]
