"""Reads what Triton says about a model: its metadata, its config.pbtxt, and its `description` output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tritonclient.utils import triton_to_np_dtype

from cxrgate_common.strict_yaml import YamlError, load_yaml
from cxrgate_gateway.backends.triton.connection import Connection
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.reply_limits import parse_reply
from cxrgate_gateway.tensors.server import ModelMetadata, Tensor

PARAMETER_PREFIX = "cxrgate."
DESCRIPTION = "description"
TEMPLATE_KEYS = ("chat_template", "bos_token", "eos_token", "add_bos_token")


async def read_metadata(connection: Connection, version: str | None) -> ModelMetadata:
    metadata, config = await connection.metadata_and_config()
    optional = {tensor.name for tensor in config.input if tensor.optional}
    labelled = {tensor.name for tensor in config.output if tensor.label_filename}

    def tensor_of(entry: Any) -> Tensor:
        dims = tuple(entry.shape[1 if config.max_batch_size else 0 :])
        dtype = triton_to_np_dtype(entry.datatype)
        return Tensor(entry.name, entry.datatype, dtype, dims, entry.name in optional, entry.name in labelled)

    inputs, outputs = ([tensor_of(entry) for entry in side] for side in (metadata.inputs, metadata.outputs))
    declared = _declared_parameters(config)
    description = Tensor(DESCRIPTION, "BYTES", triton_to_np_dtype("BYTES"), (1,))
    if description in outputs and (declared or config.model_transaction_policy.decoupled):
        outputs.remove(description)
        declared |= await _ask_description(connection, config, inputs)
    template_fields = {key: declared.pop(key) for key in TEMPLATE_KEYS if key in declared}
    return ModelMetadata(
        version=version or max(metadata.versions, key=int),
        inputs=inputs,
        outputs=outputs,
        max_batch_size=config.max_batch_size,
        instances=sum(group.count * max(1, len(group.gpus)) for group in config.instance_group),
        declared=declared,
        template_fields=template_fields,
    )


def _declared_parameters(config: Any) -> dict[str, Any]:
    declared = {}
    for key, parameter in config.parameters.items():
        name = key.removeprefix(PARAMETER_PREFIX)
        if name == "chat_template" or (name != key and name in ("bos_token", "eos_token")):
            declared[name] = parameter.string_value
        elif name != key:
            try:
                declared[name] = load_yaml(parameter.string_value)
            except YamlError:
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
        return {**parse_reply(results[0][DESCRIPTION].item())}
    except (AttributeError, IndexError, TypeError, ValueError):
        raise misconfigured(f"The model's output {DESCRIPTION!r} must be one JSON object of settings.") from None
