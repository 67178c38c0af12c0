"""Chooses each setting of a tensor model, and records where it came from."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.tensors.options import TensorOptions
from cxrgate_gateway.tensors.preprocess import Preprocess
from cxrgate_gateway.tensors.server import Tensor

Section = TypeVar("Section", bound=BaseModel)


class Settings:
    """Takes each setting from the config, else the server, else a guess, and remembers which.

    `section` is the config key that holds `options`, such as `triton`. A name with no dot is a key of that section.
    """

    def __init__(self, section: str, options: TensorOptions, preprocess: Preprocess, declared: dict[str, Any]) -> None:
        self.section = section
        self.recorded: dict[str, pb.Setting] = {}
        facts = dict(declared)
        self._sections: dict[str, tuple[BaseModel, BaseModel]] = {
            section: (options, _take_section(type(options), facts)),
            "preprocess": (preprocess, _take_section(Preprocess, facts)),
        }
        # What is left, such as a checkpoint's name, tells this model from another of the same name.
        for name, value in sorted(facts.items()):
            self.record(name, value, pb.SETTING_SOURCE_SERVER)

    def record(self, name: str, value: object, source: pb.SettingSource.ValueType) -> None:
        self.recorded[name] = pb.Setting(name=name, value=_text(value), source=source)

    def given(self, name: str) -> Any:
        """The value in the config or in the server's declarations, or None."""
        name = self._full_name(name)
        section, field = name.split(".")
        sources = (pb.SETTING_SOURCE_CONFIG, pb.SETTING_SOURCE_SERVER)
        for values, source in zip(self._sections[section], sources, strict=True):
            if (value := getattr(values, field)) is not None:
                self.record(name, value, source)
                return value
        return None

    def choose(self, name: str, otherwise: Any, *, certain: bool = False) -> Any:
        """`certain` says that `otherwise` follows from the server's metadata and is no guess."""
        if (value := self.given(name)) is not None:
            return value
        self.record(
            self._full_name(name), otherwise, pb.SETTING_SOURCE_SERVER if certain else pb.SETTING_SOURCE_ASSUMED
        )
        return otherwise

    def tensor(self, name: str, tensors: Sequence[Tensor], *preferences: Sequence[Tensor]) -> Tensor:
        """The tensor that the setting names, else the first of `preferences` that leaves just one."""
        name = self._full_name(name)
        wanted = self.given(name)
        if wanted is None:
            single = next((group for group in (tensors, *preferences) if len(group) == 1), None)
            if single:
                wanted = self.choose(name, single[0].name, certain=len(tensors) == 1 or single[0].has_labels)
        for tensor in tensors:
            if tensor.name == wanted:
                return tensor
        if not tensors:
            raise misconfigured(
                f"The model has no tensor that could be {name}; check the model's name and {self.section}.kind."
            )
        cause = (
            f"The model has no usable tensor {wanted!r}" if wanted else "Several of the model's tensors could be meant"
        )
        raise misconfigured(f"{cause}; set {name} to one of: {', '.join(tensor.name for tensor in tensors)}.")

    def _full_name(self, name: str) -> str:
        return name if "." in name else f"{self.section}.{name}"


def _take_section(section: type[Section], facts: dict[str, Any]) -> Section:
    try:
        return section(**{name: facts.pop(name) for name in section.model_fields if name in facts})
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0] if problem["loc"] else "preprocessing"
        raise misconfigured(
            f"The model declares a wrong {name} ({problem['msg']}); correct that on the server."
        ) from None


def _text(value: object) -> str:
    """As a config file would spell it, and the same for 1 and 1.0."""
    if isinstance(value, str):
        return value
    return json.dumps(_plain(value), ensure_ascii=False, default=str)


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
