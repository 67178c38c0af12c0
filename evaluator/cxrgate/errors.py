"""Every error that a user can meet. A message names the cause and the fix."""

IN_JOB = "CXRGATE_IN_JOB"
"""Set for the steps of `cxrgate job`, in which a store that is down or full is a reason to retry, not bad input."""


class CxrgateError(Exception):
    """The root of the tree."""

    exit_status = 2


class InputError(CxrgateError):
    """A file, option or endpoint is wrong, and nothing was changed."""


class IncompleteError(CxrgateError):
    """Work stopped early. What was done is stored, and the same command carries on from there."""

    exit_status = 3
