"""What a pixel's side can be. A spacing in another unit would shrink every distance, and pass a bad model."""

from cxrgate.phrasing import counted

SHORTEST_MM, LONGEST_MM = 0.01, 100
SMALLEST_DIAGONAL_MM = 100
"""That of a radiograph. An adult's chest is about 550 mm from corner to corner."""


def small_image_notes(count: int) -> list[str]:
    if not count:
        return []
    return [
        f"By the pixel spacing, {counted(count, 'image is', 'images are')} under {SMALLEST_DIAGONAL_MM} mm from corner "
        "to corner. If that spacing is in centimetres, or of a larger original, distances come out too short."
    ]
