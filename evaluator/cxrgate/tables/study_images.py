"""The images of a table that labels studies, as CheXpert's test set does: each study is a folder, or one file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from cxrgate.tables.ids import match_ids, may_be_image
from cxrgate.tables.labels import Labels

_CHEXPERT_VIEW = re.compile(r"view[0-9]+_(frontal|lateral)\b", re.IGNORECASE)


def with_images(studies: Labels, names: Sequence[str], *, among: str) -> Labels:
    """One row an image, each with its study's labels. A study with none keeps its own row, as a missing image."""
    within: dict[str, list[str]] = defaultdict(list)
    for name in sorted(filter(may_be_image, names)):
        parts = re.split(r"[/\\]", name)
        for depth in range(1, len(parts) + 1):
            within["/".join(parts[:depth])].append(name)
    paths, column = list(within), studies.id_column
    places = match_ids(studies.table, column, paths, among=among)
    images = [
        (row, image)
        for row, (study, place) in enumerate(zip(studies.table.text(column), places, strict=True))
        for image in ([study] if place is None else within[paths[place]])
    ]
    labels = studies.take([row for row, _ in images])
    return replace(labels, table=labels.table.with_column(column, [image for _, image in images]))


def with_named_views(labels: Labels) -> Labels:
    """CheXpert gives the view in the name of each file."""
    found = map(_CHEXPERT_VIEW.search, labels.table.text(labels.path_column))
    views = [match[1].title() if match else "" for match in found]
    return replace(labels, attributes={"view": pa.chunked_array([views])} | labels.attributes) if any(views) else labels
