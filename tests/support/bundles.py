"""A small benchmark in the CheXpercept layout, and models that answer it."""

import json
import re
import zlib

from support.endpoint import last_text
from support.pictures import picture, png_bytes

PATHS = ("revision_required", "revision_free", "lesion_free")
POINTS = [{"point": [1, 1], "color": "red"}, {"point": [2, 2], "color": "blue"}, {"point": None, "color": "None"}]


class Bundle:
    """Case keys are LESION_PATH_N. Each question ends with its [case/step], which is how `truth` is keyed."""

    def __init__(self, folder, lesions=("effusion",), paths=PATHS, copies=1):
        self.folder = folder
        self.truth = {}
        self._images = 0
        self.cases = {
            (key := f"{lesion}_{path}_{copy}"): self._case(key, lesion, path, copy)
            for lesion in lesions
            for path in paths
            for copy in range(copies)
        }
        self.save()

    def save(self):
        (self.folder / "chexpercept.json").write_text(json.dumps(self.cases, indent=1))

    def model(self, replies=None, otherwise=None):
        """Right, but for `replies` by "case/step" or by step."""

        def reply(body):
            key = asked(body)
            chosen = (replies or {}).get(key, (replies or {}).get(key.split("/")[1], otherwise))
            return "So.\nAnswer: " + ", ".join(map(str, self.truth[key])) if chosen is None else chosen

        return reply

    def erratic_model(self):
        """Wrong about a third of the time, always on the same questions."""
        return self.model({key: "Answer: 2" for key in self.truth if zlib.crc32(key.encode()) % 2})

    def _image(self, key, relative):
        self._images += 1
        path = self.folder / "chexpercept" / key / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png_bytes(picture(self._images, 8, 8)))

    def _question(self, key, step, options, truth, listed=None):
        self.truth[f"{key}/{step}"] = truth if isinstance(truth, list) else [truth]
        listing = "\n".join(f"({number}) {text}" for number, text in enumerate(listed or options, 1))
        return {"question": f"Which? [{key}/{step}]\n{listing}", "answer_options": options, "answer_index": truth}

    def _case(self, key, lesion, path, copy):
        present = path != "lesion_free"
        self._image(key, "detection_qa/xray.png")
        detection = self._question(key, "detection", ["Yes", "No"], 1 if present else 2)
        case = {"detection_qa": detection | {"answer": "Yes" if present else "No"}}
        if present:
            case["contour_qa"] = self._contour(key, path == "revision_required", copy)
            case["attribute_extraction_qa"] = None if lesion == "cardiomegaly" else self._attributes(key, copy)
        return case

    def _contour(self, key, flawed, copy):
        self._image(key, "contour_qa/eval/mask.png")
        evaluation = self._question(key, "contour_evaluation", ["Yes", "No"], 1 if flawed else 2)
        contour = {"no_deformation": not flawed, "contour_eval_qa": evaluation | {"relative_path": "eval/mask.png"}}
        if not flawed:
            return contour
        masks = [{"relative_path": f"option_{number}_mask_answer.png"} for number in range(1, 5)]
        for name in ("xray_with_mask_and_points.png", *(mask["relative_path"] for mask in masks)):
            self._image(key, f"contour_qa/contour_revision_qa/{name}")
        points, ordinals = ["red point", "blue point", "None"], ["1st mask", "2nd mask", "3rd mask", "4th mask"]
        return contour | {
            "initial_context": "Points are drawn.",
            "contour_revision_qa_expansion": self._question(key, "expansion", POINTS, [2, 1], points),
            "contour_revision_qa_contraction": self._question(key, "contraction", POINTS, [3], points),
            "contour_revision_qa_revision_result": self._question(
                key, "revision_result", masks, 1 + copy % 4, ordinals
            ),
        }

    def _attributes(self, key, copy):
        three = ["low", "middle", "high"]
        return {
            "distribution": self._question(key, "distribution", three, 1 + copy % 3),
            "location": self._question(key, "location", three, [1, 3]),
            "severity/measurement": self._question(key, "severity", three, 2),
            "comparison": self._question(key, "comparison", three, 3),
        }


def asked(body):
    return re.search(r"\[(\w+/\w+)\]", last_text(body))[1]


def texts(body, role):
    return [last_text({"messages": [message]}) for message in body["messages"] if message["role"] == role]


def run_arguments(bundle, endpoint, db, *more):
    return ("run", "chexpercept", bundle.folder, "--endpoint", endpoint.url, "--model", "m", "--db", db, *more)
