"""What a user can choose. Each option is declared once; the command line, the Python API and recipes follow."""

from cxrgate.options.declaration import Location, Option, TableSource, build, declared, to_recipe
from cxrgate.options.per_class import EVERY_CLASS, PerClass, per_class
from cxrgate.options.shared import (
    DEFAULT_DB,
    CheckOptions,
    ExportOptions,
    Generation,
    ImportOptions,
    Model,
    RunOptions,
    TaskOptions,
)

__all__ = [
    "DEFAULT_DB",
    "EVERY_CLASS",
    "CheckOptions",
    "ExportOptions",
    "Generation",
    "ImportOptions",
    "Location",
    "Model",
    "Option",
    "PerClass",
    "RunOptions",
    "TableSource",
    "TaskOptions",
    "build",
    "declared",
    "per_class",
    "to_recipe",
]
