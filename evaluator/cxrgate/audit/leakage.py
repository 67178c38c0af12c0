"""Copies and shared patients: within a test set, between its sites, and against a training set. No model is called."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from cxrgate.audit.duplicates import find_duplicates
from cxrgate.audit.findings import Finding, FindingOutcome
from cxrgate.audit.fingerprints import Fingerprints, fingerprint_files
from cxrgate.audit.training import Training, path_parts, patient_key
from cxrgate.runs.progress import showing_progress
from cxrgate.store import Row
from cxrgate.task.registry import find_task
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)

CHECKS = (
    *("copies_within", "copies_between_sites", "copies_in_training", "names_in_training"),
    *("patients_within", "patients_between_sites", "patients_in_training"),
)
REASONS = {
    "copies_within": "a copy of",
    "copies_between_sites": "a copy of",
    "copies_in_training": "a copy of the training image",
    "names_in_training": "on the training list as",
    "patients_in_training": "the training set has patient",
}
"""The checks whose cases are to be excluded, with the start of the reason."""


@dataclass(frozen=True, slots=True)
class _Case:
    id: str
    site: str
    patient: str
    """As the label file has it, without its site."""
    images: Sequence[str]


def screen(connection: DuckDBPyConnection, run: Row) -> "Screen":
    query = (
        "SELECT case_id, coalesce(site, ''), coalesce(patient, ''), images FROM stored_cases WHERE run = ? ORDER BY 1"
    )
    most = find_task(run["task"]).auditing.images_screened
    rows = connection.execute(query, [run["run"]]).fetchall()
    return Screen([_Case(id, site, who.removeprefix(f"{site}/"), images[:most]) for id, site, who, images in rows])


class Screen:
    def __init__(self, cases: Sequence[_Case]) -> None:
        self._cases = cases
        self._sites = len({case.site for case in cases})
        self._owners: dict[str, list[_Case]] = defaultdict(list)
        for case in cases:
            for image in case.images:
                self._owners[image].append(case)

    def checks(self, training: Training | None) -> list[str]:
        """The names of the checks that apply, in the order of `findings`."""
        images, patients, sites = bool(self._owners), any(case.patient for case in self._cases), self._sites > 1
        training = training or Training()
        applies = {
            "copies_within": images,
            "copies_between_sites": images and sites,
            "copies_in_training": training.files and (images or not training.names),
            "names_in_training": training.names,
            "patients_within": patients,
            "patients_between_sites": patients and sites,
            "patients_in_training": training.patients,
        }
        return [check for check in CHECKS if applies[check]]

    def findings(self, training: Training | None) -> Iterator[Finding]:
        if self._owners:
            own = _fingerprints("test images", list(self._owners))
            yield from self._copies(own)
            if training and training.files:
                yield self._copies_in_training(own, _fingerprints("training images", training.files))
        else:
            log.warning("The run was imported without its images, so only names and patients are screened.")
            if "copies_in_training" in self.checks(training):
                sentence = "The run has no images to compare with the training images; import it with --images."
                yield Finding("copies_in_training", "inconclusive", sentence, 0, [])
        if training and training.names:
            yield self._names_in_training(training)
        if any(case.patient for case in self._cases):
            yield from self._shared_patients()
        if training and training.patients:
            yield self._patients_in_training(training)
        elif training:
            log.warning("--train names no patient, so other images of the test patients would go unnoticed.")

    def _finding(self, check: str, leaks: Iterable[Row], found: str, none: str, doubt: str = "") -> Finding:
        unique = list({leak["case_id"]: leak for leak in leaks}.values())
        result: FindingOutcome = "flagged" if unique else "inconclusive" if doubt else "clear"
        sentence = f"{len(unique):,} of {len(self._cases):,} cases {found}" if unique else none
        return Finding(check, result, f"{sentence}{doubt}.", len(self._cases), unique)

    def _copies(self, own: Fingerprints) -> Iterator[Finding]:
        """Of each group of copies the first case stays, and the others are the leaks."""
        first: dict[str, str] = {}
        alike: dict[str, float] = {}

        def root(path: str) -> str:
            while path in first:
                path = first[path]
            return path

        for pair in find_duplicates(own):
            kept, copy = sorted((root(pair.first), root(pair.second)), key=lambda path: self._owners[path][0].id)
            if kept != copy:
                first[copy], alike[copy] = kept, pair.similarity
        within: list[Row] = []
        between: list[Row] = []
        for copy, similarity in alike.items():
            original = self._owners[root(copy)][0]
            for case in self._owners[copy]:
                if case is not original:
                    leak = {"case_id": case.id, "other": original.id, "similarity": similarity}
                    (within if case.site == original.site else between).append(leak)
        for original, *others in self._owners.values():
            # Several questions on one file are by design, but not from two sites.
            elsewhere = (case for case in others if case.site != original.site)
            between += ({"case_id": case.id, "other": original.id, "similarity": 1.0} for case in elsewhere)
        doubt, place = _unread(own), " at the same site" if self._sites > 1 else ""
        found, none = f"show a copy of another case's image{place}", f"No test image is a copy of another{place}"
        yield self._finding("copies_within", within, found, none, doubt)
        if self._sites > 1:
            found, none = "show a copy of an image from another site", "No image appears at two sites"
            yield self._finding("copies_between_sites", between, found, none, doubt)

    def _copies_in_training(self, own: Fingerprints, trained: Fingerprints) -> Finding:
        leaks = [
            {"case_id": case.id, "other": pair.second, "similarity": pair.similarity}
            for pair in sorted(find_duplicates(own, trained), key=lambda pair: pair.similarity)
            for case in self._owners[pair.first]
        ]
        none = f"No test image is a copy of any of the {len(trained.paths):,} training images"
        return self._finding(
            "copies_in_training", leaks, "show a copy of a training image", none, _unread(own, trained)
        )

    def _names_in_training(self, training: Training) -> Finding:
        """Two names match when one ends with the other."""
        whole: dict[tuple[str, ...], str] = {}
        endings: dict[tuple[str, ...], str] = {}
        for name in training.names:
            parts = path_parts(name)
            whole[parts] = name
            endings |= {parts[start:]: name for start in range(len(parts))}
        leaks = []
        for case in self._cases:
            own = path_parts(case.id.removeprefix(f"{case.site}/"))
            names = [own, *map(path_parts, case.images)]
            tails = (whole.get(parts[start:]) for parts in names for start in range(len(parts)))
            if match := endings.get(own) or next(filter(None, tails), None):
                leaks.append({"case_id": case.id, "other": match, "similarity": None})
        none = f"No test image is among the {len(training.names):,} names on the training list"
        return self._finding("names_in_training", leaks, "are named on the training list", none)

    def _shared_patients(self) -> Iterator[Finding]:
        known = [case for case in self._cases if case.patient]
        several = [count for count in Counter((case.site, case.patient) for case in known).values() if count > 1]
        sentence = "Each known patient has one case."
        if several:
            sentence = f"{len(several):,} patients have {sum(several):,} cases between them, which intervals allow for."
        yield Finding("patients_within", "clear", sentence, len(known), [])
        if self._sites > 1:
            sites = defaultdict(set)
            for case in known:
                sites[patient_key(case.patient)].add(case.site)
            leaks = [_of_patient(case) for case in known if len(sites[patient_key(case.patient)]) > 1]
            found = "have a patient id that another site uses too, which is a leak only if the sites share a register"
            finding = self._finding("patients_between_sites", leaks, found, "No patient id appears at two sites")
            yield Finding(
                finding.probe, "inconclusive" if leaks else "clear", finding.finding, finding.n, finding.leaks
            )

    def _patients_in_training(self, training: Training) -> Finding:
        """A training patient counts at every site, unless the list gives it one of the test set's own."""
        sites = {label_key(case.site) for case in self._cases}
        trained = {(site if site in sites else "", patient) for site, patient in training.patients}
        leaks = [
            _of_patient(case)
            for case in self._cases
            if case.patient and {(site, patient_key(case.patient)) for site in (label_key(case.site), "")} & trained
        ]
        unknown = {"test cases": sum(not case.patient for case in self._cases), "training rows": training.anonymous}
        lacking = " and ".join(f"{count:,} {what}" for what, count in unknown.items() if count)
        found, none = "are of a patient in the training set", "No test patient is in the training set"
        doubt = f", but {lacking} have no usable patient id" if lacking else ""
        return self._finding("patients_in_training", leaks, found, none, doubt)


def _of_patient(case: _Case) -> Row:
    return {"case_id": case.id, "other": case.patient, "similarity": None}


def _fingerprints(label: str, paths: Sequence[str]) -> Fingerprints:
    done = 0
    with showing_progress(label, len(paths), 0) as show:

        def advance(count: int) -> None:
            nonlocal done
            done += count
            show(done, 0)

        fingerprints = fingerprint_files(paths, advance)
    for path, reason in list(fingerprints.unreadable.items())[:5]:
        log.warning("%s was not screened: %s", path, reason)
    return fingerprints


def _unread(*sets: Fingerprints) -> str:
    count = sum(len(each.unreadable) for each in sets)
    return f", but {count:,} files could not be read" if count else ""
