"""Find out whether a deployed chest X-ray model is fit to use. These names and `cxrgate.plugin` are public."""

from typing import TYPE_CHECKING, Any

from cxrgate.errors import CxrgateError, IncompleteError, InputError
from cxrgate.options import Generation, Model

if TYPE_CHECKING:
    from cxrgate.api.results import Results, Run, Verdict

__all__ = ["CxrgateError", "Generation", "IncompleteError", "InputError", "Model", "Results", "Run", "Verdict"]


def __getattr__(name: str) -> Any:
    # On first use, since the command line imports this package and --help must be quick.
    if name in __all__:
        from cxrgate.api import results

        return getattr(results, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
