"""The geometry of FROC curves, and of marks on a radiograph."""

import base64
import io
from collections.abc import Sequence

from PIL import Image

from cxrgate.report.charts import Axis
from cxrgate.store import Row

RATE_AXIS = Axis([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8], logarithmic=True)


def across(rate: float) -> float:
    """From 0 to 100. A rate beyond either end of the axis is drawn at that end."""
    return round(100 * RATE_AXIS.share(rate), 1)


def froc_path(rows: Sequence[Row]) -> str:
    """Steps, since a line between two points would promise a sensitivity that no threshold gives."""
    points, height = [(0.0, 100.0)], 100.0
    for row in rows:
        x = across(row["false_per_image"])
        points += [(x, height), (x, height := round(100 - 100 * row["sensitivity"], 1))]
    return " ".join(f"{x:g},{y:g}" for x, y in [*points, (100, height)])


def canvas(source: str, row: Row) -> tuple[int, int] | None:
    """The size of the image on which the marks were made, or None if the picture now has another shape."""
    width, height = Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))).size
    if not row["width"] or abs(row["width"] * height / row["height"] - width) > 2:
        return None
    return int(row["width"]), int(row["height"])
