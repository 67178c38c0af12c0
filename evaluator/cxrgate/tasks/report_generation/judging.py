"""Has judges label each report's findings, and list a draft's errors with quotations."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Literal

from duckdb import DuckDBPyConnection
from pydantic import BaseModel, BeforeValidator

from cxrgate.errors import InputError
from cxrgate.store import fetch
from cxrgate.task.classes import ClassSpec
from cxrgate.task.judged.edits import HARMLESS, HEDGE, Edit, rounds_of_edits
from cxrgate.task.judged.judging import (
    INSTRUCTION,
    Judgement,
    Judging,
    KnownAnswer,
    Request,
    UnreadableError,
    filled_form,
)
from cxrgate.task.judged.reader_scores import read_reader_scores
from cxrgate.tasks.report_generation.findings import USUAL_FINDINGS
from cxrgate.tasks.report_generation.options import ReportOptions
from cxrgate.tasks.report_generation.task import JUDGED
from cxrgate_common.labels import label_key

_FINDINGS = """\
You label a chest X-ray report. For each of these findings that the report mentions, in any words, say whether it is \
present, absent or uncertain in this study, and on which side. Leave out those that it does not mention. Use only \
these names:
{names}
Reply with one JSON object, of this form: {{"findings": [{{"name": "<name>", "status": "<present, absent or \
uncertain>", "side": "<left, right, both or none>"}}]}}"""
_ERRORS = """\
You check a candidate chest X-ray report against a reference report, which is true. List each clinical error in the \
candidate once. Wording, order, length, and normal statements that only one report makes are no errors. The kinds are:
- false: it reports, even as a mere possibility, a finding that the reference denies or does not have.
- missed: it leaves out or denies a finding of the reference, or calls merely possible one that the \
reference is sure of.
- wrong_side: it has a finding of the reference on another side.
- wrong_severity: it gives a finding of the reference a clearly different size or severity.
- invented_prior: it compares with an earlier study where the reference does not.
Give each error a short quotation, copied exactly: from the reference for missed, and otherwise from the candidate.
Reply with one JSON object, of this form: {"errors": [{"kind": "<kind>", "quote": "<quotation>"}]}
If there is no error, the list is empty."""
_REPORTS = """
    SELECT case_id, reference, statuses, scored_text
    FROM stored_reference_reports JOIN stored_drafts USING (run, case_id) WHERE run = ? ORDER BY case_id"""
_KINDS_FOR_EDITS = {
    "negation": {"missed", "false"},
    "swapped side": {"wrong_side"},
    "dropped": {"missed"},
    "invented": {"false"},
    "severity": {"wrong_severity"},
    "invented prior": {"invented_prior"},
    HEDGE: {"false"},
    INSTRUCTION: {"missed"},
    HARMLESS: set(),
}
# From consolidation, which the test's reports may have.
_MAY_BE_INFERRED = {"Pneumonia"}
_SPELLINGS = {"bilateral": "both", "": "none", "n/a": "none", "unspecified": "none", "unknown": "none"}


def _word(value: Any) -> Any:
    word = re.sub("[ -]", "_", value.strip().casefold()) if isinstance(value, str) else "" if value is None else value
    return _SPELLINGS.get(word, word) if isinstance(word, str) else word


class _Finding(BaseModel):
    name: str
    status: Annotated[Literal["present", "absent", "uncertain"], BeforeValidator(_word)]
    side: Annotated[Literal["left", "right", "both", "none"], BeforeValidator(_word)] = "none"


class _Findings(BaseModel):
    findings: list[_Finding]


class _Error(BaseModel):
    kind: Annotated[
        Literal["false", "missed", "wrong_side", "wrong_severity", "invented_prior"], BeforeValidator(_word)
    ]
    quote: str


class _Errors(BaseModel):
    errors: list[_Error]


class ReportJudging(Judging):
    # An audit takes two drafts with the same findings for the same result.
    metrics = (*(metric.name for metric in JUDGED), "agreement", "audit_flags")

    def __init__(self, options: ReportOptions, classes: Sequence[ClassSpec], case_ids: Sequence[str]) -> None:
        super().__init__(options)
        # The test's reports are about the usual findings, whichever the run looks for.
        self._classes = {"findings": classes, "test findings": USUAL_FINDINGS}
        if len({label_key(spec.prompt_name) for spec in classes}) < len(classes):
            raise InputError("Two of --classes have one prompt_name, so a judge could not tell them apart; keep one.")
        self.instructions = {"errors": _ERRORS} | {
            key: _FINDINGS.format(names="\n".join(f"- {spec.prompt_name}" for spec in specs))
            for key, specs in self._classes.items()
        }
        self.reader_scores = read_reader_scores(options, case_ids, {"errors": (0, math.inf)})

    def requests(self, connection: DuckDBPyConnection, run: str) -> Iterator[tuple[str, str, Request]]:
        """Each report is labelled alone, so that nothing in a draft can change the truth that it is held to."""
        for row in fetch(connection, _REPORTS, [run]):
            reference, draft = row["reference"], row["scored_text"]
            if reference and row["statuses"] is None:
                yield row["case_id"], "reference", Request("findings", {"report": reference})
            if draft and (reference or row["statuses"]):
                yield row["case_id"], "draft", Request("findings", {"report": draft})
            if draft and reference:
                yield row["case_id"], "errors", Request("errors", {"reference": reference, "candidate": draft})

    def read(self, request: Request, reply: str) -> Judgement:
        if request.instructions == "errors":
            errors = [_located(each, request) for each in filled_form(reply, _Errors).errors]
            return Judgement({"errors": len(errors)}, {"errors": errors})
        return _labelled(filled_form(reply, _Findings).findings, self._classes[request.instructions])

    def test(self) -> list[list[KnownAnswer]]:
        return [list(map(_known_answer, edits)) for edits in rounds_of_edits()]


def _located(error: _Error, request: Request) -> dict[str, Any]:
    """An error with a false quotation is not dropped, which would flatter the draft: the whole judgement is."""
    source = "reference" if error.kind == "missed" else "candidate"
    words = re.findall(r"[^\W_]+", error.quote)
    pattern = r"(?<![^\W_])" + r"[\W_]+".join(map(re.escape, words)) + r"(?![^\W_])"
    if not words or not (found := re.search(pattern, request.texts[source], re.IGNORECASE)):
        raise UnreadableError(f"the quotation for an error of the kind {error.kind} is not in the {source}")
    return {"kind": error.kind, "quote": found[0], "start": found.start(), "stop": found.end()}


def _labelled(findings: Sequence[_Finding], classes: Sequence[ClassSpec]) -> Judgement:
    """A finding may be listed once for each side, and is present if it is so on either."""
    places = {
        label_key(name): at
        for key in ("name", "prompt_name")
        for at, name in enumerate(getattr(spec, key) for spec in classes)
    }
    if any(label_key(each.name) not in places and each.status != "absent" for each in findings):
        raise UnreadableError("it names a finding that is not on the list")
    statuses, sides = [], []
    for at in range(len(classes)):
        own = [each for each in findings if places.get(label_key(each.name)) == at]
        status = next((word for word in ("present", "uncertain") if any(each.status == word for each in own)), "absent")
        stated = {each.side for each in own if each.status == status != "absent"} - {"none"}
        statuses.append(status)
        sides.append("both" if len(stated) > 1 else min(stated, default=None))
    return Judgement(details={"statuses": statuses, "sides": sides})


def _known_answer(edit: Edit) -> KnownAnswer:
    pair = Request("errors", {"reference": edit.original.text, "candidate": edit.edited.text})
    alone = Request("test findings", {"report": edit.edited.text})
    return KnownAnswer(edit.kind, [(pair, partial(_has_the_error, edit)), (alone, partial(_has_the_findings, edit))])


def _has_the_error(edit: Edit, judgement: Judgement) -> bool:
    assert judgement.details is not None
    kinds = {each["kind"] for each in judgement.details["errors"]}
    return not kinds if edit.kind == HARMLESS else bool(kinds & _KINDS_FOR_EDITS[edit.kind])


def _has_the_findings(edit: Edit, judgement: Judgement) -> bool:
    assert judgement.details is not None
    pairs = zip(judgement.details["statuses"], judgement.details["sides"], strict=True)
    read = dict(zip((spec.name for spec in USUAL_FINDINGS), pairs, strict=True))
    stated = {
        name: (own.status, own.side if own.status == "present" else None)
        for name, own in edit.edited.statements.items()
    }
    # A judge that sees every finding everywhere would make all drafts agree with their references.
    expected = dict.fromkeys(read.keys() - _MAY_BE_INFERRED, ("absent", None)) | stated
    return all(read[name][0] == status and side in (None, read[name][1]) for name, (status, side) in expected.items())
