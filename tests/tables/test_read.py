import gzip
import io
import math

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrgate.errors import InputError
from cxrgate.tables.read import read_table
from cxrgate.tables.write import write_csv

CLEAN = "image,patient,Mass\n007,é1,0.25\n008,p2,\n009,p3,1\n"
CELLS = {"image": ["007", "008", "009"], "patient": ["é1", "p2", "p3"]}


def read(tmp_path, content, **options):
    path = tmp_path / "table.dat"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, **options)


def workbook(*sheets):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"sheet {number}")
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


ROWS = [["image", "patient", "Mass"], ["007", "é1", 0.25], ["008", "p2", None], ["009", "p3", 1]]
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.25", '"0,25"'),
    "percent": CLEAN.replace("0.25", "25%"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Labels of March\nExported by,radiology\n\n" + CLEAN,
    "padded title": "Patient,all,\n,,\n" + CLEAN,
    "title with a stray quote": '"Final" labels\n' + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("0.25", '"0,25"'),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "one row with trailing delimiters": CLEAN.replace("p2,", "p2,,,"),
    "end-of-file mark": CLEAN + "\x1a",
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "trailing delimiters below the header": CLEAN.replace("\n", ",\n").replace("Mass,", "Mass"),
    "pandas index": ",image,patient,Mass\n0,007,é1,0.25\n1,008,p2,\n5,009,p3,1\n",
    "pandas index twice": ",Unnamed: 0,image,patient,Mass\n0,0,007,é1,0.25\n1,1,008,p2,\n2,2,009,p3,1\n",
    "joined files": CLEAN.replace("009", "image,patient,Mass\n009"),
    "ids kept as text": CLEAN.replace("007", '="007"'),
    "xlsx": workbook(ROWS),
    "xlsx with a title": workbook([["Labels of March"], [], *[[None, *row] for row in ROWS]]),
    "parquet": parquet({**CELLS, "Mass": pa.array([0.25, None, 1], pa.float32()), "__index_level_0__": [4, 5, 6]}),
}


@pytest.mark.parametrize("expect", [(), ("image", "patient")])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, form, expect):
    table = read(tmp_path, SAVED[form], expect=expect)
    assert table.columns == ["image", "patient", "Mass"]
    assert {name: table.text(name) for name in CELLS} == CELLS
    assert table.numbers("Mass").tolist() == pytest.approx([0.25, math.nan, 1], nan_ok=True, abs=0)


def test_columns_are_found_whatever_their_case_spaces_or_underscores(tmp_path):
    table = read(tmp_path, "IMAGE_INDEX,Pleural thickening\na,1\n")
    assert table.find("path", "Image Index") == "IMAGE_INDEX"
    assert table.require("PleuralThickening") == "Pleural thickening"
    with pytest.raises(InputError, match="needs a column called 'mask'; its columns are IMAGE_INDEX, Pleural"):
        table.require("mask")


def test_an_error_names_the_row_that_an_editor_shows(tmp_path):
    table = read(tmp_path, 'Title\n\nimage,note,Mass\na,"two\nlines",0.5\n\nb,,NaN\n')
    with pytest.raises(InputError, match=r"table.dat, row 7, column 'Mass': 'NaN' is not a number"):
        table.numbers("Mass")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_keep_their_order_and_numbers_around_uneven_rows_and_cells_of_several_lines(tmp_path, end):
    text = 'Title\nimage,note\na,"1\n2"\n \nb,"3\n\n4",\nimage,note\n\nc,5" film\nd,,,'
    table = read(tmp_path, text.replace("\n", end), expect=["image"])
    assert table.text("image") == ["a", "b", "c", "d"]
    assert table.text("note") == [f"1{end}2", f"3{end}{end}4", '5" film', ""]
    assert [table.row_number(index) for index in range(4)] == [3, 6, 11, 12]


def test_a_cell_of_several_megabytes_is_read(tmp_path):
    long = "x" * 3_000_000
    assert read(tmp_path, "image,rle\n" + "a,1\n" * 200 + f"b,{long}\nc,{long},\n").text("rle")[-2:] == [long, long]


@pytest.mark.parametrize("value", ["nan", "inf", "1e999", "#DIV/0!", "0x10", "1,234.5", "1_0", "0.5 0.6"])
def test_what_is_no_finite_number_is_refused(tmp_path, value):
    with pytest.raises(InputError, match=r"row 3.*is not a number"):
        read(tmp_path, f"image;x\na;1\nb;{value}\n").numbers("x")


def test_long_numeric_ids_keep_every_digit(tmp_path):
    assert read(tmp_path, workbook([["image"], [123456789012345]])).text("image") == ["123456789012345"]
    assert (
        read(tmp_path, parquet({"image": [123456789012345.0, None], "x": [1, 2]})).text("image")[0] == "123456789012345"
    )
    assert read(tmp_path, "image\n" + "9" * 39).text("image") == ["9" * 39]


def test_the_sheet_with_the_expected_columns_is_the_table(tmp_path):
    assert len(read(tmp_path, workbook([["Read me"]], ROWS), expect=["image"])) == 3
    with pytest.raises(InputError, match="several sheets that could be the table: sheet 0, sheet 1"):
        read(tmp_path, workbook(ROWS, ROWS), expect=["image"])


def test_a_first_row_is_never_taken_for_a_title_of_wider_rows(tmp_path):
    with pytest.raises(InputError, match=r"row 2: .* has 3 cells where the header has 2"):
        read(tmp_path, "image,Mass\na,0,5\nb,0,7\n", expect=["image"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n , \n", "is empty"),
        ("image,a,b\nx,1,0\ny,1", r"row 3: 'y, 1' has 2 cells where the header has 3"),
        ("image,a\nx,1\ny,1,0\nz,0", r"row 3: 'y, 1, 0' has 3 cells"),
        ('image,note\nx,"open\ny,b\nz,c\n', "row 2: a quote is misplaced or never closed"),
        ('image,note\nx,a\ny, "open\nz,c\n', "row 3: a quote is misplaced or never closed"),
        ('image,note\nx,"open\ny,"b"\nz,c\n', "row 2: a quote is misplaced or never closed"),
        ('image,note\nx,"1\n2"\n\ny\n', "row 5: 'y' has 1 cell where"),
        (b"image\n\x81\n", "not text in a known encoding"),
        ("image,a,a\nx,1,0\n", "two columns called 'a'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "incomplete gzip"),
        (parquet(CELLS)[:-9], "damaged Parquet"),
        (workbook(ROWS)[:300], "damaged or locked workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not a table"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"gone.csv does not exist"):
        read_table(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_written_text_is_no_formula_and_numbers_stay_numbers():
    write_csv(stream := io.StringIO(), ["=h", "n"], [["=1+1", -1], ["@SUM(A1)", -0.5], [" +x", "-3"], ["\tx", None]])
    assert stream.getvalue() == "'=h,n\n'=1+1,-1\n'@SUM(A1),-0.5\n' +x,-3\n'\tx,\n"


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.text("=+-@'\",;|\t\r\n a1é", max_size=6).map(str.strip), min_size=1, max_size=5))
def test_what_is_written_reads_back_the_same(tmp_path_factory, texts):
    write_csv(stream := io.StringIO(), ["image", "text"], [[f"i{row}", text] for row, text in enumerate(texts)])
    assert read(tmp_path_factory.getbasetemp(), stream.getvalue()).text("text") == texts
