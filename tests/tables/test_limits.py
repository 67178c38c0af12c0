"""A table past a limit is refused before it fills the memory, and one at the limit is read."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cxrgate.errors import InputError
from cxrgate.tables import limits
from cxrgate.tables.read import read_table

MIB = 2**20
# The caps are the kernel's, set once the libraries are loaded: reading any of these files whole would pass them.
CAPPED = """
import json, pathlib, re, resource, sys, time
import pyarrow.parquet, python_calamine
from cxrgate.errors import InputError
from cxrgate.tables.read import read_table

def megabytes(name):
    return int(re.search(name + r":\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) // 1024

resource.setrlimit(resource.RLIMIT_DATA, ((megabytes("VmData") + 600) * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 30,) * 2)
said = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        said[path.name] = f"{len(read_table(path))} rows"
    except InputError as error:
        said[path.name] = str(error)
print(json.dumps(said | {"peak": megabytes("VmHWM")}))
"""


def repeated(start, piece, times):
    """Members of a gzip file are read one after another, so a large one is quick to make."""
    return gzip.compress(start) + gzip.compress(piece) * times


def workbook(cells=(), change=lambda name, data: data, hidden=(), extra=None):
    book = openpyxl.Workbook()
    book.active.title = "Labels"
    for row in (["image", "Mass"], ["a", 1], ["b", 0]):
        book.active.append(row)
    notes = book.create_sheet("Notes")
    notes.sheet_state = "hidden"
    for sheet, addresses in ((book.active, cells), (notes, hidden)):
        for address in addresses:
            sheet[address] = " "
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        parts = {name: change(name, old.read(name)) for name in old.namelist()} | (extra or {})
        for name, data in parts.items():
            new.writestr(name, data)
    return file.getvalue()


def with_rows(xml):
    return lambda name, data: data.replace(b"</sheetData>", xml + b"</sheetData>") if "sheet1" in name else data


def declaring(size):
    data = bytearray(workbook())
    place = data.index(b"PK\x01\x02") + 24
    data[place : place + 4] = size.to_bytes(4, "little")
    return bytes(data)


def parquet(column):
    pq.write_table(pa.table({"image": column}), file := io.BytesIO(), compression="zstd", store_schema=False)
    return file.getvalue()


def one_text(length, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), ["x" * length])


FILES = {
    "one line": (lambda: repeated(b"", b"a" * MIB, 4000), "a line of more than 4 MiB"),
    "long lines": (lambda: repeated(b"a,b\n", b"1," + b"a" * 8 * 2**17 + b"\n", 4000), "more than 1 GiB"),
    "short rows": (lambda: repeated(b"a,b\n", b"1,2\n" * MIB, 200), "more than 5,000,000 rows"),
    "many cells": (lambda: repeated(b"", (b"1," * 999 + b"1\n") * 500, 900), "more than 50,000,000 cells"),
    "blank lines": (lambda: b",".join(b"c%d" % n for n in range(900)) + b"\n" * MIB, "more than 50,000,000 cells"),
    "wide": (lambda: (b"1," * 100_000 + b"\n") * 20, "more than 20,000 columns"),
    "far corner": (lambda: workbook(["XFD1048576"]), "the sheet 'Labels' reaches as far as XFD1048576,"),
    "far below": (lambda: workbook(["B1048576"]), "reaches as far as B1048576,"),
    "two strays": (lambda: workbook(["A9000", "ZZZ2"]), "reaches as far as A9000 and ZZZ2,"),
    "no address": (lambda: workbook(change=with_rows(b'<row r="1048576"><c><v>1</v></c></row>')), "A1048576"),
    "hidden stray": (lambda: workbook(hidden=["XFD1048576"]), "2 rows"),
    "far format": (lambda: workbook(change=with_rows(b'<row r="1048576"><c r="Z1048576" s="0"/></row>')), "2 rows"),
    "large zip": (lambda: declaring(2**31), "more than 1 GiB"),
    "long cell": (lambda: workbook(change=with_rows(b" " * 5 * MIB)), "a cell of more than 4 MiB"),
    "shared text": (
        lambda: workbook(
            change=with_rows(b'<row><c t="s"><v>0</v></c></row>' * 5000),
            extra={"xl/sharedStrings.xml": b"<sst><si><t>" + b"x" * MIB + b"</t></si></sst>"},
        ),
        "more than 1 GiB",
    ),
    "parquet rows": (lambda: parquet(pa.nulls(5_000_001, pa.int8())), "more than 5,000,000 rows"),
    "parquet text": (lambda: parquet(one_text(100_000, 50_000)), "more than 1 GiB"),
    "parquet lists": (lambda: parquet(pa.ListArray.from_arrays([0, 50_000], one_text(100_000, 50_000))), "1 GiB"),
    "parquet cell": (lambda: parquet(one_text(5 * MIB, 1)), "a cell of more than 4 MiB"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps and the peak are Linux's")
def test_files_past_a_limit_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    for name, (make, _) in FILES.items():
        (tmp_path / name).write_bytes(make())
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout)
    assert {name: said[name] for name, (_, expected) in FILES.items() if expected not in said[name]} == {}
    assert said["peak"] < 300


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_line_breaks_and_commas_within_a_report_are_no_rows_or_cells(tmp_path, monkeypatch, end):
    monkeypatch.setattr(limits, "MOST_ROWS", 3)
    monkeypatch.setattr(limits, "MOST_CELLS", 8)
    path, row = tmp_path / "reports.csv", f'a,"{f"clear, normal,{end}" * 9}"{end}'
    path.write_bytes(f"id,report{end}{row * 3}".encode())
    assert len(read_table(path)) == 3
    path.write_bytes(f"id,report{end}{row * 4}".encode())
    with pytest.raises(InputError, match="more than 3 rows"):
        read_table(path)


def test_a_line_at_the_limit_is_read_whatever_it_holds(tmp_path):
    path, cell = tmp_path / "outline.tsv", "1," * (2 * MIB - 1)
    path.write_text(f"id\tpoints\na\t{cell}\n")
    assert read_table(path).text("points") == [cell]
    path.write_text(f"id\tpoints\nab\t{cell}\n")
    with pytest.raises(InputError, match="a line of more than 4 MiB"):
        read_table(path)


def test_parquet_of_several_row_groups_reads_as_its_values(tmp_path):
    columns = {
        "text": pa.array(["a", None, "b"], pa.large_string()),
        "category": pa.array(["x", "y", "x"]).dictionary_encode(),
        "numbered": pa.array([3, 4, 3]).dictionary_encode(),
        "bytes": [b"p", b"q", b"p"],
        "uuid": pa.array([bytes([255] * 16), None, None], pa.uuid()),
        "list": [["mass", "nodule"], [], ["mass"]],
        "struct": [{"side": "left"}, None, {"side": "right"}],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", row_group_size=2)
    table = read_table(tmp_path / "t.parquet")
    assert list(map(table.text, table.columns)) == [
        ["a", "", "b"],
        ["x", "y", "x"],
        ["3", "4", "3"],
        ["p", "q", "p"],
        ["ffffffff-ffff-ffff-ffff-ffffffffffff", "", ""],
        ["['mass', 'nodule']", "[]", "['mass']"],
        ["{'side': 'left'}", "", "{'side': 'right'}"],
    ]
