"""When two spellings name the same finding."""

import re


def label_key(label: str) -> str:
    """Equal for `Pleural_Thickening`, `pleural thickening` and `PleuralThickening`."""
    return re.sub(r"[\s_\-]+", "", label).casefold()
