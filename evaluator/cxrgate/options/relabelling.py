"""What a user chooses about a label file that is read for a stored run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from cxrgate.options.declaration import Option


@dataclass(frozen=True, kw_only=True)
class ReadsOptions:
    id_column: Annotated[str | None, Option("The column of ids, if its name is unusual.", "COLUMN")] = None
    uncertain: Annotated[
        Literal["ignore", "negative", "positive"] | None,
        Option("How to count a label of -1. By default as the run did."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class RelabelOptions(ReadsOptions):
    name: Annotated[str | None, Option("For the new run; by default RUN-relabelled.", "RUN")] = None
    labels_from: Annotated[
        Literal["list", "columns"] | None, Option("Which labels count, where a file has a list and columns.")
    ] = None
    readers: Annotated[
        Literal["majority", "any", "all"] | None, Option("Who must have marked a finding. By default as in the run.")
    ] = None
    adjudicator: Annotated[Sequence[str], Option("A reader whose label settles a case. Repeatable.", "NAME")] = ()
