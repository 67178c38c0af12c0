"""The files of a built benchmark, and how they are replaced without losing anything else."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cxrgate import outputs
from cxrgate.errors import InputError
from cxrgate.stopping import removing

CASES = "chexpercept.json"
PICTURES = "chexpercept"
BUILD = "build.json"
REJECTED = "rejected.json"
DECISIONS = "review.json"
REVIEW_PAGE = "review.html"
BUILT_BY = "cxrgate build"
_STAGING = ".cxrgate-building"


def read_json(path: Path) -> dict[str, Any]:
    """Empty for a file that is not there."""
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged. Restore it, or build again into a new folder.")
    return content


def write_text(path: Path, text: str) -> None:
    with outputs.replacing(path) as draft:
        draft.write_bytes(text.encode())


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")


def is_build(folder: Path) -> bool:
    with suppress(InputError):
        return (folder / BUILD).is_file() and read_json(folder / BUILD).get("built_by") == BUILT_BY
    return False


@contextmanager
def replacing(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yields a place to build in. Only a build that succeeds replaces the earlier one, and only its own files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new or empty folder for the benchmark.")
    existed = folder.exists()
    if existed and not is_build(folder) and any(path.name != _STAGING for path in folder.iterdir()):
        raise InputError(f"{folder} holds files that `cxrgate build` did not make. Name a new or empty folder.")
    if existed:
        _protect(folder, inputs)
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        with removing(staging):
            (staging / "new").mkdir(parents=True)
            yield staging / "new"
            # With no question file in between, a kill here cannot leave old answers beside new pictures.
            (folder / CASES).unlink(missing_ok=True)
            for made in sorted((staging / "new").iterdir(), key=lambda path: (path.name != BUILD, path.name == CASES)):
                if (folder / made.name).is_dir():
                    (folder / made.name).rename(staging / made.name)
                made.replace(folder / made.name)
    finally:
        if not existed and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def _protect(folder: Path, inputs: Iterable[Path]) -> None:
    """A new build replaces the earlier one's whole folder of pictures, with whatever was put there since."""
    replaced = [(folder / name).resolve() for name in (PICTURES, CASES, BUILD, REJECTED, DECISIONS, REVIEW_PAGE)]
    for path in inputs:
        if any(map(path.resolve().is_relative_to, replaced)):
            raise InputError(f"This build reads {path}, and would overwrite it; move it, or name a new folder.")
    for path in (*replaced, *(path for path in (folder / PICTURES).rglob("*") if path.suffix != ".png")):
        outputs.refuse_overwriting(path)
