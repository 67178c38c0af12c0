"""From a rendered picture to a model's input tensor, and from its mask back to the picture."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from cxrgate_common.imaging.limits import check_pixels
from cxrgate_gateway.errors import ConfigError
from cxrgate_gateway.marks.view import View

if TYPE_CHECKING:
    from PIL import Image

Side = Annotated[int, Field(ge=1, le=8000)]
Positive = Annotated[float, Field(gt=0)]


class Preprocess(BaseModel):
    """The preprocessing that a model was trained with. An unset field takes the default in its comment."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    size: tuple[Side, Side] | None = None  # (height, width); the picture's own
    fit: Literal["stretch", "crop", "pad"] | None = None  # stretch, or crop if shorter_side is set
    shorter_side: Side | None = None  # the resize before a crop; just enough to cover size
    interpolation: Literal["nearest", "box", "bilinear", "bicubic", "lanczos"] | None = None  # bilinear
    input_range: tuple[float, float] | None = None  # what black and white become; (0, 1)
    mean: tuple[float, ...] | None = None  # subtracted after the range, in the tensor's channel order; 0
    std: tuple[Positive, ...] | None = None  # 1
    channel_order: Literal["rgb", "bgr"] | None = None  # rgb

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, value: object) -> object:
        return (value, value) if isinstance(value, int) else value

    @field_validator("mean", "std", mode="before")
    @classmethod
    def _one_or_three(cls, value: object) -> object:
        if isinstance(value, list | tuple) and len(value) not in (1, 3):
            raise ValueError("give one number, or one for each of three channels")
        return (value,) if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.input_range and self.input_range[0] == self.input_range[1]:
            raise ValueError("input_range needs two different numbers, such as [0, 1]")
        if self.shorter_side and self.fit not in (None, "crop"):
            raise ValueError("shorter_side is the resize before a centre crop, so it needs fit: crop")
        if self.shorter_side and self.size and self.shorter_side < min(self.size):
            raise ValueError("shorter_side must be at least the size that is cropped from it")
        return self


def prepare(pixels: NDArray[np.uint8], preprocess: Preprocess, channels: int) -> NDArray[np.float32]:
    """A float32 CHW tensor, equal to what Pillow and torchvision make of the same picture."""
    from PIL import Image

    tables = _value_tables(preprocess, channels)
    image = Image.fromarray(pixels)
    if channels == 1 and pixels.ndim == 3:
        image = image.convert("L")
    place = view_of(pixels.shape, preprocess)
    image = image.resize(place.resized[::-1], Image.Resampling[(preprocess.interpolation or "bilinear").upper()])
    fitted = np.asarray(_window(image, place.top, place.left, place.size))
    planes = [fitted] * channels if fitted.ndim == 2 else list(np.moveaxis(fitted, 2, 0))
    if preprocess.channel_order == "bgr":
        planes.reverse()
    tensor = np.empty((channels, *place.size), np.float32)
    for table, plane, out in zip(tables, planes, tensor, strict=True):
        table.take(plane, out=out, mode="clip")
    return tensor


def restore_mask(mask: NDArray[Any], original_shape: tuple[int, ...], preprocess: Preprocess) -> NDArray[np.uint8]:
    """A model's HxW labels, at any resolution, laid back on the picture. What a crop cut off is 0."""
    from PIL import Image

    height, width = original_shape[:2]
    place = view_of(original_shape, preprocess)
    image = Image.fromarray(mask.astype(np.uint8))
    if place.resized != place.size:
        image = _window(
            image.resize(place.size[::-1], Image.Resampling.NEAREST), -place.top, -place.left, place.resized
        )
    return np.array(image.resize((width, height), Image.Resampling.NEAREST))


def _window(image: Image.Image, top: int, left: int, size: tuple[int, int]) -> Image.Image:
    """Black where the window reaches past the image."""
    return image if size == (image.height, image.width) else image.crop((left, top, left + size[1], top + size[0]))


def view_of(original_shape: tuple[int, ...], preprocess: Preprocess) -> View:
    shape = height, width = original_shape[0], original_shape[1]
    if preprocess.shorter_side:
        resized = _scaled(shape, preprocess.shorter_side, min(shape))
    elif preprocess.size is None or preprocess.fit in (None, "stretch"):
        resized = preprocess.size or shape
    else:
        target_height, target_width = preprocess.size
        height_binds = (target_height * width >= target_width * height) == (preprocess.fit == "crop")
        resized = _scaled(shape, target_height, height) if height_binds else _scaled(shape, target_width, width)
    size = preprocess.size or resized
    check_pixels(*resized)
    return View(shape, resized, size, _centred(resized[0], size[0]), _centred(resized[1], size[1]))


def _scaled(shape: tuple[int, int], numerator: int, denominator: int) -> tuple[int, int]:
    # Rounded down, as in torchvision's Resize.
    return max(1, shape[0] * numerator // denominator), max(1, shape[1] * numerator // denominator)


def _centred(length: int, window: int) -> int:
    # As in torchvision's CenterCrop: a crop rounds halves to even, and padding puts the odd pixel last.
    return round((length - window) / 2) if length >= window else -((window - length) // 2)


@functools.lru_cache
def _value_tables(preprocess: Preprocess, channels: int) -> NDArray[np.float32]:
    """For each channel, what each of the 256 grey levels becomes."""
    if channels not in (1, 3):
        raise ConfigError(f"the model takes {channels} channels, and only grey (1) and colour (3) can be prepared.")
    mean, std = (np.array(values, np.float32)[:, None] for values in (preprocess.mean or (0,), preprocess.std or (1,)))
    if max(len(mean), len(std)) > channels:
        raise ConfigError("the model takes one channel, so give one number for mean and one for std.")
    low, high = preprocess.input_range or (0, 1)
    levels = (low + np.arange(256) * (high - low) / 255).astype(np.float32)
    return np.broadcast_to((levels - mean) / std, (channels, 256))
