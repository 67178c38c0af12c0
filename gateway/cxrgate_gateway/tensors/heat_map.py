"""Models that give a heat map for each class. Each local maximum is a mark."""

from collections.abc import Sequence

import numpy as np

from cxrgate_common.boxes import Floats
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.marks.view import View, mark
from cxrgate_gateway.tensors.activation import probabilities
from cxrgate_gateway.tensors.image_model import Inference
from cxrgate_gateway.tensors.marking import MarkingModel
from cxrgate_gateway.tensors.server import Array


class HeatMap(MarkingModel):
    async def discover_output(self) -> None:
        self._activation = self._choose_activation([self._maps(output) for _, output in await self._probe({})])

    def _maps(self, output: Array) -> Array:
        """With the classes first. Where both ends have their number, the output is laid out as the input is."""
        maps = output.squeeze()
        maps = maps[None] if maps.ndim == 2 else maps
        ends = [axis for axis in (0, 2) if maps.ndim == 3 and maps.shape[axis] == self._slot_count]
        if not ends:
            raise misconfigured(
                f"The output {self._output.name!r} has the shape {list(output.shape)}, which is not a heat map for "
                f"each of {self._slot_count} labels; check {self._section}.output and {self._section}.labels."
            )
        return np.moveaxis(maps, ends[-1 if self._input.layout == "hwc" else 0], 0)

    def _marks(self, inference: Inference, view: View, slots: Sequence[int]) -> list[list[pb.Mark]]:
        maps = self._maps(inference.output)
        if self._activation == "softmax":
            scores = probabilities(maps, self._activation, self._section)[list(slots)]
        else:
            # Unnamed slots may hold anything.
            scores = np.array([probabilities(maps[slot], self._activation, self._section) for slot in slots])
        marks = []
        for heat in scores:
            cells, heights = peaks(heat, self._min_score, self._max_marks)
            points = view.restore(np.tile((cells + 0.5) / heat.shape[::-1], 2), 1)
            marks.append([mark(*each, is_point=True) for each in zip(points.tolist(), heights.tolist(), strict=True)])
        return marks


def peaks(heat: Array, above: float, most: int) -> tuple[Array, Floats]:
    """The column and row of each local maximum, and its height, the highest first. A flat top is one maximum."""
    from scipy import ndimage

    is_top = heat == ndimage.maximum_filter(heat, 3)
    tops, _ = ndimage.label(is_top & (heat > above), np.ones((3, 3)))
    # A terrace on a slope is flat too, but some of its cells touch higher ground.
    on_terrace = heat == ndimage.maximum_filter(np.where(is_top, -1, heat), 3)
    rows, columns = np.nonzero((tops > 0) & ~np.isin(tops, tops[on_terrace]))
    _, top, sizes = np.unique(tops[rows, columns], return_inverse=True, return_counts=True)
    # The cell nearest to a flat top's centre, since the centre of a crescent lies outside it.
    offsets = np.sum([(each - (np.bincount(top, each) / sizes)[top]) ** 2 for each in (rows, columns)], axis=0)
    chosen = np.lexsort((offsets, top))[sizes.cumsum() - sizes]
    chosen = chosen[np.argsort(-heat[rows[chosen], columns[chosen]], kind="stable")[:most]]
    return np.column_stack([columns[chosen], rows[chosen]]), heat[rows[chosen], columns[chosen]]
