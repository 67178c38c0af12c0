"""What a user chooses about an audit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cxrgate.options import Option, RunOptions, TableSource
from cxrgate.options.declaration import as_location, as_table
from cxrgate.sources.locations import is_url

_PROBES = "Any of repeat, blank, other_patient, reordered, noise, jpeg, resolution, gamma; or none. By default all."
_SAMPLE = "How many cases each probe asks again. By default 100, and up to 1,600 while a probe is unsettled."
_LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".lst", ".gz", ".parquet", ".xlsx")
_TRAIN = "A folder or URL of training images, or a list of them or their patients."


def _probes(given: str | Sequence[str]) -> list[str]:
    names = re.split(r"[,\s]+", given) if isinstance(given, str) else given
    return [name for name in names if name not in ("", "none")]


def _train(given: Any) -> tuple[TableSource | str, ...]:
    items = given if isinstance(given, list | tuple) else [given]
    return tuple(as_location(item) if _is_folder_url(item) else as_table(item, "train") for item in items)


def _is_folder_url(item: Any) -> bool:
    return isinstance(item, str) and is_url(item) and not item.lower().endswith(_LIST_SUFFIXES)


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    sample: Annotated[int | None, Option(_SAMPLE, "N", minimum=1)] = None
    seed: Annotated[int, Option("For the sample, the shuffles and the noise.", minimum=0)] = 0
    probes: Annotated[Sequence[str] | None, Option(_PROBES, "A,B", convert=_probes, typed_as=str)] = None
    leakage: Annotated[bool, Option("Screen for copies and shared patients.")] = True
    train: Annotated[Sequence[TableSource | str], Option(_TRAIN, "PATH", convert=_train, typed_as=list[str])] = ()
    concurrency: Annotated[int, Option("The most cases in flight.", "N", minimum=1)] = RunOptions.concurrency
