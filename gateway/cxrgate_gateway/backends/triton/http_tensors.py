"""Tensors in the Open Inference Protocol's HTTP messages: as JSON, or as binary data that follows the JSON."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from tritonclient.utils import deserialize_bytes_tensor, np_to_triton_dtype, serialize_byte_tensor, triton_to_np_dtype

from cxrgate_gateway.reply_limits import parse_reply
from cxrgate_gateway.tensors.server import Array, Inputs, Result

JSON_LENGTH = "inference-header-content-length"


def write_request(inputs: Inputs, names: Sequence[str], classes: int, binary: bool) -> tuple[bytes, dict[str, str]]:
    """The body, and the headers that describe it."""
    tensors, blobs = [], []
    for name, values in inputs.items():
        tensor = {"name": name, "shape": values.shape, "datatype": np_to_triton_dtype(values.dtype)}
        if binary:
            blobs.append(serialize_byte_tensor(values).item() if values.dtype == object else values.tobytes())
        tensors.append(tensor | ({"parameters": {"binary_data_size": len(blobs[-1])}} if binary else _json(values)))
    parameters = {name: value for name, value in (("binary_data", binary), ("classification", classes)) if value}
    wanted = [{"name": name, "parameters": parameters} if parameters else {"name": name} for name in names]
    message = orjson.dumps({"inputs": tensors, "outputs": wanted}, option=orjson.OPT_SERIALIZE_NUMPY)
    if not binary:
        return message, {"content-type": "application/json"}
    return b"".join([message, *blobs]), {"content-type": "application/octet-stream", JSON_LENGTH: str(len(message))}


def _json(values: Array) -> dict[str, Any]:
    if values.dtype != object:
        is_half = values.itemsize == 2 and values.dtype.kind not in "iu"
        return {"data": np.ascontiguousarray(values, np.float32 if is_half else None).ravel()}
    try:
        return {"data": [value.decode() for value in values.ravel()]}
    except UnicodeDecodeError:
        # JSON cannot hold a PNG file. This is MLServer's way of saying so.
        texts = [base64.b64encode(value).decode() for value in values.ravel()]
        return {"data": texts, "parameters": {"content_type": "base64"}}


def read_response(body: bytes, headers: Mapping[str, str], names: Sequence[str]) -> Result:
    """Raises ValueError for what is not the protocol's response."""
    offset = int(headers.get(JSON_LENGTH, len(body)))
    message = parse_reply(body[:offset])
    outputs = {}
    try:
        for tensor in message["outputs"]:
            size = (tensor.get("parameters") or {}).get("binary_data_size")
            if tensor["name"] in names:
                values = _from_json(tensor) if size is None else _from_binary(tensor, body[offset : offset + size])
                outputs[tensor["name"]] = values.reshape(tensor["shape"])
            offset += size or 0
        return Result(outputs, str(message.get("model_version") or ""))
    except (AttributeError, KeyError, OverflowError, TypeError) as error:
        raise ValueError from error


def _from_json(tensor: dict[str, Any]) -> Array:
    if tensor["datatype"] == "BYTES":
        return np.array([text.encode() for text in np.array(tensor["data"], object).ravel()], object)
    # A null, which is how some servers write NaN, becomes one again.
    given = np.array(tensor["data"], np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        values: Array = given.astype(_dtype(tensor))
    if values.dtype.kind in "iub" and (values != given).any():
        raise ValueError
    return values


def _from_binary(tensor: dict[str, Any], data: bytes) -> Array:
    values: Array = (
        deserialize_bytes_tensor(data) if tensor["datatype"] == "BYTES" else np.frombuffer(data, _dtype(tensor))
    )
    return values


def _dtype(tensor: dict[str, Any]) -> Any:
    if (dtype := triton_to_np_dtype(tensor["datatype"])) is None:
        raise ValueError
    return dtype
