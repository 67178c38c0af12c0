"""The value of a task's --classes. This is imported for --help, so it loads the readers only on use."""

import os
from collections.abc import Mapping
from typing import Any


def as_classes(given: Any) -> Any:
    """A recipe holds the classes as they were read, so that an audit needs no classes file."""
    from cxrgate.tables.memory import MemoryTable
    from cxrgate.task.classes import ClassSpec, parse_classes, read_classes_table

    if isinstance(given, str | os.PathLike):
        return parse_classes(str(given))
    if not isinstance(given, list | tuple):
        return list(read_classes_table(MemoryTable(given, "classes"), {}).values())
    if given and isinstance(given[0], Mapping):
        return [ClassSpec(**fields) for fields in given]
    return parse_classes(",".join(given))
