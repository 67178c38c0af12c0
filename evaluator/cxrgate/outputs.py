"""Files that a command writes: where they may go, and how they appear whole."""

import contextlib
import os
import secrets
from collections.abc import Iterable, Iterator
from pathlib import Path

from cxrgate.errors import InputError
from cxrgate.stopping import removing

_DUCKDB_MAGIC = slice(8, 12), b"DUCK"


def refuse_overwriting(out: Path, inputs: Iterable[Path | str] = (), what: str = "an input of this command") -> None:
    """Refuses an output that is one of `inputs`, under any name or link, or is part of any DuckDB database."""
    if any(is_same_file(out, path) for path in inputs):
        raise overwriting(out, what)
    real = Path(os.path.realpath(out))
    if real.parent.suffix == ".journal" or first_bytes(real).startswith((b'{"format":1,"run":', b'{"format":2,"run":')):
        raise overwriting(out, "part of a database's journal")
    place, magic = _DUCKDB_MAGIC
    if first_bytes(real.with_suffix("") if real.suffix == ".wal" else real)[place] == magic:
        raise overwriting(out, "a database")


def overwriting(out: Path, what: str) -> InputError:
    return InputError(f"{out} is {what}, and cxrgate will not overwrite it; give the output a name of its own.")


def is_same_file(one: Path, other: Path | str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return one.samefile(other)
    return False


def first_bytes(path: Path) -> bytes:
    """Enough to tell a format by. A pipe or a device is not opened."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(256)
    return b""


@contextlib.contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yields a draft to write. An earlier file stays until the new one is complete."""
    with removing(out.with_name(f".{secrets.token_hex(4)}.draft")) as draft:
        yield draft
        draft.replace(out)
