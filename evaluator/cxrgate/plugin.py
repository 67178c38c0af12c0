"""All that a package needs to add a task, a statistic, a backend or an image source. See docs/architecture.md.

Each name is imported on first use, since a task's entry point is loaded for --help.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cxrgate.errors import InputError
    from cxrgate.options import Location, Option, TableSource, TaskOptions
    from cxrgate.sources import ImageSource, ImageVersion
    from cxrgate.stats.weighted import WeightedStatistic
    from cxrgate.tables.read import read_table
    from cxrgate.task.benchmark import Benchmark, Case, CaseFailedError, Import
    from cxrgate.task.definition import Auditing, Command, Condition, Metric, Probe, Task
    from cxrgate.task.session import Session
    from cxrgate_gateway.plugin import Backend, BackendError, ConfigError, ImageError, ModelConfig, Turn, messages

_MODULES = {
    "cxrgate.errors": ("InputError",),
    "cxrgate.options": ("Location", "Option", "TableSource", "TaskOptions"),
    "cxrgate.sources": ("ImageSource", "ImageVersion"),
    "cxrgate.stats.weighted": ("WeightedStatistic",),
    "cxrgate.tables.read": ("read_table",),
    "cxrgate.task.benchmark": ("Benchmark", "Case", "CaseFailedError", "Import"),
    "cxrgate.task.definition": ("Auditing", "Command", "Condition", "Metric", "Probe", "Task"),
    "cxrgate.task.session": ("Session",),
    "cxrgate_gateway.plugin": (
        "Backend",
        "BackendError",
        "ConfigError",
        "ImageError",
        "ModelConfig",
        "Turn",
        "messages",
    ),
}
__all__ = [
    "Auditing",
    "Backend",
    "BackendError",
    "Benchmark",
    "Case",
    "CaseFailedError",
    "Command",
    "Condition",
    "ConfigError",
    "ImageError",
    "ImageSource",
    "ImageVersion",
    "Import",
    "InputError",
    "Location",
    "Metric",
    "ModelConfig",
    "Option",
    "Probe",
    "Session",
    "TableSource",
    "Task",
    "TaskOptions",
    "Turn",
    "WeightedStatistic",
    "messages",
    "read_table",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
