"""Matches the names of findings, whatever their case, spaces, underscores and hyphens."""


def label_key(label: str) -> str:
    """Equal for `Pleural_Thickening`, `pleural thickening` and `PleuralThickening`."""
    return "".join(label.split()).replace("_", "").replace("-", "").casefold()
