"""Puts images into a JSON body, at paths such as `image`, `input.image` or `instances[].b64`."""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any

_PATH = re.compile(r"(\[\]|[^.\[\]]+(\[\])?)(\.[^.\[\]]+(\[\])?)*")


def place_images(rest: dict[str, Any], images: Mapping[str, Sequence[str]]) -> Any:
    """`rest` with the images of each path added. A path with `[]` makes a list there, with an item for each image.

    Raises ValueError for a path that is malformed or taken.
    """
    body: Any = copy.deepcopy(rest) or None
    for path, values in images.items():
        if not _PATH.fullmatch(path) or path.count("[]") > 1:
            raise ValueError("must give each field as a path such as image, input.image or instances[].b64")
        body = _placed(body, re.findall(r"\[\]|[^.\[\]]+", path), values)
    return body


def _placed(there: Any, steps: list[str], values: Sequence[str]) -> Any:
    if not steps and there is None:
        return values[0]
    if steps[:1] == ["[]"] and (there is None or (isinstance(there, list) and len(there) == 1)):
        # The one item that is there already is the pattern for each image's.
        return [_placed(copy.deepcopy(there and there[0]), steps[1:], [value]) for value in values]
    if steps and steps[0] != "[]" and isinstance(there, dict | None):
        return {**(there or {}), steps[0]: _placed((there or {}).get(steps[0]), steps[1:], values)}
    raise ValueError("puts an image where extra or another field has a value; move one of the two")
