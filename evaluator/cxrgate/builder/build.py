"""`cxrgate build`: read the table, plan the cases, draw their pictures, and put the folder in place."""

import hashlib
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from cxrgate.builder import folder as files
from cxrgate.builder.paths import LESION_FREE, REVISION_FREE, REVISION_REQUIRED
from cxrgate.builder.pictures import draw
from cxrgate.builder.plan import plan_cases, study
from cxrgate.builder.questions import Case, Entry, path_of, questions_of
from cxrgate.builder.review import Review, earlier_decisions, publish
from cxrgate.builder.sources import Source, load_radiograph, read_sources
from cxrgate.sources.paths import InputPath
from cxrgate_common import imaging

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

PATHS = (REVISION_REQUIRED, REVISION_FREE, LESION_FREE)


@dataclass(frozen=True)
class Built:
    """Counts of the cases as built, whatever a review has set aside."""

    paths: dict[str, int]
    whole: dict[str, int]  # cases with no question left out
    questions: int
    left_out: dict[str, int]  # questions, by reason
    review: Review


def build_benchmark(table: InputPath, folder: Path, *, seed: int = 0, size: int = 1024) -> Built:
    """`size` is the pictures' longer side. Decisions on an earlier build in `folder` hold for unchanged cases."""
    sources = read_sources(table)
    named = (file.path for each in sources for file in (each.image, each.lungs, each.heart, *each.masks) if file)
    with files.replacing(folder, [path for path in (table, *named) if isinstance(path, Path)]) as staging:
        history = earlier_decisions(folder)
        log.info("Measuring %d lesions.", sum(bool(source.lesion) for source in sources))
        lesions = _each(lambda source: study(source, seed, size), [source for source in sources if source.lesion])
        planned = plan_cases(lesions, [source for source in sources if not source.lesion], seed, size)
        log.info("Drawing %d pictures.", sum(len(case.pictures) for _, case in planned))
        keyed = _keyed(planned)
        entries = _each(lambda key: _write_case(*keyed[key], staging / files.PICTURES / key, size), list(keyed))
        cases = dict(zip(keyed, entries, strict=True))
        record = {"built_by": files.BUILT_BY, "seed": seed, "size": size, "reviewed": False}
        review = publish(staging, cases, history, record)
    changed = {d["case"] for d in history if d["case"] in cases} - {
        d["case"] for d in history if cases.get(d["case"], {}).get("fingerprint") == d["fingerprint"]
    }
    if changed:
        log.warning("%d reviewed cases have changed, and need a new review.", len(changed))
    paths = Counter(map(path_of, entries))
    whole = Counter(path_of(entry) for entry in entries if not entry["left_out"])
    if not paths[LESION_FREE]:
        log.warning("No image is lesion-free, so always answering Yes passes detection. Add rows with no lesion.")
    return Built(
        paths={path: paths[path] for path in PATHS},
        whole={path: whole[path] for path in PATHS},
        questions=sum(len(questions_of(entry)) for entry in entries),
        left_out=dict(Counter(reason for entry in entries for reason in entry["left_out"].values()).most_common()),
        review=review,
    )


def _each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return list(pool.map(work, items))


def _keyed(planned: list[tuple[Source, Case]]) -> dict[str, tuple[Source, Case]]:
    """Keys that are safe as folder names anywhere, with the lesion before the first underscore."""
    keyed = {}
    seen: Counter[str] = Counter()
    for source, case in sorted(planned, key=lambda pair: (pair[0].name, pair[1].lesion)):
        key = f"{_slug(case.lesion) or 'lesion'}_{_slug(PurePosixPath(source.name).stem) or 'image'}"
        seen[key] += 1
        keyed[key if seen[key] == 1 else f"{key}_{seen[key]}"] = source, case
    return dict(sorted(keyed.items()))


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:48].strip("-")


def _write_case(source: Source, case: Case, place: Path, size: int) -> Entry:
    radiograph = load_radiograph(source, size)
    # The fingerprint covers what a reviewer judges, so it ignores how a PNG library compresses.
    digest = hashlib.sha256(json.dumps(case.entry).encode())
    for name, (outline, points) in case.pictures.items():
        pixels = draw(radiograph, outline, points)
        digest.update(pixels.tobytes())
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_bytes(imaging.encode_png(pixels))
    entry: Entry = {"lesion": case.lesion, "patient": source.patient or source.name, "image": source.name}
    if source.site:
        entry["site"] = source.site
    entry |= {"attributes": source.attributes, "contour_qa": None, "attribute_extraction_qa": None}
    # The letter keeps a spreadsheet from taking the fingerprint for a number.
    return entry | case.entry | {"left_out": case.left_out, "fingerprint": f"f{digest.hexdigest()[:12]}"}
