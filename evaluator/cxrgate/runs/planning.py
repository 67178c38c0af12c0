"""Chooses a run's cases and subgroups. Every choice is repeatable, whatever order the files list the cases in."""

import hashlib
import itertools
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

import orjson

from cxrgate.errors import InputError
from cxrgate.files import to_json
from cxrgate.options import RunOptions, TableSource
from cxrgate.runs.header_patients import HeaderPatients, with_header_patients
from cxrgate.tables.counters import counts_or_measures
from cxrgate.tables.patients import holds_patient_ids, is_known_name
from cxrgate.task.benchmark import Case, CaseSet, CaseT, LeftOutKind
from cxrgate.task.case_columns import field, take
from cxrgate_common.labels import form_key, label_key

log = logging.getLogger(__name__)

MOST_SUBGROUP_VALUES = 20


@dataclass(frozen=True)
class Plan(Generic[CaseT]):
    cases: Sequence[CaseT]
    """This shard's."""
    total_cases: int
    sample_limit: int | None
    exclusions: Mapping[str, str]
    subgroups: Sequence[str]
    data_sha256: str
    left_out: Mapping[LeftOutKind, Sequence[Case]]
    listed: int
    notes: Sequence[str]
    ungrouped_by_patient_id: int
    """Cases that share a DICOM PatientID with a case which the run takes for another patient's."""


def make_plan(benchmark: CaseSet[CaseT], options: RunOptions, *, read_headers: bool = False) -> Plan[CaseT]:
    listed: list[Sequence[Case]] = [benchmark.cases, *benchmark.left_out.values()]
    exclusions = read_exclusions(options.exclude, *listed)
    cases = _where(benchmark.cases, lambda case_id: case_id not in exclusions) if exclusions else benchmark.cases
    if not cases:
        raise InputError(
            "There are no cases to evaluate" + (f" once {options.exclude} is applied." if exclusions else ".")
        )
    # Leaving out all of one scanner's cases must not leave `scanner` with one value, and so no subgroups.
    accountable: list[Sequence[Case]] = [
        benchmark.cases,
        *(own for kind, own in benchmark.left_out.items() if kind.startswith("unpredicted")),
    ]
    groupings = _subgroups(accountable, benchmark.always_grouped, options.group_by)
    subgroups = [name for name in groupings if name not in benchmark.never_grouped]
    limit = options.limit if options.limit is not None and options.limit < len(cases) else None
    if limit:
        cases = sample(cases, limit)
    total = len(cases)
    # Before sharding, so that every shard names its patients the same way.
    headers = HeaderPatients(cases, [], 0)
    if read_headers:
        headers = with_header_patients(cases, fill=not benchmark.options.legacy)
        cases = headers.cases
    if options.shard:
        index, count = options.shard
        if not 0 <= index < count:
            raise InputError(f"--shard {index}/{count} does not exist; I runs from 0 to N - 1.")
        cases = _where(cases, lambda case_id: stable_hash("shard", case_id) % count == index)
    left_out = {
        kind: _where(own, lambda case_id: case_id not in exclusions) for kind, own in benchmark.left_out.items()
    }
    if exclusions:
        left_out["excluded"] = [case for own in listed for case in _where(own, exclusions.__contains__)]
    return Plan(
        cases,
        total,
        limit,
        exclusions,
        subgroups,
        data_sha256(benchmark.cases),
        left_out,
        sum(map(len, listed)),
        headers.notes,
        headers.ungrouped,
    )


def _where(cases: Sequence[CaseT], wanted: Callable[[str], bool]) -> Sequence[CaseT]:
    return take(cases, (place for place, case_id in enumerate(field(cases, "id")) if wanted(case_id)))


def _sorted(cases: Sequence[CaseT], key: Callable[[str], str | int]) -> Sequence[CaseT]:
    keys = list(map(key, field(cases, "id")))
    return take(cases, sorted(range(len(keys)), key=keys.__getitem__))


def stable_hash(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256("\0".join(map(str, parts)).encode()).digest()[:8])


def sample(cases: Sequence[CaseT], size: int, seed: int = 0) -> Sequence[CaseT]:
    """Takes from each stratum in turn, so a larger sample holds every smaller one.

    A stratum such as "effusion/revision_free" has several factors; within a round, the next pick is the one whose
    factors have been picked least, so that even three cases differ in each.
    """
    cases = _sorted(cases, lambda case_id: stable_hash("sample", seed, case_id))
    strata: dict[str, list[int]] = defaultdict(list)
    for place, stratum in enumerate(field(cases, "stratum")):
        strata[stratum].append(place)
    picked: dict[tuple[int, str], int] = defaultdict(int)
    waiting, order = sorted(strata), []
    while waiting:
        stratum = min(waiting, key=lambda name: sum(picked[factor] for factor in enumerate(name.split("/"))))
        waiting.remove(stratum)
        order.append(strata[stratum])
        for factor in enumerate(stratum.split("/")):
            picked[factor] += 1
    in_turn = (place for row in itertools.zip_longest(*order) for place in row if place is not None)
    return take(cases, itertools.islice(in_turn, size))


def labels_of(case: Case) -> Sequence[int | None] | None:
    return _as_list(case.labels)


def _as_list(labels: Sequence[int | None] | bytes | None) -> Sequence[int | None] | None:
    if not isinstance(labels, bytes):
        return labels
    return [label if label < 2 else None for label in labels] if labels.strip(b"\0\1") else list(labels)


def data_sha256(cases: Sequence[Case]) -> str:
    digest = hashlib.sha256()
    cases = _sorted(cases, str)
    columns = (field(cases, name) for name in ("id", "patient", "site", "attributes", "labels", "truth_sha256"))
    for case_id, patient, site, attributes, labels, truth_sha256 in zip(*columns, strict=True):
        facts = (case_id, patient, site, dict(attributes), _as_list(labels), truth_sha256)
        digest.update(to_json(facts, orjson.OPT_SORT_KEYS | orjson.OPT_SERIALIZE_NUMPY))
    return digest.hexdigest()


def _subgroups(listed: Sequence[Sequence[Case]], always: Sequence[str], asked: Sequence[str]) -> list[str]:
    """The site, and each attribute with a few values that cases share. Ids, dates and measurements have too many."""
    values: dict[str, set[str]] = defaultdict(set)
    for attributes in itertools.chain.from_iterable(field(cases, "attributes") for cases in listed):
        for name, value in attributes.items():
            if len(values[name]) <= MOST_SUBGROUP_VALUES:
                values[name].add(value)
    most = min(MOST_SUBGROUP_VALUES, max(2, sum(map(len, listed)) // 2))
    chosen = {
        name
        for name, seen in values.items()
        if name in always or (2 <= len(seen) <= most and not counts_or_measures(name, seen))
    }
    columns = {label_key(name): name for name in values}
    if any(site is not None for cases in listed for site in field(cases, "site")):
        chosen.add(columns.setdefault("site", "site"))
    # A subgroup of one patient would name them in a report.
    of_patients = {name for name, seen in values.items() if holds_patient_ids(name, seen)}
    chosen -= of_patients
    for name in asked:
        column = columns.get(label_key(name))
        if column in of_patients or (column is None and is_known_name(name)):
            log.warning("--group-by %s is ignored: patient ids make no subgroups.", name)
            continue
        if column is None:
            raise InputError(
                f"--group-by {name}: the cases have no such column; they have {', '.join(values) or 'none'}."
            )
        chosen.add(column)
    return sorted(chosen)


def read_exclusions(path: TableSource | None, *listed: Sequence[Case]) -> dict[str, str]:
    """Reasons by case id. Given the cases, it refuses an id that is none of theirs."""
    if path is None:
        return {}
    from cxrgate.tables.read import read_table

    table = read_table(path, expect=("case_id", "reason"))
    id_column = table.find("case_id", "case", "image", "id") or table.require("case_id")
    reason_column = table.require("reason")
    known = dict.fromkeys(case_id for cases in listed for case_id in field(cases, "id"))
    by_form = {form_key(case_id): case_id for case_id in known}
    exclusions: dict[str, str] = {}
    for index, (name, reason) in enumerate(zip(table.text(id_column), table.text(reason_column), strict=True)):
        case_id = name if name in known else by_form.get(form_key(name), name)
        if known and case_id not in known:
            raise table.error(index, id_column, f"no case has this id (ids look like {next(iter(known))})")
        if not reason:
            raise table.error(index, reason_column, "every excluded case needs a reason")
        exclusions[case_id] = f"{exclusions[case_id]}; {reason}" if case_id in exclusions else reason
    return exclusions
