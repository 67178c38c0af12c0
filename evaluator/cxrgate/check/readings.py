"""Shows what each expression in a model's config found in the server's reply, so that a wrong one can be corrected."""

from cxrgate.check.checker import Checker, CheckResult
from cxrgate_common.v1 import gateway_pb2 as pb

DECLINED_FIX = "Give --images DIR, with three radiographs that the model accepts and that may be sent to it."


def note_readings(checker: Checker, response: pb.ClassifyResponse | pb.DetectResponse) -> None:
    """Raises `NoAnswerError` for a failure, once the reply that caused it has been shown."""
    failed = response.HasField("failure")
    if not failed:
        checker.answer(response)
    readings = response.explanation.readings
    lacking = [reading for reading in readings if reading.expected and not reading.HasField("found")]
    for reading in readings:
        detail = f"{reading.key}: {reading.expression} found {reading.found or 'nothing'}"
        if reading in lacking:
            checker.note("expression", False, detail, "Correct it from the reply, which is shown below.")
        else:
            # After a failure, what was found has not been judged.
            checker.results.append(CheckResult("expression", "warn" if failed else "pass", detail))
    shape = response.explanation.reply_shape
    if shape and (lacking or failed or response.HasField("declined")):
        fix = "Take one item of a list with a filter, as in findings[?name=='ptx'].score | [0]."
        checker.results += [CheckResult("reply", "warn", path) for path in shape[:-1]]
        checker.warn("reply", shape[-1], fix if lacking else "Compare it with the model's config.")
    checker.answer(response)


def check_scale(checker: Checker, responses: list[pb.ClassifyResponse]) -> None:
    """Scores under too large a scale stay in order, so nothing but their size gives it away."""
    scale = next((each.value for each in checker.model.settings if each.name == "response.scale"), "")
    highest = max((score.value for response in responses for score in response.scores), default=0)
    if scale.replace(".", "", 1).isdigit() and float(scale) > 1 and 0 < highest * float(scale) <= 1:
        detail = f"no score was above 1, though response.scale is {scale}"
        checker.warn("scale", detail, "If the scores run from 0 to 1, remove response.scale.")
