"""Checks a model that scores findings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cxrgate.check.checker import PREPROCESSING_FIX, RANDOMNESS_FIX, Checker
from cxrgate.check.readings import DECLINED_FIX, check_scale, note_readings
from cxrgate_common.v1 import gateway_pb2 as pb

# A wrong input range squeezes all images together; real models differ by whole units.
_LEAST_LOGIT_SPREAD = 0.02
_REPEAT_TOLERANCE = 1e-4
# Between two pictures, a difference under this many times that of a repeat may be noise alone.
_TIMES_THE_NOISE = 3


async def check_scores(checker: Checker) -> None:
    labels = list(checker.model.labels) or ["pleural effusion"]
    chats = pb.CAPABILITY_CHAT in checker.model.capabilities
    first, *others = checker.own_images or checker.pictures[:3]
    explained = await checker.client.classify(_request(checker, first, labels, explain=True))
    note_readings(checker, explained)
    responses = [explained, *[await classify(checker, image, labels) for image in others + [first] * (not chats)]]
    check_scale(checker, responses)
    scores = [response.scores for response in responses]
    values = np.array([values_of(row) for row in scores])
    stated = chats and all(row[0].method != pb.SCORE_METHOD_TOKEN_PROBABILITY for row in scores)
    if chats:
        _check_logprobs(checker, [row[0] for row in scores], stated)
    if reasons := [response.declined for response in responses[:3] if response.HasField("declined")]:
        checker.warn("declined", f"{len(reasons)} of 3 pictures: {'; '.join(dict.fromkeys(reasons))}", DECLINED_FIX)
        if len(reasons) > 1:
            return
    if ((~np.isnan(values[:3])).sum(axis=0) < 2).all():
        detail = "it gave no usable score" if np.isnan(values).all() else "it scored only one of three pictures"
        fix = "The model can take `run chexpercept` and `run questions`, but not `run classify`."
        checker.note("scores differ", False, detail, fix if chats else _fix(checker), "warn" if chats else "fail")
        return
    spread = _logit_spread(values[:3])
    noise = 0 if chats else _logit_spread(values[[0, -1]])
    detail = f"unlike pictures differ by up to {spread:.3g} in logit"
    if _LEAST_LOGIT_SPREAD <= spread < _TIMES_THE_NOISE * noise:
        checker.warn("scores differ", f"{detail}, and one picture from itself by {noise:.3g}", RANDOMNESS_FIX)
    else:
        fix = "Check that the server passes images to the model." if chats else _fix(checker)
        checker.note("scores differ", spread >= _LEAST_LOGIT_SPREAD, detail, fix, "warn" if stated else "fail")
    if not chats:
        _check_repeat(checker, values[0], values[-1])


async def classify(checker: Checker, image: pb.Image, labels: Sequence[str]) -> pb.ClassifyResponse:
    return checker.answer(await checker.client.classify(_request(checker, image, labels)))


def _request(checker: Checker, image: pb.Image, labels: Sequence[str], *, explain: bool = False) -> pb.ClassifyRequest:
    findings = [pb.Finding(label=label) for label in labels]
    return pb.ClassifyRequest(
        model=checker.name, image=image, findings=findings, generation=checker.generation, explain=explain
    )


def values_of(scores: Sequence[pb.Score]) -> list[float]:
    return [score.value if score.HasField("value") else np.nan for score in scores]


def _fix(checker: Checker) -> str:
    if any(each.name.startswith("response.scores.") for each in checker.model.settings):
        return "Check `request` and the expressions of `response.scores` in the model's config."
    return PREPROCESSING_FIX


def _check_logprobs(checker: Checker, scores: Sequence[pb.Score], stated: bool) -> None:
    read = sum(score.method == pb.SCORE_METHOD_TOKEN_PROBABILITY and score.HasField("value") for score in scores)
    if stated and any(each.name == "score_method" and each.value != "auto" for each in checker.model.settings):
        detail, fix = "none were asked for, as score_method says", "Set score_method to auto, for finer scores."
    elif stated:
        detail = "none came back, so classification uses stated probabilities"
        fix = "Serve the model with logprobs, for finer scores."
    else:
        detail = f"a score could be read from logprobs for {read} of {len(scores)} pictures"
        fix = "Serve the model with logprobs, and check that it answers yes or no; --no-thinking may help."
    checker.note("logprobs", read == len(scores), detail, fix, "warn")


def _check_repeat(checker: Checker, first: NDArray[np.float64], second: NDArray[np.float64]) -> None:
    if np.isnan(first).all() or (np.isnan(first) != np.isnan(second)).any():
        checker.warn("repeats itself", "one picture, twice: a score was missing", "See the server's log.")
        return
    drift = float(np.nanmax(np.abs(first - second)))
    detail = f"one picture, twice: {drift:.2g} apart"
    checker.note("repeats itself", drift <= _REPEAT_TOLERANCE, detail, RANDOMNESS_FIX, "warn")


def _logit_spread(values: NDArray[np.float64]) -> float:
    """The widest range of any label's scores over the pictures, which are the rows."""
    clipped = np.clip(values, 1e-12, 1 - 1e-12)
    logits = np.log(clipped / (1 - clipped))
    return float(np.nan_to_num(np.fmax.reduce(logits) - np.fmin.reduce(logits)).max())
