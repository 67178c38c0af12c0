"""What a Triton server says about a model, and a record of where each setting came from."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import yaml
from pydantic import BaseModel, ValidationError
from tritonclient.utils import triton_to_np_dtype

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.backends.triton.connection import Connection, misconfigured
from cxrgate_gateway.backends.triton.options import TritonOptions
from cxrgate_gateway.tensors.preprocess import Preprocess

PARAMETER_PREFIX = "cxrgate."
DESCRIPTION = "description"
TEMPLATE_KEYS = ("chat_template", "bos_token", "eos_token", "add_bos_token")
# The size of a test picture along an axis that the model leaves open. Most networks need a multiple of 32.
OPEN_SIDE = 224

Section = TypeVar("Section", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    datatype: str
    # Without the axis that Triton adds for a max_batch_size above 0. An open size is -1.
    dims: tuple[int, ...]
    optional: bool = False
    labelled: bool = False

    @property
    def is_text(self) -> bool:
        return self.datatype == "BYTES"

    @property
    def dtype(self) -> Any:
        return triton_to_np_dtype(self.datatype)


@dataclass(frozen=True, slots=True)
class ServedModel:
    version: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    max_batch_size: int
    instances: int
    # The `cxrgate.` parameters of config.pbtxt, and over them the model's own `description` output.
    declared: dict[str, Any]

    @classmethod
    async def ask(cls, connection: Connection, version: str | None) -> ServedModel:
        metadata, config = await connection.metadata_and_config()
        skipped = 1 if config.max_batch_size else 0
        optional = {tensor.name for tensor in config.input if tensor.optional}
        labelled = {tensor.name for tensor in config.output if tensor.label_filename}
        inputs, outputs = (
            [Tensor(t.name, t.datatype, tuple(t.shape[skipped:]), t.name in optional, t.name in labelled) for t in side]
            for side in (metadata.inputs, metadata.outputs)
        )
        declared = _declared_parameters(config)
        if Tensor(DESCRIPTION, "BYTES", (1,)) in outputs and (declared or config.model_transaction_policy.decoupled):
            outputs = [tensor for tensor in outputs if tensor.name != DESCRIPTION]
            declared |= await _ask_description(connection, config, inputs)
        instances = sum(group.count * max(1, len(group.gpus)) for group in config.instance_group)
        return cls(
            version or max(metadata.versions, key=int), inputs, outputs, config.max_batch_size, instances, declared
        )


def _declared_parameters(config: Any) -> dict[str, Any]:
    declared = {}
    for key, parameter in config.parameters.items():
        name = key.removeprefix(PARAMETER_PREFIX)
        if name == "chat_template" or (name != key and name in ("bos_token", "eos_token")):
            declared[name] = parameter.string_value
        elif name != key:
            try:
                declared[name] = yaml.safe_load(parameter.string_value)
            except yaml.YAMLError:
                raise misconfigured(
                    f"The parameter {key} in the model's config.pbtxt is not YAML; correct it."
                ) from None
    return declared


async def _ask_description(connection: Connection, config: Any, inputs: Sequence[Tensor]) -> dict[str, Any]:
    """Triton wants every required input, though the model reads none of them for this."""
    blanks = {}
    for tensor in inputs:
        if not tensor.optional:
            shape = [1] * bool(config.max_batch_size) + [abs(size) for size in tensor.dims]
            blanks[tensor.name] = np.full(shape, b"" if tensor.is_text else 0, dtype=tensor.dtype)
    if config.model_transaction_policy.decoupled:
        results = await connection.stream(blanks, [DESCRIPTION])
    else:
        results = [await connection.infer(blanks, DESCRIPTION)]
    try:
        return {**json.loads(results[0][DESCRIPTION].item())}
    except (IndexError, TypeError, ValueError):
        raise misconfigured(f"The model's output {DESCRIPTION!r} must be one JSON object of settings.") from None


class Settings:
    """Chooses each setting from the config, else the server, else a guess, and remembers which."""

    def __init__(self, options: TritonOptions, preprocess: Preprocess, declared: dict[str, Any]) -> None:
        self.recorded: dict[str, pb.Setting] = {}
        facts = {name: value for name, value in declared.items() if name not in TEMPLATE_KEYS}
        self._sections: dict[str, tuple[BaseModel, BaseModel]] = {
            "triton": (options, _take_section(TritonOptions, facts)),
            "preprocess": (preprocess, _take_section(Preprocess, facts)),
        }
        # What is left, such as a checkpoint's name, tells this model from another of the same name.
        for name, value in sorted(facts.items()):
            self.record(name, value, pb.SETTING_SOURCE_SERVER)

    def record(self, name: str, value: object, source: pb.SettingSource.ValueType) -> None:
        self.recorded[name] = pb.Setting(name=name, value=_text(value), source=source)

    def given(self, name: str) -> Any:
        """The value in the config or in the server's declarations, or None."""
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
        self.record(name, otherwise, pb.SETTING_SOURCE_SERVER if certain else pb.SETTING_SOURCE_ASSUMED)
        return otherwise

    def tensor(self, name: str, tensors: Sequence[Tensor], *preferences: Sequence[Tensor]) -> Tensor:
        """The tensor that the setting names, else the first of `preferences` that leaves just one."""
        wanted = self.given(name)
        if wanted is None:
            single = next((group for group in (tensors, *preferences) if len(group) == 1), None)
            if single:
                wanted = self.choose(name, single[0].name, certain=len(tensors) == 1 or single[0].labelled)
        for tensor in tensors:
            if tensor.name == wanted:
                return tensor
        if not tensors:
            raise misconfigured(
                f"The model has no tensor that could be {name}; check the model's name and triton.kind."
            )
        cause = (
            f"The model has no usable tensor {wanted!r}" if wanted else "Several of the model's tensors could be meant"
        )
        raise misconfigured(f"{cause}; set {name} to one of: {', '.join(tensor.name for tensor in tensors)}.")


def _take_section(section: type[Section], facts: dict[str, Any]) -> Section:
    try:
        return section(**{name: facts.pop(name) for name in section.model_fields if name in facts})
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0] if problem["loc"] else "preprocessing"
        raise misconfigured(
            f"The model declares a wrong {name} ({problem['msg']}); correct its config.pbtxt."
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
