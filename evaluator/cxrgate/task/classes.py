"""Which classes to evaluate and what is known of each: from presets, a list of names or a classes file."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from cxrgate.errors import InputError
from cxrgate.options import EVERY_CLASS, PerClass, TableSource
from cxrgate.options.per_class import out_of_range
from cxrgate.phrasing import some
from cxrgate.sources.locations import is_url
from cxrgate.sources.paths import as_path
from cxrgate.tables import vocabulary
from cxrgate.tables.read import read_table
from cxrgate.tables.table import Table
from cxrgate_common.labels import label_key

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassSpec:
    name: str
    prompt_name: str
    model_label: str
    seen: bool | None = None
    training_count: int | None = None
    training_images: int | None = None
    threshold: float | None = None
    prevalence: float | None = None


_PLAIN_ENGLISH = {
    label_key(name): prompt_name
    for name, prompt_name in {
        "Normal": "no finding",
        "pneumoperitoneo": "pneumoperitoneum",
        "aortic atheromatosis": "aortic atherosclerosis",
        "alveolar pattern": "alveolar opacities",
        "hypoexpansion": "low lung volumes",
        "Infarction": "pulmonary infarction",
        "Adenopathy": "lymphadenopathy",
        "Effusion": "pleural effusion",
    }.items()
}
_FILE_COLUMNS = (
    *("class", "prompt_name", "model_label", "seen"),
    *("training_count", "training_images", "threshold", "prevalence"),
)
_SEEN = {
    **dict.fromkeys(["seen", "true", "yes", "1", "1.0"], True),
    **dict.fromkeys(["unseen", "false", "no", "0", "0.0"], False),
}
_COUNT = re.compile(r"([0-9]{1,15}|[1-9][0-9]{0,2}(?:[,. '\u00a0\u202f][0-9]{3}){1,4})(?:[.,]0{1,2})?")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx")


def named(name: str, **facts: Any) -> ClassSpec:
    # An abbreviation such as ILD keeps its capitals.
    words = [word.lower() if word.istitle() else word for word in name.replace("_", " ").split()]
    return ClassSpec(name, _PLAIN_ENGLISH.get(label_key(name), " ".join(words)), name, **facts)


PRESETS = {
    "cxr-lt-2026": [
        named(name, seen=True, training_count=count, training_images=vocabulary.CXR_LT_2026_TRAINING_IMAGES)
        for name, count in vocabulary.CXR_LT_2026.items()
    ],
    "cxr-lt-2026-unseen": [named(name, seen=False) for name in vocabulary.CXR_LT_2026_UNSEEN],
}


def parse_classes(text: str) -> list[ClassSpec]:
    """Presets, classes files and names, joined by commas. A file adds to what an earlier item said of a class."""
    chosen: dict[str, ClassSpec] = {}
    for item in [text] if _is_file(text) else [item.strip() for item in text.split(",") if item.strip()]:
        if item.casefold() in PRESETS:
            chosen |= {label_key(spec.name): spec for spec in PRESETS[item.casefold()]}
        elif _is_file(item) or item.casefold().endswith(_TABLE_SUFFIXES):
            chosen |= read_classes_table(as_path(item), chosen)
        elif label_key(item).startswith("cxrlt"):
            raise InputError(f"There is no preset called {item!r}. Choose from {some(list(PRESETS))}.")
        else:
            chosen.setdefault(label_key(item), named(item))
    if not chosen:
        raise InputError(f"--classes names no class. Give {some(list(PRESETS))}, names joined by commas, or a file.")
    return list(chosen.values())


def _is_file(text: str) -> bool:
    try:
        return (is_url(text) and "," not in text) or Path(text).is_file()
    except OSError:  # a list of classes can be longer than any file name
        return False


def classes_of(names: Sequence[str]) -> list[ClassSpec]:
    """A label file's own classes. If they include all of a preset's, they get what the preset knows of them."""
    keys = {label_key(name) for name in names}
    presets = [{label_key(spec.name): spec for spec in preset} for preset in PRESETS.values()]
    known = {key: spec for preset in presets if keys >= preset.keys() for key, spec in preset.items()}
    return spelled_as([known.get(label_key(name)) or named(name) for name in names], names)


def spelled_as(specs: Sequence[ClassSpec], names: Sequence[str]) -> list[ClassSpec]:
    spelling = {label_key(name): name for name in names}
    return [replace(spec, name=spelling.get(label_key(spec.name), spec.name)) for spec in specs]


def classes_for(
    asked: Sequence[ClassSpec] | None, labelled: Sequence[str], synonyms: Mapping[str, Sequence[str]]
) -> list[ClassSpec]:
    """Those asked for, or else the label file's own. RSNA's `Target` may be asked for as `Pneumonia`."""
    specs = spelled_as(asked, labelled) if asked else classes_of(labelled)
    for name in labelled:
        if not (others := synonyms.get(label_key(name))):
            continue
        places = {spec.name if spec.name in labelled else label_key(spec.name): at for at, spec in enumerate(specs)}
        place = next((places[key] for key in (name, *map(label_key, others)) if key in places), None)
        if place is not None:
            spec = specs[place]
            # No model should be asked whether it sees a target.
            prompt_name = named(others[0]).prompt_name if spec.prompt_name == "target" else spec.prompt_name
            specs[place] = replace(spec, name=name, prompt_name=prompt_name)
    return specs


def with_offered_labels(
    specs: Sequence[ClassSpec], synonyms: Mapping[str, Sequence[str]], offered: Sequence[str]
) -> list[ClassSpec]:
    """A class that a model or its predictions lack takes the first of its synonyms that they have."""
    keys = {label_key(name) for name in offered}
    free = keys - {label_key(spec.model_label) for spec in specs}
    changed = []
    for spec in specs:
        key = label_key(spec.model_label)
        label = next((name for name in synonyms.get(key, ()) if key not in keys and label_key(name) in free), None)
        if label:
            log.info("The class %s is scored by the model's %s.", spec.name, label)
        changed.append(replace(spec, model_label=label) if label else spec)
    return changed


class ClassValues(Protocol):
    """A task's options, as far as they give numbers for each class."""

    @property
    def threshold(self) -> PerClass: ...

    @property
    def prevalence(self) -> PerClass: ...


def with_settings(specs: Sequence[ClassSpec], options: ClassValues) -> list[ClassSpec]:
    return with_values(with_values(specs, "threshold", options.threshold), "prevalence", options.prevalence)


def with_values(specs: Sequence[ClassSpec], field: str, given: PerClass) -> list[ClassSpec]:
    """A value for one class wins over one for every class, and that over a classes file's."""
    keys = {label_key(spec.name) for spec in specs}
    for name, value in given.items():
        if name != EVERY_CLASS and label_key(name) not in keys:
            names = some([spec.name for spec in specs], 40)
            raise InputError(f"--{field} {name}={value:g} names no class of this run. Choose from {names}.")
    values = {label_key(name): value for name, value in given.items()}
    changed = []
    for spec in specs:
        change: dict[str, Any] = {field: values.get(label_key(spec.name), given.get(EVERY_CLASS, getattr(spec, field)))}
        changed.append(replace(spec, **change))
    return changed


def read_classes_table(path: TableSource, earlier: dict[str, ClassSpec]) -> dict[str, ClassSpec]:
    table = read_table(path, expect=_FILE_COLUMNS)
    name_column = table.require("class")
    columns = {column: field for field in _FILE_COLUMNS[1:] if (column := table.find(field))}
    if unknown := [column for column in table.columns if column != name_column and column not in columns]:
        raise InputError(f"{path} has columns that are not known: {some(unknown)}. Use {some(_FILE_COLUMNS)}.")
    facts = {field: _facts(table, column, field) for column, field in columns.items()}
    specs: dict[str, ClassSpec] = {}
    for index, name in enumerate(table.text(name_column)):
        key = label_key(name)
        if not key or key in specs:
            raise table.error(index, name_column, "cannot name a class. Give each class one row, with its name")
        stated = {field: values[index] for field, values in facts.items() if values[index] is not None}
        spec = specs[key] = replace(earlier.get(key) or named(name), **stated)
        if spec.training_count is not None and (spec.training_images or 0) < max(spec.training_count, 1):
            raise table.error(
                index, name_column, "needs training_images, the size of the training set, to go with its training_count"
            )
    return specs


def _facts(table: Table, column: str, field: str) -> list[Any]:
    """None for a blank."""
    facts: list[Any] = []
    numbers = table.numbers(column).tolist() if field in ("threshold", "prevalence") else []
    for index, text in enumerate(table.text(column)):
        if not text:
            facts.append(None)
        elif numbers:
            if problem := out_of_range(field, numbers[index]):
                raise table.error(index, column, problem)
            facts.append(numbers[index])
        elif field == "seen":
            if text.casefold() not in _SEEN:
                raise table.error(index, column, "is neither 'seen' nor 'unseen'")
            facts.append(_SEEN[text.casefold()])
        elif field.startswith("training_"):
            if not (count := _COUNT.fullmatch(text)):
                raise table.error(index, column, "is not a whole number of images")
            facts.append(int(re.sub("[^0-9]", "", count[1])))
        else:
            facts.append(text)
    return facts
