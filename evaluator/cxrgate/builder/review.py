"""Experts' decisions on a built benchmark. Rejected cases are set aside, never deleted."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from cxrgate.builder import folder as files
from cxrgate.builder.questions import Entry, path_of, questions_of
from cxrgate.errors import InputError
from cxrgate.tables.read import read_table

log = logging.getLogger(__name__)

_WORDS = {"accept": "accept", "accepted": "accept", "reject": "reject", "rejected": "reject"}


@dataclass(frozen=True)
class Review:
    accepted: int
    rejected: int
    undecided: int
    reviewers: list[str]

    @property
    def complete(self) -> bool:
        return self.accepted > 0 and self.undecided == 0


def apply_review(folder: Path, decision_files: Sequence[Path], *, reviewer: str | None = None) -> Review:
    """Adds decisions to those already applied. A case stays out while any reviewer's latest word is to reject it."""
    if not files.is_build(folder) or not (folder / files.CASES).is_file():
        raise InputError(f"{folder} is not a benchmark that `cxrgate build` made. Give the folder that it wrote.")
    cases = dict(sorted((files.read_json(folder / files.REJECTED) | files.read_json(folder / files.CASES)).items()))
    new = [decision for path in decision_files for decision in _read_decisions(path, cases, reviewer)]
    history = earlier_decisions(folder)
    standing = _standing(cases, history)
    for decision in new:
        if standing[decision["case"]].get(decision["reviewer"]) != decision:
            standing[decision["case"]][decision["reviewer"]] = decision
            history.append(decision)
    if all(map(_rejecters, standing.values())):
        raise InputError("These decisions reject every case, so none was applied. Accept at least one.")
    for key in dict.fromkeys(decision["case"] for decision in new if decision["decision"] == "accept"):
        if others := _rejecters(standing[key]):
            log.warning("%s stays out, because %s rejected it.", key, " and ".join(others))
    return publish(folder, cases, history, files.read_json(folder / files.BUILD))


def earlier_decisions(folder: Path) -> list[Entry]:
    return list(files.read_json(folder / files.DECISIONS).get("decisions", []))


def publish(folder: Path, cases: dict[str, Entry], history: list[Entry], build: Entry) -> Review:
    """Writes everything but the pictures, in an order in which a kill loses no case and claims no review."""
    standing = _standing(cases, history)
    rejected = {key: entry for key, entry in cases.items() if _rejecters(standing[key])}
    kept = {key: entry for key, entry in cases.items() if key not in rejected}
    accepted = sum(bool(standing[key]) for key in kept)
    reviewers = sorted({name for decisions in standing.values() for name in decisions})
    review = Review(accepted, len(rejected), len(kept) - accepted, reviewers)
    files.write_json(folder / files.BUILD, build | {"reviewed": False})
    if history:
        files.write_json(folder / files.DECISIONS, {"decisions": history})
        files.write_json(folder / files.REJECTED, files.read_json(folder / files.REJECTED) | rejected)
    files.write_json(folder / files.CASES, kept)
    files.write_json(folder / files.REJECTED, rejected)
    files.write_text(folder / files.REVIEW_PAGE, _page(cases, standing))
    files.write_json(folder / files.BUILD, build | {"reviewed": review.complete, "review": vars(review)})
    return review


def _standing(cases: dict[str, Entry], history: list[Entry]) -> dict[str, dict[str, Entry]]:
    """Each reviewer's latest decision on each case, as the case is now."""
    standing: dict[str, dict[str, Entry]] = {key: {} for key in cases}
    for decision in history:
        if cases.get(decision["case"], {}).get("fingerprint") == decision["fingerprint"]:
            standing[decision["case"]][decision["reviewer"]] = decision
    return standing


def _rejecters(decisions: dict[str, Entry]) -> list[str]:
    return [name for name, decision in decisions.items() if decision["decision"] == "reject"]


def _read_decisions(path: Path, cases: dict[str, Entry], reviewer: str | None) -> list[Entry]:
    table = read_table(path, expect=("case", "decision", "reviewer", "note", "fingerprint"))
    case_column, decision_column = table.require("case"), table.require("decision")

    def optional(name: str) -> list[str]:
        column = table.find(name)
        return table.text(column) if column else [""] * len(table)

    rows = zip(
        table.text(case_column),
        table.text(decision_column),
        *map(optional, ("reviewer", "note", "fingerprint")),
        strict=True,
    )
    decisions: dict[tuple[str, str], Entry] = {}
    for index, (key, word, name, note, fingerprint) in enumerate(rows):
        if not word:
            continue
        if key not in cases:
            raise table.error(index, case_column, "is not a case of this benchmark. Use its own review page")
        if fingerprint not in ("", cases[key]["fingerprint"]):
            raise table.error(index, case_column, "has changed since it was reviewed. Review the new build's page")
        if not (decision := _WORDS.get(word.lower())):
            raise table.error(index, decision_column, "is not a decision. Write accept or reject, or leave it blank")
        if not (name := name or (reviewer or "").strip()):
            raise table.error(index, case_column, "has no reviewer. Add a reviewer column, or give --reviewer")
        if decisions.get((key, name), {"decision": decision})["decision"] != decision:
            raise table.error(index, case_column, f"is both accepted and rejected by {name}. Keep one row")
        decisions[key, name] = {
            "case": key,
            "decision": decision,
            "reviewer": name,
            "note": note,
            "fingerprint": cases[key]["fingerprint"],
        }
    if not decisions:
        raise InputError(f"{path} holds no decision. Accept or reject cases on the review page, and save again.")
    return list(decisions.values())


def _page(cases: dict[str, Entry], standing: dict[str, dict[str, Entry]]) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("cxrgate.builder", "page"), autoescape=True)
    return templates.get_template("review.html").render(
        cases=cases, standing=standing, pictures=files.PICTURES, path_of=path_of, questions_of=questions_of
    )
