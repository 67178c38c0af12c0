"""The config of a model's box convention."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from cxrgate_common.boxes import BoxFormat
from cxrgate_gateway.config_types import Section


def _scale(scale: Any) -> Any:
    if scale != "pixels" and not (type(scale) in (int, float) and 0 < scale < 1e9):
        raise ValueError("must be pixels, or the number that stands for a whole side, such as 1 or 1000")
    return scale


BoxScale = Annotated[Literal["pixels"] | float, BeforeValidator(_scale)]


class ChatBoxes(Section):
    """How a chat model is asked for boxes, and how its numbers are meant. The defaults are Gemini's and MedGemma's."""

    format: BoxFormat = "yxyx"
    scale: BoxScale = 1000.0
    # Asks for a score with each box.
    scores: bool = False
    # The side of the square that the image is fitted into, so that the server has nothing left to resize or pad.
    square: int | None = Field(default=None, ge=16, le=8000)
    prompt: str | None = None

    @field_validator("prompt")
    @classmethod
    def _names_the_finding(cls, prompt: str | None) -> str | None:
        if prompt is not None and "{finding}" not in prompt:
            raise ValueError("must hold {finding}, where the finding's name goes")
        return prompt
