"""A tensor backend's section of the config. What is left out is read from the server, or assumed and reported."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["classifier", "zero_shot", "segmenter"]
Activation = Literal["none", "sigmoid", "softmax"]
# `png` is for a model that takes an encoded file and does its own preprocessing.
Layout = Literal["chw", "hwc", "hw", "png"]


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
