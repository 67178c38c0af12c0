"""Prometheus metrics and JSON logs. Neither ever holds a prompt, a reply, an image or a secret."""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from cxrgate_common.v1 import gateway_pb2 as pb

request_id: ContextVar[str] = ContextVar("request_id", default="")

_logger = logging.getLogger("cxrgate_gateway")
# Embedded, the gateway is silent: its client reports what matters.
_logger.addHandler(logging.NullHandler())

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


def log(level: int, event: str, **fields: object) -> None:
    if _logger.isEnabledFor(level):
        # Built directly, since finding the caller's line costs more than the rest together.
        extra = {"fields": {"request_id": request_id.get(), **fields} if request_id.get() else fields}
        _logger.handle(_logger.makeRecord(_logger.name, level, "", 0, event, (), None, extra=extra))


def stack_of(error: BaseException) -> list[str]:
    """An error's type and stack. Its text is left out, as it could quote a request."""
    frames = traceback.extract_tb(error.__traceback__)
    return [type(error).__name__, *(f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames)]


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": datetime.fromtimestamp(record.created, UTC), "level": record.levelname.lower()}
        if hasattr(record, "fields"):
            line |= {"event": record.msg, **record.fields}
        else:
            # A library's message could quote a request, so only its place is told.
            line |= {"event": "library", "logger": record.name, "at": f"{record.pathname}:{record.lineno}"}
            if record.exc_info and record.exc_info[1]:
                line["stack"] = stack_of(record.exc_info[1])
        return orjson.dumps(line, default=str).decode()


def log_json_to_stderr() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.requests = self._counter("requests", "Finished requests.", "method", "outcome")
        self.retries = self._counter("retries", "Attempts that failed and were made again.", "reason")
        self.tokens = self._counter("tokens", "Tokens, as the model server counts them.", "direction")
        self.latency = self._histogram("latency_seconds", "Time that a successful attempt took.")
        self.queue_time = self._histogram("queue_seconds", "Time that an attempt waited for the model's limits.")
        self.queued = self._gauge("queued", "Attempts that are waiting for the model's limits.")
        self.in_flight = self._gauge("in_flight", "Attempts that the model server is working on.")
        self.concurrency_limit = self._gauge("concurrency_limit", "The most attempts now allowed at once.")

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"cxrgate_{name}", text, ("model", *labels), registry=self.registry)

    def _histogram(self, name: str, text: str) -> Histogram:
        return Histogram(f"cxrgate_{name}", text, ("model",), registry=self.registry, buckets=_SECONDS)

    def _gauge(self, name: str, text: str) -> Gauge:
        return Gauge(f"cxrgate_{name}", text, ("model",), registry=self.registry)


class ModelMetrics:
    def __init__(self, metrics: Metrics, model: str) -> None:
        self.model = model
        self.latency_seconds = metrics.latency.labels(model)
        self.queue_seconds = metrics.queue_time.labels(model)
        self.queued = metrics.queued.labels(model)
        self.in_flight = metrics.in_flight.labels(model)
        self.concurrency_limit = metrics.concurrency_limit.labels(model)
        self._input_tokens = metrics.tokens.labels(model, "input")
        self._output_tokens = metrics.tokens.labels(model, "output")
        self._metrics = metrics

    def retried(self, reason: str) -> None:
        self._metrics.retries.labels(self.model, reason).inc()

    def finished(self, method: str, outcome: str, call: pb.Call, error: str | None = None) -> None:
        self._metrics.requests.labels(self.model, method, outcome).inc()
        self._input_tokens.inc(call.input_tokens)
        self._output_tokens.inc(call.output_tokens)
        log(
            logging.WARNING if error else logging.INFO,
            "request",
            model=self.model,
            method=method,
            outcome=outcome,
            attempts=call.attempts,
            latency_ms=round(call.latency_ms, 1),
            **({"error": error} if error else {}),
        )
