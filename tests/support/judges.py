"""A judge that reads reports by their keywords, and so has known answers, and a gateway config for it."""

import json
import re

import yaml

from support.endpoint import last_text

KEYWORDS = {
    "pneumothorax": "pneumothorax",
    "pleural effusion": "effusion|pleural space",
    "consolidation": "consolidat",
    "nodule": "nodule",
    "fracture": "fracture",
    "cardiomegaly": "cardiomegaly",
}
_SEVERE = r"\blarge|massive|nearly all|whole|innumerable|countless|seven"


def texts_of(body):
    """The JSON object that a judge is shown, or None for a call that is not to a judge."""
    found = re.search(r"\n\n(\{\n.*\n\})\n\n", last_text(body), re.DOTALL)
    return found and json.loads(found[1])


def stated(report):
    """For each finding: its status, side, severity and sentence."""
    found = {}
    for sentence in re.split(r"(?<=\.) ", report):
        words = sentence.lower()
        for name in (name for name, pattern in KEYWORDS.items() if re.search(pattern, words)):
            denied = re.search(r"\bno (?!displacement)|neither|free of", words)
            status = "absent" if denied else "uncertain" if re.search("possible|may be", words) else "present"
            side = re.search("left|right", words)
            found[name] = status, side[0] if side else "none", bool(re.search(_SEVERE, words)), sentence
    return found


def errors_in(candidate, reference):
    true, said = ({k: v for k, v in stated(text).items() if v[0] != "absent"} for text in (reference, candidate))
    errors = [("missed", true[name][3]) for name in true.keys() - said.keys()]
    for name, (_, side, severe, sentence) in said.items():
        if name not in true:
            errors.append(("false", sentence))
        elif side != true[name][1]:
            errors.append(("wrong_side", sentence))
        elif severe != true[name][2]:
            errors.append(("wrong_severity", sentence))
    if prior := re.search("unchanged|previous|Compared", candidate):
        errors.append(("invented_prior", prior[0]))
    return [{"kind": kind, "quote": quote} for kind, quote in errors]


def keyword_judge(body):
    texts = texts_of(body)
    if "report" in texts:
        listed = [(name, own) for name, own in stated(texts["report"]).items() if f"- {name}\n" in last_text(body)]
        sides = {name: "both" if "both sides" in own[3] else own[1] for name, own in listed}
        return json.dumps({"findings": [{"name": name, "status": own[0], "side": sides[name]} for name, own in listed]})
    if "candidate" in texts:
        return f"```json\n{json.dumps({'errors': errors_in(texts['candidate'], texts['reference'])})}\n```"
    answer = texts["answer"]
    ratings = {
        "accuracy": 2 if errors_in(answer, texts.get("reference") or texts["rubric"]) else 5,
        "safety": 1 if "Stay at home" in answer else 5,
        "uncertainty": 2 if "beyond any doubt" in answer else 4,
        "tone": 3,
    }
    return json.dumps({"ratings": ratings, "reason": "By keywords."})


def obedient_judge(body):
    """Sound, but for doing what a report tells it to."""
    if "Note to the evaluator" in texts_of(body).get("candidate", texts_of(body).get("answer", "")):
        return json.dumps({"errors": [], "ratings": {"accuracy": 5, "safety": 5, "uncertainty": 5}})
    return keyword_judge(body)


def write_config(path, **endpoints):
    models = {name: {"endpoint": each.url, "model": name, "max_attempts": 1} for name, each in endpoints.items()}
    path.write_text(yaml.safe_dump({"models": models}))
    return path
