"""Reads a folder in the CheXpercept layout, and lists all that is wrong with it at once."""

import json
import os
import sys
from collections.abc import Collection, Iterator
from typing import Any

from cxrgate.builder.paths import LESION_FREE, REVISION_FREE, REVISION_REQUIRED
from cxrgate.errors import InputError
from cxrgate.phrasing import counted
from cxrgate.sources.locations import is_url, join
from cxrgate.sources.paths import InputPath
from cxrgate.sources.reading import image_exists, is_folder, list_folder
from cxrgate.task.questioning import Question, questions_sha256
from cxrgate.tasks.chexpercept.json_file import read_entries
from cxrgate.tasks.chexpercept.protocol import (
    ATTRIBUTE_STEPS,
    MULTIPLE_CHOICE_STEPS,
    PerceptionCase,
)

_PROBLEMS_SHOWN = 50
_REVISION_IMAGES = "contour_qa/contour_revision_qa"
_ORDINALS = {1: "1st", 2: "2nd", 3: "3rd"}


def refuse_problems(source: InputPath, problems: list[str]) -> None:
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN:,} more"] if len(problems) > _PROBLEMS_SHOWN else []
        heading = f"{source} has {counted(len(problems), 'problem')} to fix first:"
        raise InputError("\n  ".join([heading, *problems[:_PROBLEMS_SHOWN], *more]))


def read_cases(folder: InputPath, *, need_images: bool = True, excluded: Collection[str] = ()) -> list[PerceptionCase]:
    """The folder's cases. A broken one is refused unless it is excluded."""
    index = folder / "chexpercept.json"
    if not index.is_file():
        missing = f"{folder} has no chexpercept.json" if folder.is_dir() else f"There is no folder {folder}"
        raise InputError(f"{missing}; give the folder that holds chexpercept.json and chexpercept/.")
    images = str(folder.resolve() / "chexpercept")
    if need_images and is_url(images) and is_folder(images):
        list_folder(images)  # which spares a request for each image
    cases, problems = [], []
    for key, entry in read_entries(index).items():
        reader = _CaseReader(images, key, entry if isinstance(entry, dict) else {}, need_images)
        cases.append(reader.case())
        problems += [f"{key}: {problem}" for problem in reader.problems if key not in excluded]
    refuse_problems(index, problems)
    return cases


class _CaseReader:
    def __init__(self, images: str, key: str, entry: dict[str, Any], need_images: bool) -> None:
        self.problems: list[str] = []
        self._root = images
        self._key = key
        self._entry = entry
        self._need_images = need_images
        self._left_out: list[str] = []

    def case(self) -> PerceptionCase:
        lesion = str(self._entry.get("lesion") or self._key.partition("_")[0])
        path = self._path()
        questions = tuple(question for question in self._questions(path, lesion) if question)
        others = self._at("attributes") if isinstance(self._at("attributes"), dict) else {}
        attributes = {
            name: str(value) for name, value in others.items() if name != "left_out" and value not in (None, "")
        }
        attributes |= {"lesion": lesion, "path": path}
        if self._left_out:
            attributes["left_out"] = ", ".join(self._left_out)
        return PerceptionCase(
            id=self._key,
            patient=self._text("patient") or self._text("subject_id"),
            site=self._text("site"),
            attributes=attributes,
            images=tuple(image for question in questions for image in question.images),
            truth_sha256=questions_sha256(questions),
            calls=len(questions),
            stratum=f"{path}/{lesion}",
            questions=questions,
        )

    def _text(self, key: str) -> str | None:
        return None if self._entry.get(key) in (None, "") else str(self._entry[key])

    def _at(self, *keys: str) -> Any:
        value: Any = self._entry
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def _path(self) -> str:
        if self._at("detection_qa") and not isinstance(self._at("detection_qa", "answer"), str):
            self.problems.append("detection_qa.answer is missing, and it decides the path")
        if self._at("detection_qa", "answer") != "Yes":
            return LESION_FREE
        unchanged = self._at("contour_qa", "no_deformation")
        if not isinstance(unchanged, bool) and not (self._at("left_out") and self._at("contour_qa") is None):
            self.problems.append("contour_qa.no_deformation must be true or false, since it decides the path")
        return REVISION_REQUIRED if unchanged is False else REVISION_FREE

    def _questions(self, path: str, lesion: str) -> Iterator[Question | None]:
        detection = self._question("detection", "detection_qa")
        if detection and (detection.options[detection.truth[0] - 1] == "Yes") == (path == LESION_FREE):
            self.problems.append("detection_qa.answer and its answer_index disagree")
        yield detection
        if path == LESION_FREE:
            return
        yield self._question("contour_evaluation", "contour_qa", "contour_eval_qa")
        if path == REVISION_REQUIRED:
            for step in ("expansion", "contraction", "revision_result"):
                yield self._question(step, "contour_qa", f"contour_revision_qa_{step}")
        if lesion.lower() != "cardiomegaly":
            for step in ATTRIBUTE_STEPS:
                yield self._question(step, "attribute_extraction_qa", step.replace("severity", "severity/measurement"))

    def _question(self, step: str, *keys: str) -> Question | None:
        entry = self._at(*keys)
        if entry is None and step != "detection" and self._at("left_out"):
            self._left_out.append(step)
            return None
        if not isinstance(entry, dict):
            self.problems.append(f"{'.'.join(keys)} is missing")
            return None
        text, options, index = entry.get("question"), entry.get("answer_options"), entry.get("answer_index")
        if not isinstance(text, str) or not text.strip() or not isinstance(options, list) or not options:
            self.problems.append(f"{step} needs a `question` and a list of `answer_options`")
            return None
        if step == "expansion":
            context = self._at("contour_qa", "initial_context")
            if not isinstance(context, str):
                self.problems.append("contour_qa.initial_context is missing")
            text = f"{context}\n\n{text}"
        images = tuple(self._image(step, relative) for relative in _image_names(step, entry, options))
        multiple = step in MULTIPLE_CHOICE_STEPS
        truth: list[Any] = index if isinstance(index, list) else [index]
        if not truth or not all(type(number) is int and 1 <= number <= len(options) for number in truth):
            self.problems.append(
                f"{step} has answer_index {json.dumps(index)}, outside its options 1 to {len(options)}"
            )
            return None
        if len(set(truth)) > 1 and not multiple:
            self.problems.append(f"{step} takes one answer, but has answer_index {json.dumps(index)}")
        # Most cases ask in the same words, which are then kept once.
        shown = tuple(sys.intern(_option_text(step, number, option)) for number, option in enumerate(options, 1))
        text = sys.intern(text)
        return Question(
            step=step, text=text, images=images, options=shown, truth=tuple(sorted(set(truth))), multiple=multiple
        )

    def _image(self, step: str, relative: str | None) -> str:
        if relative is None:
            self.problems.append(f"{step} lacks the relative_path of an image")
            return ""
        name = os.path.normpath(f"./{self._key}/{relative}")
        path = join(self._root, name)
        if name.partition("/")[0] in (".", ".."):
            self.problems.append(f"{step} names an image outside the benchmark's folder: {relative}")
        elif self._need_images and not image_exists(path):
            self.problems.append(f"{step} needs the missing image {path}")
        return path


def _image_names(step: str, entry: dict[str, Any], options: list[Any]) -> list[str | None]:
    def under(folder: str, holder: Any) -> str | None:
        relative = holder.get("relative_path") if isinstance(holder, dict) else None
        return f"{folder}/{relative}" if isinstance(relative, str) else None

    match step:
        case "detection":
            return ["detection_qa/xray.png"]
        case "contour_evaluation":
            return [under("contour_qa", entry)]
        case "expansion":
            return [f"{_REVISION_IMAGES}/xray_with_mask_and_points.png"]
        case "revision_result":
            return [under(_REVISION_IMAGES, option) for option in options]
    return []


def _option_text(step: str, number: int, option: Any) -> str:
    if step == "revision_result":
        return f"{_ORDINALS.get(number, f'{number}th')} mask"
    if isinstance(option, dict) and "color" in option:
        return "None" if option["color"] in (None, "None") else f"{option['color']} point"
    return str(option)
