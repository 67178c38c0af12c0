"""A model that knows the true masks, and answers a built benchmark from the pictures and text that it is sent.

It shares no code with the builder, and applies the published rules for the attributes as they are written.
"""

import base64
import csv
import io
import re
from functools import lru_cache

import numpy as np
from PIL import Image
from scipy import ndimage

RGB = {
    "red": (255, 0, 0),
    "orange": (255, 140, 0),
    "yellow": (255, 255, 0),
    "green": (0, 160, 0),
    "blue": (0, 0, 255),
    "purple": (128, 0, 160),
    "pink": (255, 150, 200),
    "brown": (130, 70, 20),
}


def _open(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def _thumbnail(picture):
    return np.asarray(picture.convert("L").resize((32, 32), Image.Resampling.BOX), float)


def cyan_of(picture):
    pixels = np.asarray(picture.convert("RGB"))
    return pixels[..., 1] > pixels[..., 0]


class KnowingModel:
    """Call it with a chat request, as the `reply` of a ScriptedEndpoint."""

    def __init__(self, table):
        self._folder = table.parent
        with table.open(newline="") as file:
            self._rows = list(csv.DictReader(file))
        names = {row["image"] for row in self._rows}
        self._thumbnails = {name: _thumbnail(Image.open(self._folder / name)) for name in names}
        self._truth = lru_cache(32)(self._look_up)
        self._attributes = lru_cache(32)(lambda *seen: _attributes(*self._truth(*seen)))

    def __call__(self, body):
        turns = [message["content"] for message in body["messages"] if message["role"] == "user"]
        turns = [[{"text": turn}] if isinstance(turn, str) else turn for turn in turns]
        texts = ["".join(part.get("text", "") for part in turn) for turn in turns]
        urls = [part["image_url"]["url"] for turn in turns for part in turn if "image_url" in part]
        options = {text: number for number, text in re.findall(r"^\((\d)\) (.+)$", texts[-1], re.MULTILINE)}
        wanted = self._answer(texts[-1], urls, (urls[0], re.search(r"show (.+)\?", texts[0])[1]))
        numbers = [number for text, number in options.items() if text in wanted]
        return "Answer: " + ",".join(numbers or [number for text, number in options.items() if "None" in text])

    def _look_up(self, url, lesion):
        picture = _open(url)
        seen = _thumbnail(picture)
        image = min(self._thumbnails, key=lambda name: np.abs(self._thumbnails[name] - seen).sum())

        def load(name):
            return np.asarray(Image.open(self._folder / name).resize(picture.size, Image.Resampling.NEAREST))

        for row in self._rows:
            if (row["image"], row["lesion"].lower()) == (image, lesion):
                lungs = load(row["lungs"])
                heart = load(row["heart"]) > 0 if row.get("heart") else np.zeros(lungs.shape, bool)
                return load(row["mask"]) > 0, lungs, heart
        return None

    def _answer(self, question, urls, seen):
        truth = self._truth(*seen)
        if "radiograph show" in question:
            return ["Yes" if truth else "No"]
        lesion = truth[0]
        if "major correction" in question:
            return ["Yes" if ndimage.minimum_filter(cyan_of(_open(urls[-1])) ^ lesion, 3).any() else "No"]
        if "Which points" in question:
            mask, marked = cyan_of(_open(urls[-2])), np.asarray(_open(urls[-1]).convert("RGBA")).view("<u4")[..., 0]
            wrong = lesion & ~mask if "should expand" in question else mask & ~lesion
            discs = {name: marked == int.from_bytes([*rgb, 255], "little") for name, rgb in RGB.items()}
            return [f"{name} point" for name, disc in discs.items() if disc.any() and wrong[disc].mean() > 0.5]
        if "four revisions" in question:
            errors = [(cyan_of(_open(url)) ^ lesion).sum() for url in urls[-4:]]
            return [("1st mask", "2nd mask", "3rd mask", "4th mask")[np.argmin(errors)]]
        regions, area, share = self._attributes(*seen)
        if "How many of the six zones" in question:
            zones = {name.replace("costophrenic angle", "lower zone").split(" (")[0] for name in regions}
            return [("One zone", "Two zones", "Three zones", "Four or more zones")[min(len(zones), 4) - 1]]
        if "Which of these regions" in question:
            return regions
        if side := re.search(r"How much of the (\w+) lung", question):
            thirds = ("Less than one third", "Between one third and two thirds", "More than two thirds")
            return [thirds[min(int(3 * share[side[1]]), 2)]]
        if min(share.values()) < 0.01:
            return ["In one lung only"]
        if max(area.values()) < 1.5 * min(area.values()):
            return ["Similar in both lungs"]
        return [f"In both lungs, larger in the {max(area, key=area.get)}"]


def _attributes(lesion, lungs, heart):
    parts, count = ndimage.label(lesion, np.ones((3, 3)))
    cover = [{} for _ in range(count)]
    area, share = {}, {}
    for side, value in (("right", 1), ("left", 2)):
        y, x = np.nonzero(lungs == value)
        x = x if side == "right" else -x  # now it grows from the chest wall towards the spine
        width, height = np.ptp(x) + 1, np.ptp(y) + 1
        wall = np.full(lungs.shape[0], x.max())
        np.minimum.at(wall, y, x)
        band, lateral, down = x - wall[y] < width / 4, x - x.min() + 0.5 < width / 2, (y - y.min() + 0.5) / height
        regions = {"costophrenic angle": band & (down >= 0.75)}
        for third, zone in enumerate(("upper", "middle", "lower")):
            for name, within in (("medial", ~lateral), ("lateral", lateral), ("peripheral", band)):
                regions[f"{zone} zone ({name} part)"] = within & ((down * 3).astype(int) == third)
        part_at, lung = parts[y, abs(x)], ~heart[y, abs(x)]
        area[side] = (part_at[lung] > 0).sum()
        share[side] = area[side] / lung.sum()
        for number in range(1, count + 1):
            if (part_at[lung] == number).mean() >= 0.01:
                for name, region in regions.items():
                    if (region & lung).any():
                        cover[number - 1][f"{side.title()} {name}"] = (part_at[region & lung] == number).mean()
    involved = set()
    for shares in filter(None, cover):
        involved |= {name for name in shares if shares[name] >= 0.2} or {max(shares, key=shares.get)}
    return involved, area, share
