"""What a product's codes mean: by the user's table, and else by DICOM's standard codes and a few plain words."""

from typing import Literal, NamedTuple, cast, get_args

from cxrgate.errors import InputError
from cxrgate.tables.memory import TableSource
from cxrgate.tables.read import read_table
from cxrgate_common.labels import label_key

KeyKind = Literal["image", "study", "accession"]
Stated = Literal[
    "findings", "probability", "confidence", "presence", "present", "absent", "declined", "ignored", KeyKind
]
"""What the table's column `means` may say."""
Role = Literal[Stated, "finding", "modifier", "certainty", "negation", "reason", "succeeded", "doubtful", "unknown"]


class Code(NamedTuple):
    """A coded concept, or a JSON key or string, which has only a value."""

    value: str
    scheme: str = ""
    meaning: str = ""

    def __str__(self) -> str:
        return f"{self.value} ({self.scheme}: {self.meaning})" if self.scheme else self.value


class Sense(NamedTuple):
    role: Role
    class_name: str | None = None
    """For a finding, and for a code that says outright that one is absent."""


def _by_word(roles: dict[Role, str]) -> dict[str, Role]:
    return {word: role for role, words in roles.items() for word in words.split()}


# A standard code is SCHEME:VALUE, from DICOM PS3.16. A word is a JSON key or string, or the meaning of any code.
_NAMES = _by_word(
    {
        "findings": "finding findings impression impressions conclusion conclusions results predictions detections "
        "scores probabilities code name label class DCM:111059 DCM:111015 DCM:111017 DCM:111034 DCM:126010 "
        "DCM:125007 UMLS:C0034375",
        "modifier": "DCM:112024 DCM:112023",
        "probability": "probability prob score DCM:122157",
        "certainty": "confidence certainty DCM:111011 DCM:111012 DCM:111013",
        "presence": "presence present detected positive status result SCT:408729009 DCM:111056 DCM:111064",
        "negation": "negated absent",
        "declined": "declined rejected rejection rejectionreason declinereason error",
        "reason": "reason",
        "image": "sopinstanceuid image imageid filename",
        "study": "studyinstanceuid studyuid studyid study",
        "accession": "accessionnumber accession",
        # Where a finding is, how it was found, and what was looked for, none of which says that it is there.
        "ignored": "box bbox laterality comment SCT:363698007 SCT:106233006 SCT:276214006 SCT:370129005 DCM:121401 "
        "DCM:130400 DCM:112039 DCM:111001 DCM:111002 DCM:111003 DCM:111071 DCM:111016 DCM:111057 DCM:111028 "
        "DCM:111022 DCM:111004 DCM:111065 DCM:121049 DCM:121058",
    }
)
_VALUES = _by_word(
    {
        "present": "present yes true positive detected knownpresent 1 SCT:52101004 SCT:373066001 SCT:10828004",
        "absent": "absent no false negative notdetected notpresent knownabsent none 0 SCT:2667000 SCT:272519000 "
        "SCT:373067005 SCT:260385009 SCT:410516002 DCM:111152",
        "declined": "declined rejected failed error DCM:111224 DCM:111225 DCM:111245",
        "succeeded": "ok success succeeded completed done DCM:111222 DCM:111241 DCM:111242 DCM:111150 DCM:111151",
        # Only some of the product's algorithms ran.
        "doubtful": "DCM:111223 DCM:111243 DCM:111244",
    }
)


class CodeTable:
    def __init__(self, source: TableSource) -> None:
        table = read_table(source, expect=("code", "class", "scheme", "means"))
        code, class_column = table.require("code"), table.require("class")
        scheme_column, means_column = table.find("scheme"), table.find("means")
        schemes, meanings = (table.text(each) if each else [""] * len(table) for each in (scheme_column, means_column))
        self.path = table.path
        self._senses: dict[tuple[str, str], Sense] = {}
        spellings: dict[str, str] = {}
        rows = zip(table.text(code), schemes, table.text(class_column), map(str.lower, meanings), strict=True)
        for row, (value, scheme, name, means) in enumerate(rows):
            if not value:
                raise table.error(row, code, "is no code. Fill it in, or remove the row")
            if means_column and means not in (("", "absent") if name else ("", *get_args(Stated))):
                allowed = "`absent` or blank, beside a class" if name else f"one of {', '.join(get_args(Stated))}"
                raise table.error(row, means_column, f"must be {allowed}")
            if not name and not means:
                raise table.error(row, class_column, "is no class. Name one, or put `ignored` in a column `means`")
            sense = Sense(cast(Role, means or "finding"), spellings.setdefault(label_key(name), name) or None)
            if self._senses.setdefault(_key(Code(value, scheme)), sense) != sense:
                raise table.error(row, code, "has another meaning in an earlier row. Keep one, or give their schemes")
        self.classes = list(filter(None, spellings.values()))
        if not self.classes:
            raise InputError(f"{self.path} maps no code to a class. Add a row for each finding.")

    def of_name(self, code: Code) -> Sense:
        return self.stated(code) or _usual(code, _NAMES)

    def of_value(self, code: Code) -> Sense:
        return self.stated(code) or _usual(code, _VALUES)

    def stated(self, code: Code) -> Sense | None:
        """A row with no scheme fits a code of any, and JSON, which has no schemes, fits only such a row."""
        scheme, value = _key(code)
        keys = (scheme, value), ("", label_key(code.value)), ("", value)
        return next((self._senses[key] for key in keys if key in self._senses), None)


def _usual(code: Code, roles: dict[str, Role]) -> Sense:
    scheme, value = _key(code)
    word = label_key(code.meaning if code.scheme else code.value)
    return Sense(roles.get(f"{scheme}:{value.upper()}") or roles.get(word, "unknown"))


def _key(code: Code) -> tuple[str, str]:
    """SNOMED's retired codes, which older products still write, stand for the current ones."""
    if code.scheme.upper() in ("SRT", "SNM3"):
        from pydicom.sr.coding import snomed_mapping  # type: ignore[attr-defined]

        if current := snomed_mapping["SRT"].get(code.value):
            return "SCT", current
    return code.scheme.upper(), label_key(code.value)
