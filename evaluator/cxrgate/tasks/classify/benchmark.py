"""Asks a model for a score for each class in each image."""

import difflib
import logging
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from cxrgate.errors import InputError
from cxrgate.options import TableSource
from cxrgate.phrasing import some
from cxrgate.store import Row, Rows
from cxrgate.task.benchmark import Benchmark, CaseFailedError
from cxrgate.task.case_columns import changing
from cxrgate.task.class_records import class_notes, class_rows, class_settings, reference_reads, unasked_notes
from cxrgate.task.classes import ClassSpec, classes_for, classes_of, with_offered_labels, with_settings
from cxrgate.task.questioning import generation_message, generation_settings
from cxrgate.task.session import Session, call_columns, classify_columns, outcome_name
from cxrgate.tasks.classify.cases import ClassifyCase
from cxrgate.tasks.classify.dataset import read_dataset
from cxrgate.tasks.classify.listing import Listing
from cxrgate.tasks.classify.options import ClassifyRunOptions
from cxrgate.tasks.classify.studies import StudyViews, lateral_images
from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb

log = logging.getLogger(__name__)

_UNKNOWN_LABEL = b"\xff"
_REFUSALS = (pb.OUTCOME_REFUSED, pb.OUTCOME_FILTERED)


class Classification(Benchmark[ClassifyCase]):
    needs = "classify"

    def __init__(self, options: ClassifyRunOptions) -> None:
        labels, asked = options.labels, options.classes
        self._options, self._generation = options, options.generation
        self._generation_message = generation_message(self._generation)
        wanted = [spec.name for spec in asked] if asked else None
        dataset = read_dataset(options, wanted, need_files=True)
        cohort = dataset.images
        self._missing, self._data_settings = dataset.files.missing, dataset.settings
        self._classes = classes_for(asked, cohort.classes, dataset.synonyms)
        self._synonyms = dataset.synonyms
        if self._classes:
            self._classes = with_settings(self._classes, options)
        self._left_out: dict[ClassSpec, str] = {}
        self._findings: list[pb.Finding] = []
        self._chats = self._whole_studies = False
        names = [spec.name for spec in self._classes]
        listing = Listing(dataset, options)
        if dataset.imageless:
            listing.hold(np.arange(len(cohort)) < len(cohort) - dataset.imageless, names)
        self.cases, self.left_out = listing.cases(names, with_images=True)
        self._views = (
            StudyViews(cohort.ids, dataset.files.locations, listing.views.tolist()) if dataset.by_study else None
        )
        self._laterals = lateral_images(dataset.files.locations, listing.views)
        self._label_notes = _unlabelled_notes(labels, self._classes, cohort.classes)
        self._label_notes += unasked_notes(self._classes, cohort.classes) + listing.notes

    def adapt_to(self, model: pb.Model) -> None:
        if not self._classes:
            self._take_classes_of(model)
        elif model.labels:
            self._keep_classes_of(model)
        self._findings = [pb.Finding(label=spec.model_label, prompt_name=spec.prompt_name) for spec in self._classes]
        self._chats = pb.CAPABILITY_CHAT in model.capabilities
        chat = generation_settings(self._generation) if self._chats else {}
        self.settings = self._data_settings | class_settings(self._classes, self._left_out) | chat
        self._whole_studies = model.takes_studies and not self._chats
        if self._views and self._whole_studies:
            self.settings |= self._views.settings
        self.notes = [*class_notes(self._left_out), *self._label_notes]

    def _take_classes_of(self, model: pb.Model) -> None:
        if not model.labels:
            raise InputError(
                f"{self._options.labels} has no labels, and {model.name} scores any finding. "
                "Say which to score with --classes."
            )
        # Some classifiers leave their untrained outputs unnamed.
        names = {label_key(label): label for label in model.labels if label.strip()}
        self._classes = with_settings(classes_of(list(names.values())), self._options)
        unknown = _UNKNOWN_LABEL * len(self._classes)
        self._change_labels(lambda _: unknown)

    def _keep_classes_of(self, model: pb.Model) -> None:
        self._classes = with_offered_labels(self._classes, self._synonyms, model.labels)
        offered = {label_key(label) for label in model.labels}
        kept = [place for place, spec in enumerate(self._classes) if label_key(spec.model_label) in offered]
        if not kept:
            raise InputError(
                f"{model.name} has no class in common with this run: it scores {some(model.labels)}, and the run has "
                f"{some([spec.name for spec in self._classes])}. Map them with model_label in a file for --classes."
            )
        if lacking := [spec for place, spec in enumerate(self._classes) if place not in kept]:
            self._left_out |= dict.fromkeys(lacking, "the model has no such label")
            log.warning("%s has no label for %s; not evaluated.", model.name, some([spec.name for spec in lacking], 40))
            self._classes = [self._classes[place] for place in kept]
            self._change_labels(lambda labels: bytes(map(labels.__getitem__, kept)))

    def _change_labels(self, change: Callable[[bytes], bytes]) -> None:
        self.cases = changing(self.cases, "labels", change)
        self.left_out = {kind: changing(cases, "labels", change) for kind, cases in self.left_out.items()}

    def case_rows(self, case: ClassifyCase) -> Rows:
        return reference_reads(case.panel, (spec.name for spec in self._classes))

    def run_rows(self) -> Rows:
        return {"stored_classes": class_rows(self._classes, self._left_out)}

    async def play(self, case: ClassifyCase, session: Session) -> Rows:
        for path in case.images:
            if path in self._missing:
                raise CaseFailedError(f"{path}: {self._missing[path]}")
        step = f"classify: {self._classes[0].name}" if self._chats else "classify"
        if self._views and self._whole_studies:
            responses = [await session.classify_study(await self._views.of(case.images), self._findings, step)]
        else:
            responses = [await self._classify_image(path, session, step) for path in case.images]
        best = list(responses[0].scores)
        for response in responses[1:]:
            best = [_highest(scores) for scores in zip(best, response.scores, strict=True)]
        known = [_method_name(score.method) for score in best]
        prediction: Row = {
            "scores": [score.value if score.HasField("value") and not session.declined else None for score in best]
        }
        prediction |= {"method": known[0]} if len(set(known)) == 1 else {"methods": known}
        calls = [row for number, response in enumerate(responses, 1) for row in self._calls(response, number)]
        return {"stored_predictions": [prediction], "stored_responses": calls, **_decline_rows(session, responses)}

    async def _classify_image(self, path: str, session: Session, step: str) -> pb.ClassifyResponse:
        # Without its view, a lateral image would go in a product's field for frontal ones, or be tagged as PA.
        view = pb.VIEW_LATERAL if path in self._laterals else pb.VIEW_UNSPECIFIED
        return await session.classify(path, self._findings, self._generation_message, step, view=view)

    def _calls(self, response: pb.ClassifyResponse, image: int) -> list[Row]:
        """A chat model is called once for each class, and any other once for the image."""
        step = "classify" if image == 1 else f"classify {image}"
        if self._chats:
            return [
                {"step": f"{step}: {spec.name}", "finish": outcome_name(score.outcome), "reply": score.reply}
                | call_columns(score.call)
                for spec, score in zip(self._classes, response.scores, strict=True)
            ]
        return [{"step": step, **classify_columns(response)}]


def _decline_rows(session: Session, responses: Sequence[pb.ClassifyResponse]) -> Rows:
    """What a study's other images scored is kept, for a policy that counts the declined one as negative."""
    refusals = [score.outcome for response in responses for score in response.scores if score.outcome in _REFUSALS]
    if len(responses) == 1 or not (session.declined or refusals):
        return {}
    answered = [response.scores for response in responses if not response.HasField("declined")]
    others = [
        max((score.value for score in scores if score.HasField("value")), default=None)
        for scores in zip(*answered, strict=True)
    ]
    reason = session.declined or outcome_name(refusals[0])
    return {"stored_declines": [{"reason": reason, "other_scores": others or None}]}


@cache
def _method_name(method: pb.ScoreMethod.ValueType) -> str | None:
    return pb.ScoreMethod.Name(method).removeprefix("SCORE_METHOD_").lower() if method else None


def _highest(scores: Sequence[pb.Score]) -> pb.Score:
    """A missing score wins, since it may have been the highest."""
    return max(scores, key=lambda score: (not score.HasField("value"), score.value))


def _unlabelled_notes(path: TableSource, classes: Sequence[ClassSpec], labelled: Sequence[str]) -> list[str]:
    if not labelled:
        return ["The images have no labels, so there are scores but no figures; `cxrgate export` writes them."]
    unlabelled = [spec.name for spec in classes if spec.name not in labelled]
    if not unlabelled:
        return []
    close = [match for name in unlabelled for match in difflib.get_close_matches(name, labelled, 1, 0.8)]
    advice = f" It does have {some(close)}." if close else ""
    log.warning("%s has no labels for %s; they are scored, but get no figures.%s", path, some(unlabelled, 40), advice)
    return [f"Scored, but with no labels: {some(unlabelled, 40)}."]
