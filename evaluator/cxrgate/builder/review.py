"""Experts' decisions on a built benchmark. Rejected cases are set aside, never deleted."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jinja2

from cxrgate.builder import folder as files
from cxrgate.builder.questions import Entry, path_of, questions_of
from cxrgate.errors import InputError
from cxrgate.phrasing import some
from cxrgate.tables.read import read_table

log = logging.getLogger(__name__)

_PARTICIPLES = {"accept": "accepted", "reject": "rejected", "withdraw": "withdrawn"}
_WORDS = {word: verb for verb, participle in _PARTICIPLES.items() for word in (verb, participle)}
_OPTIONAL_COLUMNS = ("reviewer", "note", "fingerprint", "decided_at")
_UNKNOWN_TIME = datetime.min.replace(tzinfo=UTC)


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
    rows = [row for path in decision_files for row in _read_decisions(path, cases, reviewer)]
    history = earlier_decisions(folder)
    latest, outdated = _latest(cases, history), []
    for row in (row for row in rows if row["decision"]):
        earlier = latest[row["case"]].get(row["reviewer"], {})
        if decision := _replacement(earlier, row):
            latest[row["case"]][row["reviewer"]] = decision
            history.append(decision)
        elif row["decision"] != earlier["decision"]:
            outdated.append(row["case"])
    if all(map(_rejecters, latest.values())):
        raise InputError("These decisions reject every case, so none was applied. Accept at least one.")
    if outdated:
        log.warning("The decisions on %s are left out, since their reviewer has made later ones.", some(outdated))
    for key in dict.fromkeys(row["case"] for row in rows if row["decision"] in ("accept", "withdraw")):
        if others := _rejecters(latest[key]):
            log.warning("%s stays out, because %s rejected it.", key, " and ".join(others))
    blank = [row["case"] for row in rows if not row["decision"] and row["reviewer"] in _rejecters(latest[row["case"]])]
    if blank:
        log.warning("A blank does not take back the rejection of %s. To do so, write withdraw.", some(blank))
    return publish(folder, cases, history, files.read_json(folder / files.BUILD))


def _replacement(earlier: Entry, new: Entry) -> Entry | None:
    """The new decision as it is recorded, or None if it is older or adds nothing. One with no time is made now."""
    is_repeat = all(earlier.get(part) == new[part] for part in ("decision", "note"))
    if not new["decided_at"]:
        now = max(datetime.now(UTC), _time(earlier) + timedelta(milliseconds=1))
        return None if is_repeat else new | {"decided_at": now.isoformat(timespec="milliseconds")}
    # A row that was corrected in a spreadsheet keeps its time.
    return new if _time(new) > _time(earlier) or (_time(new) == _time(earlier) and not is_repeat) else None


def _time(decision: Entry) -> datetime:
    return datetime.fromisoformat(decision["decided_at"]) if decision.get("decided_at") else _UNKNOWN_TIME


def earlier_decisions(folder: Path) -> list[Entry]:
    return list(files.read_json(folder / files.DECISIONS).get("decisions", []))


def publish(folder: Path, cases: dict[str, Entry], history: list[Entry], build: Entry) -> Review:
    """Writes everything but the pictures, in an order in which a kill loses no case and claims no review."""
    latest = _latest(cases, history)
    standing = {
        key: {name: made for name, made in decisions.items() if made["decision"] != "withdraw"}
        for key, decisions in latest.items()
    }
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
    files.write_text(folder / files.REVIEW_PAGE, _page(cases, latest, review))
    files.write_json(folder / files.BUILD, build | {"reviewed": review.complete, "review": vars(review)})
    return review


def _latest(cases: dict[str, Entry], history: list[Entry]) -> dict[str, dict[str, Entry]]:
    """Each reviewer's latest decision on each case, as the case is now. It may be a withdrawal."""
    latest: dict[str, dict[str, Entry]] = {key: {} for key in cases}
    for decision in history:
        if cases.get(decision["case"], {}).get("fingerprint") == decision["fingerprint"]:
            latest[decision["case"]][decision["reviewer"]] = decision
    return latest


def _rejecters(decisions: dict[str, Entry]) -> list[str]:
    return [name for name, decision in decisions.items() if decision["decision"] == "reject"]


def _read_decisions(path: Path, cases: dict[str, Entry], reviewer: str | None) -> list[Entry]:
    """A row that is left blank is given too, with no decision."""
    table = read_table(path, expect=("case", "decision", *_OPTIONAL_COLUMNS))
    case_column, decision_column = table.require("case"), table.require("decision")

    def optional(name: str) -> list[str]:
        column = table.find(name)
        return table.text(column) if column else [""] * len(table)

    rows = zip(table.text(case_column), table.text(decision_column), *map(optional, _OPTIONAL_COLUMNS), strict=True)
    blanks: list[Entry] = []
    decisions: dict[tuple[str, str], Entry] = {}
    for index, (key, word, name, note, fingerprint, time) in enumerate(rows):
        name = name or (reviewer or "").strip()
        if not word:
            if key in cases:
                blanks.append({"case": key, "decision": "", "reviewer": name})
            continue
        if key not in cases:
            raise table.error(index, case_column, "is not a case of this benchmark. Use its own review page")
        if fingerprint not in ("", cases[key]["fingerprint"]):
            raise table.error(index, case_column, "has changed since it was reviewed. Review the new build's page")
        if not (decision := _WORDS.get(word.lower())):
            problem = "is not a decision. Write accept, reject or withdraw, or leave it blank"
            raise table.error(index, decision_column, problem)
        if not name:
            raise table.error(index, case_column, "has no reviewer. Add a reviewer column, or give --reviewer")
        if (other := decisions.get((key, name), {"decision": decision})["decision"]) != decision:
            both = " and ".join(sorted(_PARTICIPLES[each] for each in (other, decision)))
            raise table.error(index, case_column, f"is both {both} by {name}. Keep one row")
        try:
            decided_at = time and _in_utc(datetime.fromisoformat(time)).isoformat(timespec="milliseconds")
        except (ValueError, OverflowError):
            problem = "is not a time. Write it as 2025-01-31T14:05:00Z, or leave it blank"
            raise table.error(index, table.require("decided_at"), problem) from None
        decisions[key, name] = {
            "case": key,
            "decision": decision,
            "reviewer": name,
            "note": note,
            "fingerprint": cases[key]["fingerprint"],
            "decided_at": decided_at,
        }
    if not decisions:
        raise InputError(f"{path} holds no decision. Accept or reject cases on the review page, and save again.")
    return [*decisions.values(), *blanks]


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _page(cases: dict[str, Entry], latest: dict[str, dict[str, Entry]], review: Review) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("cxrgate.builder", "page"), autoescape=True)
    return templates.get_template("review.html").render(
        cases=cases, latest=latest, review=review, pictures=files.PICTURES, path_of=path_of, questions_of=questions_of
    )
