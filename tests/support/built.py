"""Small inputs for the builder, and ways to read what it wrote."""

import base64
import hashlib
import json

import numpy as np
from PIL import Image

from cxrgate.builder.questions import questions_of


def entries(folder):
    return json.loads((folder / "chexpercept.json").read_text())


def digests(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def requests_of(folder, key, entry):
    """For each step of a case: its name, the chat so far as a request body, and the right reply."""
    messages = []
    for step, question, pictures in questions_of(entry):
        content = [{"type": "text", "text": question["question"]}]
        for name in pictures:
            data = base64.b64encode((folder / "chexpercept" / key / name).read_bytes()).decode()
            content.append({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}})
        messages = [*messages, {"role": "user", "content": content}]
        right = "Answer: " + ",".join(map(str, np.atleast_1d(question["answer_index"])))
        yield step, {"messages": messages}, right
        messages = [*messages, {"role": "assistant", "content": right}]


def box(top, bottom, left, right, size=256):
    mask = np.zeros((size, size), bool)
    mask[top:bottom, left:right] = True
    return mask


# Each lung is 180 high and 80 wide, so zones are 60 high. The patient's right lung is on the picture's left.
LUNGS = (box(30, 210, 30, 110) + 2 * box(30, 210, 146, 226)).astype(np.uint8)


def write_inputs(folder, table):
    """`table` may name a.png, b.png and c.png, lungs.png, and the masks small.png, other.png and empty.png."""
    folder.mkdir(exist_ok=True)
    for number, name in enumerate("abc", 1):
        Image.fromarray(LUNGS * 30 + 40 * number).save(folder / f"{name}.png")
    masks = {"lungs": LUNGS, "small": box(40, 70, 40, 70), "other": box(40, 70, 160, 190), "empty": box(0, 0, 0, 0)}
    for name, mask in masks.items():
        Image.fromarray(mask.astype(np.uint8)).save(folder / f"{name}.png")
    (folder / "cases.csv").write_text(table, encoding="utf-8")
    return folder / "cases.csv"
