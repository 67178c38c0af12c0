"""The declines that a table of predictions states, in its column `declined`."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cxrgate.runs.export import DECLINED, other_images_column
from cxrgate.store import Row
from cxrgate.tables.predictions import Predictions
from cxrgate.task.session import decline_reason

_NO = {"", "0", "0.0", "false", "no", "n", "none", "null", "na", "n/a", "nan", "-"}
_YES = {"1", "1.0", "true", "yes", "y"}


class StatedDeclines:
    """A row's decline covers the classes that it leaves blank, since a chat model may refuse only some."""

    def __init__(self, predictions: Predictions, columns: Sequence[str], scores: NDArray[np.float64]) -> None:
        table = predictions.table
        column = table.find(DECLINED)
        column = None if column in columns else column
        others = [table.find(other_images_column(name)) for name in columns]
        self.columns = [column, *map(table.find, map(other_images_column, predictions.score_columns))]
        """Those that are no class."""
        self._reasons = {
            row: decline_reason("" if text.lower() in _YES else text)
            for row, text in enumerate(table.text(column) if column else ())
            if text.lower() not in _NO
        }
        rows = list(self._reasons)
        if column and len(whole := np.flatnonzero(~np.isnan(scores[rows]).any(axis=1))):
            problem = (
                "says that the row was declined, but it has a score for every class. Blank the scores or this cell"
            )
            raise table.error(rows[whole[0]], column, problem)
        # As `cxrgate export` writes them: on a scale of 0 to 1, for a study that has only some images declined.
        blank = np.full(len(table), np.nan)
        self._others = np.column_stack([table.numbers(name) if name else blank for name in others]) if rows else blank
        for name, values in zip(others, self._others.T if rows else (), strict=False):
            if name and len(outside := np.flatnonzero((values < 0) | (values > 1))):
                raise table.error(int(outside[0]), name, "is outside [0, 1]. Correct it, or leave the cell blank")

    def of_cases(self, members: Sequence[Sequence[int]], scores: NDArray[np.float64]) -> Mapping[int, Row]:
        """Rows of stored_declines by the case's place. `members` has each case's rows of the table, -1 for none."""
        found: dict[int, Row] = {}
        for place, rows in enumerate(members):
            # An image with no prediction leaves the study's score missing, however a policy counts declines.
            if -1 not in rows and (declined := [row for row in rows if row in self._reasons]):
                others = np.fmax.reduce(np.vstack([scores[list(rows)], self._others[declined]]))
                known = [None if np.isnan(score) else score for score in others.tolist()]
                has_any = any(score is not None for score in known)
                found[place] = {"reason": self._reasons[declined[0]], "other_scores": known if has_any else None}
        return found

    def __bool__(self) -> bool:
        return bool(self._reasons)
