"""How large and how deep a server's reply may be, and a JSON reader that holds it to that."""

import json
from typing import Any

import numpy as np
import orjson

from cxrgate_common.v1 import gateway_pb2 as pb
from cxrgate_gateway.errors import BackendError

MAX_REPLY_BYTES = 8 << 20
# Twenty logprobs take about 1.6 KB a token.
MAX_REPLY_BYTES_WITH_LOGPROBS = 32 << 20
MAX_TENSOR_BYTES = 1 << 30
MAX_DEPTH = 64
# Each takes far more memory than its two characters.
MAX_ARRAYS_AND_OBJECTS = 2_000_000

_OTHER_BYTES = bytes(set(range(256)) - set(b'"[]{}'))


def reply_limit(with_logprobs: object) -> int:
    return MAX_REPLY_BYTES_WITH_LOGPROBS if with_logprobs else MAX_REPLY_BYTES


def too_large(limit: int) -> BackendError:
    """Another attempt would cost as much again, so none is made."""
    message = f"The server's reply passes the limit of {limit >> 20:,} MiB; lower --max-tokens, or check the server."
    return BackendError(pb.FAILURE_KIND_REJECTED, message)


def parse_reply(data: bytes) -> Any:
    """The value, or None when it is not JSON. Raises `BackendError` beyond the limits."""
    _check_structure(data)
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    # Python servers write NaN and -Infinity for a logprob, and any server may cut a reply inside a character.
    try:
        return json.loads(data.decode("utf-8-sig", errors="replace"), parse_int=_integer)
    except (ValueError, RecursionError):
        return None


def _integer(digits: str) -> int | float:
    """One that fits no machine word becomes a float, which may be infinite."""
    return int(digits) if len(digits) < 19 else float(digits)


def _check_structure(data: bytes) -> None:
    if data.count(b"[") + data.count(b"{") <= MAX_DEPTH:
        return
    marks = np.frombuffer(data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _OTHER_BYTES), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    opens = ((brackets == ord("[")) | (brackets == ord("{")))[: 2 * MAX_ARRAYS_AND_OBJECTS + 1]
    if np.cumsum(2 * opens.view(np.int8) - 1, dtype=np.int32).max(initial=0) > MAX_DEPTH:
        problem = f"is nested more than {MAX_DEPTH} deep"
    elif np.count_nonzero(opens) > MAX_ARRAYS_AND_OBJECTS:
        problem = f"holds more than {MAX_ARRAYS_AND_OBJECTS:,} arrays and objects"
    else:
        return
    raise BackendError(pb.FAILURE_KIND_REJECTED, f"The server's reply {problem}; check the server.")
