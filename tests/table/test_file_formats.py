"""Parquet, Excel, ZIP and ARFF input."""

import io
import os
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt
from example_table import EXPECTED, TABLE


def test_all_unnamed_index_levels_are_dropped(read_columns):
    frame = pd.DataFrame({"x": [1, 2, 3]}, pd.MultiIndex.from_arrays([[0, 0, 1], ["a", "b", "a"]]))
    assert read_columns(frame.to_parquet()) == read_columns(frame.to_csv()) == {"x": [1, 2, 3]}


def test_parquet_values_are_not_parsed(read_columns):
    columns = {"code": ["007", " NA", "NA"], "size": [1.234, -999, 2], "tags": [[1], [], None]}
    columns["time"] = [datetime(2024, 1, 1, tzinfo=UTC)] * 3
    table, environment = pa.table(columns), dict(os.environ)
    pq.write_table(
        table.set_column(3, "time", table["time"].cast(pa.timestamp("us", "+05:30"))), stream := io.BytesIO()
    )
    assert read_columns(stream.getvalue(), decimal=",") == columns
    assert read_columns(stream.getvalue(), missing=["NA", "-999"]) == columns | {
        "code": ["007", " NA", None],
        "size": [1.234, None, 2],
    }
    assert dict(os.environ) == environment


def make_workbook(write_cells):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as workbook:
        write_cells(workbook, workbook.add_worksheet())
    return stream.getvalue()


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_typed_cells_are_not_parsed_again(read_columns, options):
    def write_cells(_, sheet):
        sheet.write_column("A1", ["mixed", 1.234, "1,5"])
        sheet.write_column("B1", ["typed", 1.234, 2.345])

    assert read_columns(make_workbook(write_cells), **options) == {"mixed": [1.234, 1.5], "typed": [1.234, 2.345]}


def test_each_cell_type_merged_cells_errors_and_hidden_sheets(read_columns):
    expected = {
        "clock": [time(13, 30), time(0)],
        "elapsed": [timedelta(hours=25), timedelta(minutes=5)],
        "day": [date(2024, 1, 2), date(2024, 3, 4)],
        "start": [datetime(2024, 1, 2, 3, 4), datetime(2024, 1, 2)],
        "flag": [True, False],
        "region": ["north", "north"],
        "result": [None, 2],
    }

    def write_cells(workbook, sheet):
        number_formats = ["hh:mm", "[h]:mm:ss", "dd/mm/yy", "dd/mm/yy hh:mm", "General"]
        sheet.write_row("A1", list(expected))
        for index, (values, number_format) in enumerate(zip(expected.values(), number_formats, strict=False)):
            sheet.write_column(1, index, values, workbook.add_format({"num_format": number_format}))
        sheet.merge_range("F2:F3", "north")
        sheet.write_formula("G2", "=1/0", None, "#DIV/0!")
        sheet.write("G3", 2)
        (hidden := workbook.add_worksheet("lookup")).write_column("A1", ["key", "a"])
        hidden.hide()

    with (
        zipfile.ZipFile(io.BytesIO(make_workbook(write_cells))) as source,
        zipfile.ZipFile(stream := io.BytesIO(), "w") as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"#DIV/0!", b"#SPILL!"))
    assert read_columns(stream.getvalue()) == expected
    assert read_columns(stream.getvalue(), sheet="lookup") == {"key": ["a"]}


def test_xls_workbook(read_columns):
    sheet = (workbook := xlwt.Workbook()).add_sheet("data")
    for column, (name, values) in enumerate(EXPECTED.items()):
        for row, value in enumerate([name, *values]):
            sheet.write(row, column, value)
    workbook.save(stream := io.BytesIO())
    assert read_columns(stream.getvalue()) == EXPECTED


def test_a_zip_archive_of_one_file(read_columns):
    def make_archive(*names):
        with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name in names:
                archive.writestr(name, TABLE)
        return stream.getvalue()

    assert read_columns(make_archive("data/t.csv", "__MACOSX/data/._t.csv")) == EXPECTED
    with pytest.raises(ValueError, match=r"one file.*a\.csv.*b\.csv"):
        read_columns(make_archive("a.csv", "b.csv"))


def test_arff_file(read_columns):
    contents = """% A comment
@RELATION weather data
@ATTRIBUTE 'air temp'\tREAL
@attribute count integer
@attribute grade {1,2,'très bon'}
@attribute note string
@attribute day date "yyyy-MM-dd"
@data
1.234,9007199254740993,1,'a, b',2024-01-02
?,2,'très bon',?,?
"""
    assert read_columns(contents) == {
        "air temp": [1.234, None],
        "count": [2**53 + 1, 2],
        "grade": ["1", "très bon"],
        "note": ["a, b", None],
        "day": [date(2024, 1, 2), None],
    }
    with pytest.raises(ValueError, match=r"ARFF.*BadNominalValue at line 11"):
        read_columns(contents + "1,2,'3%s',x,?\n")


@pytest.mark.parametrize("options", [{"skip_rows": 1}, {"skip_footer": 1}, {"no_quotes": True}])
def test_an_option_that_does_not_apply_is_an_error(read_columns, options):
    pl.DataFrame(EXPECTED).write_parquet(stream := io.BytesIO())
    with pytest.raises(ValueError, match="does not apply to a Parquet file"):
        read_columns(stream.getvalue(), **options)


def test_a_merged_section_title_is_not_filled(read_columns):
    def write_cells(_, sheet):
        for row, values in {0: ["name", "size", "y", "z"], 1: ["a", 1, "p", 1], 3: ["b", 2, "q", 2]}.items():
            sheet.write_row(row, 0, values)
        sheet.merge_range("A3:C3", "Section B")

    assert read_columns(make_workbook(write_cells))["y"] == ["p", None, "q"]
