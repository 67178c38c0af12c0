"""Reads what a server says about a model: its metadata, and on Triton its config.pbtxt and `description` output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tritonclient.utils import triton_to_np_dtype

from cxrgate_common.strict_yaml import YamlError, load_yaml
from cxrgate_gateway.backends.triton.config import TritonOptions
from cxrgate_gateway.backends.triton.connection import Connection
from cxrgate_gateway.backends.triton.http_connection import HttpConnection
from cxrgate_gateway.errors import misconfigured
from cxrgate_gateway.reply_limits import parse_reply
from cxrgate_gateway.tensors.server import ModelMetadata, Tensor

PARAMETER_PREFIX = "cxrgate."
DESCRIPTION = "description"
# Taken for a server that does not say how many requests it runs at once. An overload still lowers the concurrency.
UNKNOWN_INSTANCES = 8
TEMPLATE_KEYS = ("chat_template", "bos_token", "eos_token", "add_bos_token")


def streaming(connection: Connection | HttpConnection) -> Connection:
    if isinstance(connection, HttpConnection):
        raise misconfigured("This model streams its replies, which needs gRPC; use triton://HOST:PORT.")
    return connection


def read_plain_metadata(metadata: Any, options: TritonOptions) -> ModelMetadata:
    """For a server with no config. It does not say how large a batch may be, so that is 1 unless the user does."""
    inputs, outputs = options.inputs or metadata.inputs, options.outputs or metadata.outputs
    if not (inputs and outputs):
        raise misconfigured(
            "The server's metadata lists no tensors for this model; declare them there, or give triton.inputs and "
            "triton.outputs, each as [{name: image, datatype: FP32, shape: [-1, 3, 224, 224]}]."
        )
    batched = all(map(_has_batch_axis, inputs)) and all(list(each.shape[:1]) == [-1] for each in outputs)

    def tensor_of(entry: Any) -> Tensor:
        if (dtype := triton_to_np_dtype(entry.datatype)) is None:
            raise misconfigured(f"The tensor {entry.name!r} has a type that the protocol lacks; correct the metadata.")
        return Tensor(entry.name, entry.datatype, dtype, tuple(entry.shape[batched:]))

    return ModelMetadata(
        # The protocol does not say which listed version is the default, so that is left to the responses.
        version=options.version or "",
        inputs=list(map(tensor_of, inputs)),
        outputs=list(map(tensor_of, outputs)),
        max_batch_size=(options.batch_size or 1) if batched else 0,
        instances=UNKNOWN_INSTANCES,
    )


def _has_batch_axis(entry: Any) -> bool:
    """Whether the first size is open, and what follows can still hold a text, or a picture's height and width."""
    first, *rest = entry.shape or [0]
    return first == -1 and bool(rest if entry.datatype == "BYTES" else sum(size not in (1, 3) for size in rest) >= 2)


async def read_triton_metadata(
    connection: Connection | HttpConnection, metadata: Any, config: Any, version: str | None
) -> ModelMetadata:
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
                declared[name] = load_yaml(parameter.string_value, source=key)
            except YamlError:
                raise misconfigured(
                    f"The parameter {key} in the model's config.pbtxt is not YAML; correct it."
                ) from None
    return declared


async def _ask_description(
    connection: Connection | HttpConnection, config: Any, inputs: Sequence[Tensor]
) -> dict[str, Any]:
    """Triton wants every required input, though the model reads none of them for this."""
    blanks = {}
    for tensor in inputs:
        if not tensor.optional:
            shape = [1] * bool(config.max_batch_size) + [abs(size) for size in tensor.dims]
            blanks[tensor.name] = np.full(shape, b"" if tensor.is_text else 0, dtype=tensor.dtype)
    if config.model_transaction_policy.decoupled:
        results = await streaming(connection).stream(blanks, [DESCRIPTION])
    else:
        results = [await connection.infer(blanks, DESCRIPTION)]
    try:
        return {**parse_reply(results[0][DESCRIPTION].item())}
    except (AttributeError, IndexError, TypeError, ValueError):
        raise misconfigured(f"The model's output {DESCRIPTION!r} must be one JSON object of settings.") from None
