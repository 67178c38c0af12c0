"""Damaged files are either read or refused in one line: never a crash."""

import csv
import gzip
import io
import random

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cxrgate.errors import InputError
from cxrgate.tables.options import LabelOptions
from cxrgate.tables.predictions import Predictions
from cxrgate.tables.sites import read_sites
from cxrgate.task.classes import parse_classes
from support.label_files import LAYOUTS, MIMIC_METADATA

ROUNDS = 120
SPLINTERS = [
    b",",
    b";",
    b'"',
    b"\n",
    b"\r",
    b"\t",
    b"\0",
    b"\xff",
    b"\x81",
    b"|",
    b"[",
    b"-",
    b"e999",
    b"nan",
    b"/",
    b".",
]


def read_labels(path):
    read_sites(path, LabelOptions(), images=None, metadata=None)


def read_predictions(path):
    predictions = Predictions(path)
    predictions.scores(predictions.score_columns)


SAMPLES = {
    **{name: (text, read_labels) for name, text in LAYOUTS.items()},
    "manifest": ("site,labels,images\nnorth,plain.csv,a\nsouth,nih.csv,b\n", read_labels),
    "predictions": ("image,prob_Mass,Nodule\na.png,0.25,1e-3\nb.png,,1\n", read_predictions),
    "classes": (
        "class,seen,training_count,training_images,threshold\nMass,seen,345,142928,0.2\nBulla,unseen,,,\n",
        lambda path: parse_classes(str(path)),
    ),
}


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 6])):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 1, 1, 5, 40, len(data)])
        data[start:end] = chance.choice([b"", chance.choice(SPLINTERS), chance.randbytes(1), data[start:end] * 2])
    return bytes(data)


def as_xlsx(text):
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(text)):
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_parquet(text):
    pq.write_table(pa.Table.from_pylist(list(csv.DictReader(io.StringIO(text)))), file := io.BytesIO())
    return file.getvalue()


def fuzz(path, data, read, seed):
    chance = random.Random(seed)
    path.write_bytes(data)
    read(path)
    refusals = []
    for _ in range(ROUNDS):
        path.write_bytes(damaged(data, chance))
        try:
            read(path)
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert [text for text in refusals if len(text.splitlines()) > 1 or len(text) > 1200] == []


@pytest.mark.parametrize("sample", SAMPLES)
def test_damaged_text_is_read_or_refused(tmp_path, sample):
    (tmp_path / "metadata.csv").write_text(MIMIC_METADATA)
    (tmp_path / "plain.csv").write_text(LAYOUTS["plain"].replace("south", "north"))
    (tmp_path / "nih.csv").write_text(LAYOUTS["nih"])
    text, read = SAMPLES[sample]
    fuzz(tmp_path / "file.csv", text.encode(), read, sample)


@pytest.mark.parametrize(
    "encode",
    [as_xlsx, as_parquet, lambda text: gzip.compress(text.encode(), mtime=0), lambda text: text.encode("utf-16")],
    ids=["xlsx", "parquet", "gzip", "utf-16"],
)
def test_a_damaged_container_is_read_or_refused(tmp_path, encode):
    fuzz(tmp_path / "file", encode(LAYOUTS["plain"]), read_labels, 0)
