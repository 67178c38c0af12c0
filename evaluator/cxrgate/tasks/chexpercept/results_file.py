"""Imports the authors' all_results.json. The replies are read again; the file's own marks are not used."""

from typing import Any

from cxrgate.errors import InputError
from cxrgate.files import json_sha256
from cxrgate.sources.paths import InputPath
from cxrgate.store import Row, Rows
from cxrgate.task.benchmark import CaseFailedError, Import
from cxrgate.task.questioning import is_correct, read_reply
from cxrgate.tasks.chexpercept.benchmark import PerceptionCases, benchmark_notes
from cxrgate.tasks.chexpercept.json_file import read_entries
from cxrgate.tasks.chexpercept.protocol import PerceptionCase, checkpoints
from cxrgate.tasks.chexpercept.reader import read_cases, refuse_problems
from cxrgate.tasks.chexpercept.task import PerceptionImportOptions

_MAX_BYTES = 2**30  # a reasoning model's replies to the whole benchmark can fill hundreds of megabytes


class ResultsFile(PerceptionCases, Import[PerceptionCase]):
    def __init__(self, options: PerceptionImportOptions) -> None:
        path, parser = options.results, options.parser
        self.cases = read_cases(options.folder, need_images=False, excluded=set(options.excluded))
        entries = dict(read_entries(path, _MAX_BYTES))
        cases = {case.id: case for case in self.cases}
        problems = ((key, _problem(cases.get(key), entry)) for key, entry in entries.items())
        refuse_problems(path, [f"{key}: {problem}" for key, problem in problems if problem])
        self._file = path.name
        self._responses = responses = {key: _responses(cases[key], entry, parser) for key, entry in entries.items()}
        oracle = _oracle(path, entries, responses, options.oracle)
        self.settings = {"oracle": oracle, "parser": parser, "wording": "imported", "results": json_sha256(responses)}
        self.notes = benchmark_notes(options.folder, oracle)
        usages = (usage for entry in entries.values() if isinstance(usage := entry.get("token_usage"), dict))
        self.model = options.model or str(next(filter(None, (usage.get("model_id") for usage in usages)), path.stem))

    def result_of(self, case: PerceptionCase) -> Rows:
        if (responses := self._responses.get(case.id)) is None:
            raise CaseFailedError(f"It is not in {self._file}; the authors' harness drops a case when a call fails.")
        if len(responses) < len(case.questions):
            raise CaseFailedError(f"{self._file} has {len(responses)} of its {len(case.questions)} turns.")
        return {"stored_responses": responses}


def _problem(case: PerceptionCase | None, entry: Any) -> str | None:
    if case is None:
        return "the benchmark has no such case"
    history = entry.get("chat_history") if isinstance(entry, dict) else None
    if not isinstance(history, list):
        return "chat_history is missing"
    if entry.get("qa_path", case.attributes["path"]) != case.attributes["path"]:
        return f"qa_path is {entry['qa_path']}, but the benchmark has it on {case.attributes['path']}"
    if len(history) > len(case.questions):
        return f"chat_history has {len(history)} turns, but the case has {len(case.questions)} questions"
    for number, (turn, question) in enumerate(zip(history, case.questions, strict=False), 1):
        if not (isinstance(turn, list) and len(turn) in (3, 4) and isinstance(turn[0], str)):
            return f"turn {number} is not [text, images, reply]"
        if not isinstance(turn[-1], str | None):
            return f"turn {number} has a reply that is not text"
        # A history with a turn missing fails its case; a whole one must be of these very questions.
        if len(history) == len(case.questions) and question.text.strip() not in turn[0]:
            return f"turn {number} is not the benchmark's {question.step} question"
    return None


def _responses(case: PerceptionCase, entry: Row, parser: str) -> list[Row]:
    usage = entry.get("token_usage")
    calls = usage.get("per_call") if isinstance(usage, dict) else None
    if not isinstance(calls, list) or len(calls) != len(entry["chat_history"]):
        calls = [None] * len(entry["chat_history"])
    rows = []
    for question, turn, call in zip(case.questions, entry["chat_history"], calls, strict=False):
        reply = (turn[-1] or "").encode(errors="replace").decode()
        finish = "answered" if reply.strip() else "empty"
        readings = read_reply(question, finish, reply)
        rows.append(
            {
                "step": question.step,
                "finish": finish,
                "reply": reply,
                "hint": turn[0].partition(question.text.strip())[0].strip() or None,
                # Their oracle went by their parser, whichever one scores the replies now.
                "judged_correct": is_correct(question, readings, "published"),
                **readings,
                **_usage(call),
            }
        )
    return rows


def _usage(call: Any) -> Row:
    if not isinstance(call, dict):
        return {}
    counts = {
        name: call[name]
        for name in ("input_tokens", "output_tokens")
        if type(call.get(name)) is int and 0 <= call[name] < 2**32
    }
    cost = call.get("cost_usd")
    # They write 0 for a model whose price they do not know.
    return counts | ({"cost_usd": cost} if isinstance(cost, float) and cost > 0 else {})


def _oracle(path: InputPath, entries: dict[str, Row], responses: dict[str, list[Row]], stated: str | None) -> str:
    """The file does not name its oracle, but each mode leaves its mark wherever the model was wrong."""
    whole = [rows for rows in responses.values() if rows]
    seen = None
    if any(len(turn) == 4 for entry in entries.values() for turn in entry["chat_history"]):
        seen = "implicit"
    elif any(row["hint"] for rows in whole for row in rows):
        seen = "explicit"
    elif any(map(_needed_correction, whole)):
        seen = "none"
    if stated and seen and stated != seen:
        raise InputError(f"--oracle is {stated}, but the conversations in {path} show {seen}; leave --oracle out.")
    return seen or stated or "implicit"


def _needed_correction(rows: list[Row]) -> bool:
    checked = {step for steps in checkpoints([row["step"] for row in rows]).values() for step in steps}
    return any(row["step"] in checked and not row["judged_correct"] for row in rows)
