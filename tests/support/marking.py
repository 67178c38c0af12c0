"""Files of lesions and marks, and a plug-in backend that marks the bright squares of a picture."""

import csv
from typing import ClassVar, Literal

import numpy as np
from PIL import Image
from scipy import ndimage

from cxrgate_gateway.plugin import Backend, ModelConfig, messages
from support.commands import cxrgate

BOX = ("image", "class", "x_min", "y_min", "x_max", "y_max")


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *([*row, *[""] * (len(header) - len(row))] for row in rows)])
    return path


def import_marks(folder, truth, marks, *more, name="r", status=0, columns=BOX):
    files = write(folder / "truth.csv", columns, truth), write(folder / f"{name}.csv", (*BOX, "score"), marks)
    return cxrgate("import", "detect", *files, "--db", folder / "r.duckdb", "--name", name, *more, status=status)


def draw_study(folder, count):
    """Two images in three have a bright square, off the midline, whose brightness differs. Gives the truth's path."""
    generator, rows = np.random.default_rng(5), []
    for number in range(count):
        pixels, name = np.full((80, 100), 40 + number % 3, np.uint8), f"{number:03}.png"
        x, y = int(generator.integers(10, 26)) + 48 * (number % 2), int(generator.integers(10, 55))
        if number % 3:
            pixels[y : y + 12, x : x + 12] = 140 + number
        Image.fromarray(pixels).save(folder / name)
        shape = ("Nodule", x, y, x + 12, y + 12) if number % 3 else ("",) * 5
        rows.append((name, *shape, f"p{number}", "north" if number < count / 2 else "south"))
    return write(folder / "truth.csv", (*BOX, "patient", "site"), rows)


class MarkerConfig(ModelConfig):
    schemes = ("marker",)

    habit: Literal["boxes", "points", "fixed", "declines", "unparsed", "fails", "unscored"] = "boxes"

    @classmethod
    def backend_class(cls):
        return Marker


class Marker(Backend[MarkerConfig]):
    """Those that decline, fail or are unparsed do so on the faintest squares."""

    capabilities = (messages.CAPABILITY_DETECT,)
    calls: ClassVar[list[str]] = []

    async def describe(self):
        habit = messages.Setting(name="habit", value=self.config.habit, source=messages.SETTING_SOURCE_CONFIG)
        return messages.Model(settings=[habit])

    async def detect(self, image, findings):
        pixels, habit = (await self.render(image)).pixels, self.config.habit
        self.calls.append(habit)
        response = messages.DetectResponse(width=pixels.shape[1], height=pixels.shape[0])
        detection = messages.Detection(outcome=messages.OUTCOME_ANSWERED)
        score = None if habit == "unscored" else pixels.max() / 255
        for rows, columns in ndimage.find_objects(ndimage.label(pixels > 130)[0]):
            box = (5, 60, 17, 72) if habit == "fixed" else (columns.start, rows.start, columns.stop, rows.stop)
            if habit == "points":
                detection.marks.add(score=score, point=messages.Point(x=box[0] + 6, y=box[1] + 6))
            else:
                detection.marks.add(score=score, box=messages.Box(**dict(zip(BOX[2:], box, strict=True))))
        if 140 < pixels.max() < 146:
            if habit == "fails":
                await self.render(b"no image")
            if habit == "declines":
                response.declined, detection = "too faint", messages.Detection(outcome=messages.OUTCOME_DECLINED)
            if habit == "unparsed":
                detection = messages.Detection(outcome=messages.OUTCOME_UNPARSED)
        response.detections.extend([detection] * len(findings))
        return response
