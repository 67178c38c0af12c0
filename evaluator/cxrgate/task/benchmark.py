"""A task's cases, and how each gets its result: from a model, or from an import."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

if TYPE_CHECKING:
    from cxrgate.options import TaskOptions
    from cxrgate.store import Rows
    from cxrgate.store.columns import Columns
    from cxrgate.task.definition import Task
    from cxrgate.task.judged.judging import Judging
    from cxrgate.task.session import Session
    from cxrgate_common.v1 import gateway_pb2 as pb


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    """Subclass it to carry more. Paths are absolute, and plain text. Many cases are best kept as `CaseColumns`."""

    id: str
    patient: str | None = None
    site: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    images: tuple[str, ...] = ()
    """The files that go to the model."""
    truth_files: tuple[str, ...] = ()
    labels: Sequence[int | None] | bytes | None = None
    """Classification only: 1, 0 or None by class position. As bytes, any other value is unknown."""
    truth_sha256: str | None = None
    """Other tasks: a hash of what is asked and expected, which must not depend on where the files lie."""
    calls: int = 1
    stratum: str = ""
    """--limit spreads its sample evenly over these."""


class CaseFailedError(Exception):
    """This case has no result, through no choice of the model. The run goes on, and a rerun tries it again."""

    def __init__(self, message: str, *, by_endpoint: bool = False) -> None:
        super().__init__(message)
        self.by_endpoint = by_endpoint
        self.rows: Rows = {}
        """What is known of the case all the same, such as the size of its true mask."""


LeftOutKind = Literal["excluded", "other_view", "unpredicted_view", "unpredicted", "other_split"]
"""Why a listed case is not in a run: --exclude; --views; all its images are of views that have no prediction;
it has no prediction; or it is among unpredicted cases that look like another split of the data."""


CaseT = TypeVar("CaseT", bound=Case)


class CaseSet(ABC, Generic[CaseT]):
    """A task's files, read into cases. The constructor takes the task's options, and refuses bad input."""

    always_grouped: ClassVar[tuple[str, ...]] = ()
    """Attributes that are subgroups however many values they have."""
    never_grouped: ClassVar[tuple[str, ...]] = ()

    cases: Sequence[CaseT]
    settings: Mapping[str, str] = {}
    """All else that can change a result, but no path. A resume with other settings is refused by name."""
    reporting: Mapping[str, Any] = {}
    """Options that change a metric but no case's result, so that a finished run can take new values for them."""
    notes: Sequence[str] = ()
    """Sentences that are shown wherever the run's metrics are."""
    left_out: Mapping[LeftOutKind, Sequence[Case]] = {}
    """What the files list besides `cases`, in the same unit and with the same order of labels."""
    unpredicted: int = 0
    """Labelled images outside an imported predictions file."""
    judging: Judging | None = None
    """Set where judges score the results."""
    has_case_rows: bool = True
    """If not, cases that are kept as columns need not be made in order to be stored."""

    # Set by cxrgate once the files are read.
    task: Task
    options: TaskOptions

    def run_rows(self) -> Rows:
        """Stored once, when the run is created."""
        return {}

    def case_rows(self, case: CaseT) -> Rows:
        """Stored with the case before it has a result."""
        return {}


class Benchmark(CaseSet[CaseT]):
    """Cases to ask a model."""

    needs: ClassVar[Literal["chat", "classify", "segment", "detect"]]

    scoring_settings: ClassVar[tuple[str, ...]] = ()
    """Those of `settings` that change no call. A new run that differs from a stored one only in them makes none."""
    probe: str | None = None
    """Set by an audit, while it reruns the cases under that probe."""

    def adapt_to(self, model: pb.Model) -> None:
        """Adapts to what the model offers, before `cases`, `settings` and `notes` are read."""

    @abstractmethod
    async def play(self, case: CaseT, session: Session) -> Rows:
        """Asks the model, and returns rows by table, with no `run` or `case_id`; or raises CaseFailedError."""

    def scored_again(self, case: CaseT, stored: Rows) -> Rows:
        """The rows that differ under today's `scoring_settings`, from all that another run stored for the case."""
        return {}

    def reordered(self, case: CaseT, generator: random.Random) -> CaseT | None:
        """The case with its options shuffled, their images and the truth with them; None when it has no options."""
        return None


class Import(CaseSet[CaseT]):
    """Cases with results that were made elsewhere. `settings` must hold a hash of those results."""

    model: str
    warnings: Mapping[str, int] = {}
    """In how many cases `result_of` has met each doubt, to be logged at the end."""

    @abstractmethod
    def result_of(self, case: CaseT) -> Rows:
        """What `Benchmark.play` would have returned. A case with no result raises CaseFailedError."""


class ColumnImport(CaseSet[CaseT]):
    """An import in which every case has a result, and many are given at once."""

    model: str
    warnings: Mapping[str, int] = {}

    @abstractmethod
    def results_of(self, cases: Sequence[CaseT]) -> tuple[Rows, Columns]:
        """Both have `case_id`. The columns are of shared tables."""


AnyImport = Import[CaseT] | ColumnImport[CaseT]
