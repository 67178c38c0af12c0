"""The config of a model behind a vendor's own API: what is sent, how a job is awaited, and how the reply is read."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from cxrgate_common.boxes import BoxFormat
from cxrgate_common.labels import label_key
from cxrgate_gateway.backends.base import Backend
from cxrgate_gateway.backends.config import ModelConfig
from cxrgate_gateway.backends.rest.json_body import place_images
from cxrgate_gateway.config_types import Section

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


def _expression(text: str) -> str:
    from cxrgate_gateway.backends.rest.expressions import check_expression

    return check_expression(text)


def _link(text: str) -> str:
    if not text.startswith("/"):
        return _expression(text)
    if re.search(r"[{}\s]|^//", PLACEHOLDER.sub("x", text)):
        raise ValueError("must be a path such as /jobs/{id}, with a JMESPath expression in each pair of braces")
    for placeholder in PLACEHOLDER.findall(text):
        _expression(placeholder)
    return text


Expression = Annotated[str, AfterValidator(_expression)]
# An expression that finds a URL, or a path with expressions in braces.
Link = Annotated[str, AfterValidator(_link)]


class RequestOptions(Section):
    image: Literal["multipart", "raw", "base64", "data_url"] = "multipart"
    format: Literal["png", "jpeg", "dicom"] = "png"
    # A form field's name, or a path in the JSON such as `instances[].image`.
    field: str = Field(default="file", min_length=1)
    # Further form fields, or the rest of the JSON.
    extra: dict[str, JsonValue] = Field(default={})
    study: bool = False
    lateral_field: str | None = Field(default=None, min_length=1)
    # For the DICOM copy of a frontal image that does not state its own.
    view_position: Literal["PA", "AP"] | None = None

    @property
    def is_json(self) -> bool:
        return self.image in ("base64", "data_url")

    @property
    def takes_studies(self) -> bool:
        return self.study or self.lateral_field is not None

    def holds_many(self, field: str) -> bool:
        """Whether the field takes any number of images. A form's does so by being repeated."""
        return "[]" in field if self.is_json else self.lateral_field is None or field.endswith("[]")

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        fields = [self.field, *filter(None, [self.lateral_field])]
        if self.image == "raw" and (self.takes_studies or self.extra or "field" in self.model_fields_set):
            raise ValueError("sends one file alone with image: raw; remove field, extra, study and lateral_field")
        if self.view_position and self.format != "dicom":
            raise ValueError("has view_position, which is only for format: dicom")
        if self.lateral_field and not self.study and "study" in self.model_fields_set:
            raise ValueError("has lateral_field, which sends whole studies; remove it or study: false")
        if self.field == self.lateral_field or (not self.is_json and self.extra.keys() & fields):
            raise ValueError("names one field twice; give field, lateral_field and those of extra different names")
        if self.is_json:
            place_images(self.extra, {field: [""] for field in fields})
            if self.study and not self.lateral_field and not self.holds_many(self.field):
                raise ValueError("needs a list for a study's images; write field as images[], or add lateral_field")
        return self


class PollOptions(Section):
    # Left out, it is the Location header of the reply to the submission.
    url: Link | None = None
    done: Expression
    # Left out, the reply that says done holds the result.
    result: Link | None = None
    every_seconds: float = Field(default=1, gt=0)


class ResponseOptions(Section):
    scores: dict[str, Expression] = Field(default={})
    # Each finds a list of {box, score} or {point, score}.
    marks: dict[str, Expression] = Field(default={})
    box_format: BoxFormat | None = None
    # `pixels`, the number that stands for a whole side, or an expression that finds that or [width, height].
    box_scale: float | str | None = None
    # The score that means certainty, or an expression that finds it.
    scale: float | str = 1.0
    version: Expression | None = None
    declined: Expression | None = None
    failed: Expression | None = None

    @field_validator("scores", "marks")
    @classmethod
    def _check_labels(cls, scores: dict[str, str]) -> dict[str, str]:
        keys = set(map(label_key, scores))
        if not keys or "" in keys:
            raise ValueError("must give each class a name and an expression, such as {Pneumothorax: scores.ptx}")
        if len(keys) < len(scores):
            raise ValueError("names one class twice, as case, spaces, hyphens and underscores do not count")
        return scores

    @field_validator("scale", "box_scale", mode="before")
    @classmethod
    def _check_scale(cls, scale: Any, info: ValidationInfo) -> float | str:
        if isinstance(scale, str) and not re.fullmatch(r"[0-9]+(\.[0-9]+)?", scale):
            return _expression(scale)
        if isinstance(scale, bool) or not isinstance(scale, int | float | str) or not 0 < float(scale) < 1e300:
            meant = "the highest possible score" if info.field_name == "scale" else "pixels, or a whole side's length"
            raise ValueError(f"must be {meant}, such as 100, or an expression that finds it")
        return float(scale)

    @model_validator(mode="after")
    def _check_something_is_read(self) -> Self:
        if not self.scores and not self.marks:
            raise ValueError("needs scores or marks, such as scores: {Pneumothorax: scores.ptx}")
        if self.marks and not (self.box_format and self.box_scale):
            raise ValueError("has marks, so it needs box_format, such as xyxy, and box_scale, such as pixels")
        if not self.marks and (self.box_format or self.box_scale):
            raise ValueError("has box_format or box_scale, which are only for marks")
        return self


class RestConfig(ModelConfig):
    schemes = ("http", "https")
    selected_by = "backend"

    request: RequestOptions = Field(default_factory=RequestOptions)
    poll: PollOptions | None = None
    response: ResponseOptions

    @classmethod
    def backend_class(cls) -> type[Backend[Any]]:
        from cxrgate_gateway.backends.rest.backend import RestBackend

        return RestBackend

    @field_validator("endpoint", mode="wrap")
    @classmethod
    def _keep_the_path_whole(cls, endpoint: Any, check: ValidatorFunctionWrapHandler) -> str:
        """A framework answers /predict with a redirect when its route is /predict/."""
        url = urlsplit(check(endpoint))
        return str(url._replace(path=urlsplit(endpoint).path).geturl())

    @model_validator(mode="after")
    def _check_dicom_is_not_shrunk(self) -> Self:
        if self.image_max_side and self.request.format == "dicom":
            raise ValueError("has image_max_side, but DICOM is sent at full size; remove it, or send format: png")
        return self
