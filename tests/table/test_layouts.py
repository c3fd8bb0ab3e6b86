"""Titles, footers and other non-data rows are reported or raise an error. No data row is dropped."""

import csv
import gc
import re

import pytest
from example_table import BODY, EXPECTED, TABLE

from gsml_rs import ExcludedRowsWarning
from gsml_rs.table import delimited


@pytest.mark.parametrize("last_row", ["Total,300,10", "Grand total:,210,3", "合計,210,3", "Everything,210,3", ",210,3"])
def test_a_row_of_totals_is_an_error(read_columns, last_row):
    with pytest.raises(ValueError, match=r"line 8.*totals.*--skip-footer"):
        read_columns(TABLE + last_row, "y")
    assert (
        read_columns(TABLE + last_row, "y", skip_footer=1)
        == read_columns(TABLE + last_row, "y", skip_rows=8)
        == EXPECTED
    )


def test_total_can_be_a_category(read_columns):
    assert read_columns("sex,n\nMale,1\nTotal,5\nMale,2\nTotal,7\n")["sex"] == ["Male", "Total"] * 2
    assert read_columns(TABLE + "Total,300,1", text="name")["name"][-1] == "Total"


@pytest.mark.parametrize(
    "footer", ["Source: the office\n", "Source: the office,,\n", "\nProvisional,,\n", "* a, b, c, d\nnote\n\n"]
)
def test_a_footnote_is_an_error(read_columns, footer):
    with pytest.raises(ValueError, match="--skip-footer"):
        read_columns(TABLE + footer)
    assert read_columns(TABLE + footer, skip_footer=len([line for line in footer.splitlines() if line])) == EXPECTED


@pytest.mark.parametrize("repeat_count", [1, 50])
def test_a_survey_export_with_three_header_rows(read_columns, repeat_count):
    extra = 'Your name,"How large,\nin cm?",Done\n' + ",".join(['"{""ImportId"":""Q""}"'] * 3) + "\n"
    contents = "name,size,y\n" + extra + BODY * repeat_count
    with pytest.raises(ValueError, match="--skip-rows 2,4"):
        read_columns(contents, "y")
    assert read_columns(contents, "y", skip_rows=[2, 4]) == {
        name: values * repeat_count for name, values in EXPECTED.items()
    }


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("A title\n\n" + TABLE, "line 1: above the header"),
        (TABLE.replace("n2", ",,\nn2"), "line 3: empty"),
        (TABLE + ",,\n", "line 8: empty"),
        (TABLE.replace("n2", "name,size,y\nn2"), "line 3: a repeat of the header"),
    ],
)
def test_each_excluded_row_is_reported(read_columns, contents, message):
    with pytest.warns(ExcludedRowsWarning, match=message):
        assert read_columns(contents) == EXPECTED


def test_a_blank_line_in_a_single_column_is_reported(read_columns):
    with pytest.warns(ExcludedRowsWarning, match=r"1 row\(s\), at line 3: empty"):
        assert read_columns("a\n1\n\n2\n\n") == {"a": [1, 2]}


def test_a_label_that_is_a_missing_marker_is_reported(read_columns):
    with pytest.warns(ExcludedRowsWarning, match="'NA'.*--missing"):
        assert read_columns("x,region\n1,EU\n2,NA\n", "region")["region"] == ["EU", None]
    assert read_columns("x,region\n1,EU\n2,NA\n", "region", missing=[])["region"] == ["EU", "NA"]


@pytest.mark.parametrize("chunk_size", [7, 50, 333, 2000])
def test_result_is_independent_of_the_chunk_size(read_columns, monkeypatch, chunk_size):
    contents = (
        "name,size,y\r\n" + (BODY * 20 + 'Part two\r\n\r\nname,size,y\r\n"a\r\nb",1,1\r\n') * 4 + "a note\nanother\n\n"
    )
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", chunk_size)
    with pytest.warns(ExcludedRowsWarning) as caught:
        assert read_columns(contents, skip_footer=2)["name"] == (EXPECTED["name"] * 20 + ["a\r\nb"]) * 4
    assert [re.search("at line (.*):", str(warning.message))[1] for warning in caught] == [
        "122, 247, 372, 497",
        "124, 249, 374, 499",
    ]


def test_sparse_first_rows_are_data_without_a_header(read_columns):
    contents = "5,,,,a\n6,,,,b\n7,,,,\n" + "1,2,3,4,a\n" * 9
    assert read_columns(contents, no_header=True)["column_1"] == [5, 6, 7, *[1] * 9]


@pytest.mark.parametrize("last_note", ['"ok" then', '5"', "done"])
def test_a_literal_quote_does_not_merge_rows(read_columns, last_note):
    contents = f'y\tnote\na\t"see you\nb\tfine\na\t{last_note}\n'
    with pytest.raises(ValueError, match=r"line 2 opens a quote.*--no-quotes"):
        read_columns(contents)
    assert read_columns(contents, no_quotes=True)["note"] == ['"see you', "fine", last_note]


R_TABLE = '"size" "town" "y"\n"1" 1.5 "New York" "a"\n"2" NA "say \\"hi\\"" "b"\n"3" 3 "Oslo" "a"\n'


@pytest.mark.parametrize("target", [None, "y"])
def test_whitespace_and_row_names(read_columns, target):
    expected = {"size": [1.5, None, 3], "town": ["New York", 'say "hi"', "Oslo"], "y": ["a", "b", "a"]}
    assert read_columns(R_TABLE, target) == read_columns(R_TABLE.replace("1.5", "1,5"), target) == expected
    expected["town"] = ["Lima", "Rome", "Oslo"]
    assert read_columns("size\ttown\ty\n1\t1.5\tLima\ta\n2\tNA\tRome\tb\n3\t3\tOslo\ta\n", target) == expected
    assert read_columns("  size   town  y\n   1.5   Lima  a \n    NA   Rome  b\n     3\t Oslo  a\n", target) == expected
    assert read_columns("size\t\ttown\ty\n1.5\tLima\t\ta\nNA\t\t\tRome\tb\n3\tOslo\ta\n", target) == expected


def test_one_column_with_spaces_stays_one_column(read_columns):
    assert read_columns("full name\nAda King\nAlan Turing\n") == {"full name": ["Ada King", "Alan Turing"]}
    assert read_columns("amount\n1 234\n2 345\n") == {"amount": [1234, 2345]}


def test_years_can_be_column_names(read_columns):
    assert read_columns("country,2019,2020\nPeru,5,6\nChad,7,8\n") == {
        "country": ["Peru", "Chad"],
        "2019": [5, 7],
        "2020": [6, 8],
    }
    with pytest.raises(ValueError, match="--no-header"):
        read_columns("Peru,2019,2020\nChad,2001,2005\n")


def test_text_resembling_a_file_signature_or_regex_is_read_literally(read_columns):
    assert read_columns("f,n\nx^2,1\nx,2\n")["f"] == ["x^2", "x"]
    assert read_columns("*,^a.*$,ab,line,0\n1,x,2,3,4\n5,y,6,7,8\n", "^a.*$") == {
        "*": [1, 5],
        "^a.*$": ["x", "y"],
        "ab": [2, 6],
        "line": [3, 7],
        "0": [4, 8],
    }


def test_reading_has_no_side_effects(read_columns):
    limit, long_field = csv.field_size_limit(), "x" * 200_000 + "\r\ny"
    assert read_columns(f'a,b\r\n1,"{long_field}"\r\n')["b"] == [long_field]
    gc.collect()  # An unclosed file would raise a ResourceWarning here.
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    "fields",
    [
        ["street address", "12 Main", "14 Elm"],
        ["model", "Mazda RX4", "Fiat 128", "Merc 230"],
        ["day", "3 of 12", "4 of 12"],
    ],
)
def test_phrases_with_numbers_stay_one_column(read_columns, fields):
    assert read_columns("\n".join(fields)) == {fields[0]: fields[1:]}


@pytest.mark.parametrize(
    "contents", ["name,price\napple,1,5\npear,2,5\n", "a,b\n15,1,5\n", "name   age\nAl Bo  50\nCy Do  31\n"]
)
def test_an_unquoted_separator_is_not_a_row_name(read_columns, contents):
    with pytest.raises(ValueError, match="line 2 has 3"):
        read_columns(contents, contents[0] if contents[0] == "a" else "name")


@pytest.mark.parametrize("contents", [TABLE + "Total,210,3\n" + BODY + "Total,210,3\n", TABLE + "Average,35,0.5\n"])
def test_a_summary_row_never_becomes_a_class(read_columns, contents):
    with pytest.raises(ValueError, match=r"line 8.*--skip-rows 8"):
        read_columns(contents, "y")
