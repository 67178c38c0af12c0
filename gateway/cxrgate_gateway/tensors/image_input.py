"""Works out how a model wants its picture, and makes that tensor."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from cxrgate_common.imaging import encode_png
from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import ConfigError, misconfigured
from cxrgate_gateway.tensors.options import Layout
from cxrgate_gateway.tensors.preprocess import Preprocess, prepare
from cxrgate_gateway.tensors.server import Array, ModelMetadata, Tensor
from cxrgate_gateway.tensors.settings import Settings

IMAGE_NAME = re.compile("image|img|pixel", re.IGNORECASE)
# The size of a test picture along an axis that the model leaves open. Most networks need a multiple of 32.
TEST_PICTURE_SIDE = 224


@dataclass(frozen=True, slots=True)
class ImageInput:
    tensor: Tensor
    layout: Layout
    channels: int
    preprocess: Preprocess

    @classmethod
    def of(cls, metadata: ModelMetadata, settings: Settings) -> ImageInput:
        required = [tensor for tensor in metadata.inputs if not tensor.optional]
        pictures = [tensor for tensor in metadata.inputs if not tensor.is_text and len(tensor.dims) >= 2]
        named = [tensor for tensor in metadata.inputs if IMAGE_NAME.search(tensor.name)]
        tensor = settings.tensor("input", metadata.inputs, pictures, required, named)
        settings.record("input_type", tensor.datatype, pb.SETTING_SOURCE_SERVER)
        layout = _choose_layout(tensor, settings)
        if layout == "png":
            channels = settings.given("channels") or 0
            values = _choose_geometry((-1, -1), settings) | {"input_range": (0, 255)}
        else:
            sizes = dict(zip(layout, tensor.dims[-len(layout) :], strict=True))
            channels = _choose_channels(sizes.get("c", 1), settings)
            values = _choose_geometry((sizes["h"], sizes["w"]), settings) | _choose_values(tensor, channels, settings)
        try:
            image_input = cls(tensor, layout, channels, Preprocess.model_validate(values))
            image_input._check_range()
        except (ValidationError, ConfigError) as error:
            problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error).rstrip(".")
            raise misconfigured(f"The `preprocess` settings do not suit this model: {problem}.") from None
        return image_input

    def make(self, pixels: NDArray[np.uint8]) -> Array:
        """The tensor for one picture, in the shape of the model's `dims`."""
        values: Array
        if self.layout == "png":
            values = self._encode(pixels)
        else:
            values = prepare(pixels, self.preprocess, self.channels)
            values = {"chw": values, "hwc": values.transpose(1, 2, 0), "hw": values[0]}[self.layout]
            if np.issubdtype(self.tensor.dtype, np.integer):
                values = np.rint(values)
            values = np.ascontiguousarray(values, dtype=self.tensor.dtype)
        return values.reshape((1,) * (len(self.tensor.dims) - values.ndim) + values.shape)

    def _encode(self, pixels: NDArray[np.uint8]) -> Array:
        planes = prepare(pixels, self.preprocess, self.channels or (1 if pixels.ndim == 2 else 3)).astype(np.uint8)
        png = encode_png(planes[0] if len(planes) == 1 else np.ascontiguousarray(planes.transpose(1, 2, 0)))
        return np.array([png], dtype=object) if self.tensor.is_text else np.frombuffer(png, np.uint8)

    def _check_range(self) -> None:
        if self.layout == "png":
            return
        scaling = self.preprocess.model_copy(update={"size": None, "shorter_side": None})
        extremes = prepare(np.array([[0, 255]], np.uint8), scaling, self.channels)
        if np.issubdtype(self.tensor.dtype, np.integer):
            limits = np.iinfo(self.tensor.dtype)
            if extremes.min() < limits.min or extremes.max() > limits.max or np.ptp(extremes) < 16:
                raise ConfigError(
                    f"they give values from {extremes.min():g} to {extremes.max():g}, which its {self.tensor.datatype} "
                    "input would wrap or round away; set preprocess.input_range, such as [0, 255]"
                )


def synthetic_pictures() -> list[NDArray[np.uint8]]:
    """Synthetic test pictures. They are fixed, so that what they show of a model never depends on a run's images."""
    rows, columns = np.mgrid[0 : 1 : TEST_PICTURE_SIDE * 1j, 0 : 1 : TEST_PICTURE_SIDE * 1j]
    lungs = 0.8 - 0.6 * np.exp(-((((rows - 0.45) / 0.3) ** 2 + ((abs(columns - 0.5) - 0.2) / 0.13) ** 2) ** 2))
    ripples = 0.5 + 0.5 * np.sin(40 * rows) * np.cos(23 * columns)
    return [(255 * picture).astype(np.uint8) for picture in (lungs, ripples, 0 * rows, 0 * rows + 1)]


def _choose_layout(tensor: Tensor, settings: Settings) -> Layout:
    dims = tensor.dims
    guess, certain = "chw", False
    if tensor.is_text or (len(dims) == 1 and tensor.datatype == "UINT8"):
        guess = "png"
    elif len(dims) == 2:
        guess, certain = "hw", True
    elif len(dims) > 2:
        first, last = dims[-3] in (1, 3), dims[-1] in (1, 3)
        guess, certain = "hwc" if last and not first else "chw", first != last
    layout: Layout = settings.choose("layout", guess, certain=certain)
    if layout == "png":
        fits = tensor.is_text or tensor.datatype == "UINT8"
    else:
        numeric = tensor.is_float or "INT" in tensor.datatype
        fits = numeric and len(dims) >= len(layout) and all(size in (1, -1) for size in dims[: -len(layout)])
    if not fits:
        raise misconfigured(
            f"The input {tensor.name!r} ({tensor.datatype}, {list(dims)}) cannot hold one picture as {layout}; "
            f"check {settings.section}.input and {settings.section}.layout."
        )
    return layout


def _choose_channels(fixed: int, settings: Settings) -> int:
    channels: int = settings.choose("channels", fixed if fixed > 0 else 3, certain=fixed > 0)
    if channels not in (1, 3) or fixed not in (channels, -1):
        raise misconfigured(
            f"In this layout the model takes {fixed} channels, where a picture has 1 or 3 as set; "
            f"check {settings.section}.layout and {settings.section}.channels."
        )
    return channels


def _choose_geometry(fixed: tuple[int, int], settings: Settings) -> dict[str, object]:
    size = settings.given("preprocess.size")
    shorter_side = settings.given("preprocess.shorter_side")
    if size is None and min(fixed) > 0:
        size = settings.choose("preprocess.size", fixed, certain=True)
    if any(side not in (given, -1) for side, given in zip(fixed, size or (-1, -1), strict=True)):
        raise misconfigured(f"The model takes a height and width of {list(fixed)}; set preprocess.size to fit that.")
    if size is None:
        settings.choose("preprocess.size", "unchanged")
        if shorter_side is None:
            return {}
    return {
        "size": size,
        "shorter_side": shorter_side,
        "fit": settings.choose("preprocess.fit", "crop" if shorter_side else "stretch"),
        "interpolation": settings.choose("preprocess.interpolation", "bilinear"),
    }


def _choose_values(tensor: Tensor, channels: int, settings: Settings) -> dict[str, object]:
    usual_range = (0, 1) if tensor.is_float else (0, 255)
    values = {name: settings.given(f"preprocess.{name}") for name in ("input_range", "mean", "std")}
    if values["input_range"] is None:
        guesses = {"input_range": usual_range, "mean": (0,), "std": (1,)}
        values = {name: settings.choose(f"preprocess.{name}", guess) for name, guess in guesses.items()}
    if channels == 3:
        values["channel_order"] = settings.choose("preprocess.channel_order", "rgb")
    return values
