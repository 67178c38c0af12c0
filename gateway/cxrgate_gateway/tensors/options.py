"""A tensor backend's section of the config. What is left out is read from the server, or assumed and reported."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from cxrgate_common.boxes import BoxFormat
from cxrgate_gateway.marks.options import BoxScale

Kind = Literal["classifier", "zero_shot", "segmenter", "detector", "heat_map"]
Activation = Literal["none", "sigmoid", "softmax"]
# `png` is for a model that takes an encoded file and does its own preprocessing.
Layout = Literal["chw", "hwc", "hw", "png"]
BoxColumns = Literal["score", "score_and_class", "class_scores", "objectness_and_class_scores"]


class TensorOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    kind: Kind | None = None
    version: str | None = None

    input: str | None = None
    output: str | None = None
    layout: Layout | None = None
    channels: Literal[1, 3] | None = None
    batch_size: int | None = Field(default=None, ge=1)
    # One for each slot of the output. An empty one marks a slot to ignore.
    labels: tuple[str, ...] | None = None
    # What the gateway applies to the output: `none` when the model already gives probabilities.
    activation: Activation | None = None

    findings_input: str | None = None
    mask_threshold: float | None = Field(default=None, gt=0, lt=1)
    # Whether the first of a mask's several channels is the background.
    background_channel: bool | None = None

    # For a detector, whose `output` holds its boxes.
    box_format: BoxFormat | None = None
    box_scale: BoxScale | None = None
    scores_output: str | None = None
    classes_output: str | None = None
    count_output: str | None = None
    # What follows a box's four numbers, in a model with one output.
    box_columns: BoxColumns | None = None
    # A box is dropped if it overlaps a better one of its class by more than this. 1 keeps all.
    nms_iou: float | None = Field(default=None, gt=0, le=1)

    # For a detector or a heat map. A mark is kept if its score is above the first, up to the second for a class.
    min_score: float | None = Field(default=None, ge=0, lt=1)
    max_marks: int | None = Field(default=None, ge=1, le=10_000)
