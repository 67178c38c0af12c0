"""Tells the faults that a retry may mend from bad input."""

import errno
import os

import duckdb

from cxrgate.sources.reading import is_outage

_PASSING = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.ENOLCK, errno.ETIMEDOUT, errno.ENOTCONN),
    *(errno.EMFILE, errno.ENFILE, errno.ENOMEM),
)


def may_pass(error: BaseException) -> bool:
    """Whether it comes from a full or failing volume, or from a store that is down."""
    if isinstance(error, ConnectionError):  # from the results' own store
        return error.errno == errno.EIO
    cause: BaseException | None = error
    while cause is not None:
        # Image sources give these numbers to lasting faults too, but with messages of their own.
        if isinstance(cause, OSError) and cause.errno in _PASSING and os.strerror(cause.errno) in str(cause):
            return True
        # DuckDB gives the system's message, and no number.
        if isinstance(cause, duckdb.Error) and any(os.strerror(number) in str(cause) for number in _PASSING):
            return True
        cause = cause.__cause__ or cause.__context__
    return is_outage(error)
