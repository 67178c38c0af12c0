"""The row `conversations` at CheXpercept's own size, once. A request costs Inspect AI more in a longer run."""

import functools

from benchmarks.rows import conversations

measure = functools.partial(conversations.measure, per_cell=100, repeats=1)
