"""Reads scores and the version from a final reply. Only a number within the scale becomes a score."""

import math
from collections.abc import Sequence
from typing import Any

from cxrgate_common.labels import label_key
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.rest.config import ResponseOptions
from cxrgate_gateway.backends.rest.expressions import Reader
from cxrgate_gateway.backends.rest.transport import Answer
from cxrgate_gateway.errors import BackendError, misconfigured

# Arithmetic in single precision can carry a score this share of the scale past either end.
_ROUNDING = 1e-6
_FIXES: dict[type, str] = {
    bool: "point it at the score behind the verdict",
    str: "if the score is written as text, wrap the expression in to_number()",
    list: "end the expression with `| [0]` for the first, or wrap it in max()",
    dict: "add the key that holds the score",
}


def read_call(answer: Answer, options: ResponseOptions, reader: Reader) -> pb.Call:
    call = pb.Call(warnings=answer.warnings)
    if options.version:
        version = reader.find("response.version", options.version, expected=not answer.declined)
        if isinstance(version, bool | list | dict):
            raise misconfigured(f"response.version found {reader.shown(version)}; point it at a text or a number.")
        if version is not None:
            call.model_version = "".join(filter(str.isprintable, str(version)))
        elif not answer.declined:
            call.warnings.append("response.version found nothing, so a change of model would go unseen.")
    return call


def read_scores(
    answer: Answer, findings: Sequence[pb.Finding], options: ResponseOptions, reader: Reader
) -> pb.ClassifyResponse:
    response = pb.ClassifyResponse(call=read_call(answer, options, reader), declined=answer.declined)
    method = pb.SCORE_METHOD_FIXED_LABEL
    if answer.declined:
        response.scores.extend(pb.Score(outcome=pb.OUTCOME_DECLINED, method=method) for _ in findings)
        return response
    asked = {label_key(finding.label) for finding in findings}
    labels = {label_key(label): label for label in options.scores if label_key(label) in asked}
    # All are looked up before any is judged, so that an explanation shows each.
    found = {label: reader.find(f"response.scores.{label}", options.scores[label]) for label in labels.values()}
    scale = read_scale(options.scale, reader) if any(value is not None for value in found.values()) else 1
    for finding in findings:
        score = response.scores.add(method=method)
        if (label := labels.get(label_key(finding.label))) is None:
            continue
        if found[label] is None:
            score.outcome = pb.OUTCOME_UNPARSED
            response.call.warnings.append(f"response.scores.{label} found nothing, so that class has no score.")
        else:
            score.value = probability(f"response.scores.{label}", found[label], scale, reader)
            score.outcome = pb.OUTCOME_ANSWERED
    return response


def read_scale(scale: float | str, reader: Reader) -> float:
    if not isinstance(scale, str):
        return scale
    found = reader.find("response.scale", scale)
    if type(found) not in (int, float) or not 0 < found < 1e300:
        raise misconfigured(f"response.scale found {reader.shown(found)}; point it at the highest possible score.")
    return float(found)


def probability(key: str, found: Any, scale: float, reader: Reader) -> float:
    if fix := _FIXES.get(type(found)):
        raise misconfigured(f"{key} found {reader.shown(found)}, which is not a number; {fix}.")
    if isinstance(found, float) and not math.isfinite(found):
        raise BackendError(pb.FAILURE_KIND_REJECTED, f"The model returned NaN or infinity for this image, at {key}.")
    # This stops the run: under a wrong scale, the scores that happen to be within it are wrong too.
    if not -_ROUNDING * scale <= found <= (1 + _ROUNDING) * scale:
        raise misconfigured(
            f"{key} found {reader.shown(found)}, which is not from 0 to {scale:g}; set response.scale to the highest "
            "possible score, or have the expression give null for a value that is no score."
        )
    return float(min(max(found / scale, 0), 1))
