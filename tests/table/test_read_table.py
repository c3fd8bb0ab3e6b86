"""`read_table` on CSV dialects, encodings, and ambiguous or malformed files."""

import gzip
import math
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from gsml_rs.table import delimited

CANONICAL_CSV = "size,town,day,kind\n1.5,Oslo,2024-01-13,01\n-2.25,,2024-02-01,1\n,None,2024-03-02,01\n1000,Lima,,1\n"
EXPECTED = {
    "size": [1.5, -2.25, None, 1000],
    "town": ["Oslo", None, "None", "Lima"],
    "day": [date(2024, 1, 13), date(2024, 2, 1), date(2024, 3, 2), None],
    "kind": ["01", "1", "01", "1"],
}
LINES = CANONICAL_CSV.splitlines()


def replace_dates(*days):
    return CANONICAL_CSV.replace("2024-01-13", days[0]).replace("2024-02-01", days[1]).replace("2024-03-02", days[2])


CSV_VARIANTS = {
    "canonical": CANONICAL_CSV,
    "semicolons and decimal commas": CANONICAL_CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CANONICAL_CSV.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
    "thousands": CANONICAL_CSV.replace("1000", '"1,000.00"'),
    "european thousands": CANONICAL_CSV.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
    "currency": CANONICAL_CSV.replace("1.5", "$1.50").replace("-2.25", "($2.25)"),
    "tabs": CANONICAL_CSV.replace(",", "\t"),
    "quoted, with spaces": "".join(" ".join(f'"{field}"' for field in line.split(",")) + "\n" for line in LINES),
    "pipes": CANONICAL_CSV.replace(",", "|"),
    "bom and crlf": "\ufeff" + CANONICAL_CSV.replace("\n", "\r\n"),
    "cr": CANONICAL_CSV.replace("\n", "\r"),
    "no last newline": CANONICAL_CSV.rstrip(),
    "padding": CANONICAL_CSV.replace(",", " , "),
    "padded quotes": CANONICAL_CSV.replace(",Oslo", ', "Oslo"'),
    "empty rows": "\n,,,\n" + CANONICAL_CSV.replace("\n", "\n\n,,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in LINES),
    "trailing separators": "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
    "titles": "Survey, 2024\nby the office,,,\n\n" + CANONICAL_CSV,
    "sep line": "sep=;\n" + CANONICAL_CSV.replace(",", ";"),
    "repeated header": "\n".join([*LINES[:3], "", "Second part", LINES[0].upper(), *LINES[3:]]),
    "index": "".join(f"{index or ''},{line}\n" for index, line in enumerate(LINES)),
    "row names": "".join(f"{index},{line}\n" if index else line + "\n" for index, line in enumerate(LINES)),
    "markers": CANONICAL_CSV.replace(",,2024", ",n/a,2024").replace("\n,None", "\nNaN,None").replace(",,1", ",?,1"),
    "day first": replace_dates("13/1/2024", "01/02/2024", "02/03/2024"),
    "month first": replace_dates("1/13/24", "2/1/24", "3/2/24"),
    "month names": replace_dates("13-JAN-24", '"February 1, 2024"', "2 Mar 2024"),
    "japanese dates": replace_dates("2024年1月13日", "2024/2/1", "2024-03-02 00:00:00"),
}


pytestmark = pytest.mark.filterwarnings("ignore::gsml_rs.ExcludedRowsWarning")


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_each_csv_variant_parses_like_the_canonical_file(read_columns, variant):
    assert read_columns(CSV_VARIANTS[variant], "KIND") == EXPECTED
    assert read_columns(CSV_VARIANTS[variant]) == EXPECTED | {"kind": [1, 1, 1, 1]}


def test_gzip_parquet_and_encodings(read_columns, tmp_path):
    assert (
        read_columns(gzip.compress(CANONICAL_CSV.encode()), "kind")
        == read_columns(CANONICAL_CSV.encode("utf-16"), "kind", encoding="utf-16")
        == EXPECTED
    )
    pl.DataFrame(EXPECTED).write_parquet(tmp_path / "parquet")
    assert read_columns((tmp_path / "parquet").read_bytes(), "Kind") == EXPECTED


def test_workbooks(read_columns, tmp_path):
    def write_workbook(**sheets):
        with xlsxwriter.Workbook(tmp_path / "book", {"default_date_format": "dd/mm/yyyy"}) as workbook:
            for name, columns in sheets.items():
                sheet = workbook.add_worksheet(name)
                for index, (title, values) in enumerate(columns.items()):
                    sheet.write_column(2, index + 1, [title, *values])
                    sheet.write(0, 0, "A title")
        return (tmp_path / "book").read_bytes()

    precise = EXPECTED | {"size": [math.pi, 1e-12, None, 1000]}
    assert read_columns(write_workbook(empty={}, data=precise), "kind") == precise
    two_sheets = write_workbook(first=precise, second=EXPECTED)
    assert read_columns(two_sheets, "kind", sheet="Second") == read_columns(two_sheets, "kind", sheet=2) == EXPECTED
    with pytest.raises(ValueError, match="--sheet"):
        read_columns(two_sheets, "kind")


CSV_WITH_INVALID_NUMBER = "a,b\n\n" + "1,x\n" * 30 + "1 2,x\n"


@pytest.mark.parametrize(
    ("contents", "message", "options", "expected_last_row"),
    [
        ("a,b\n1,é\n".encode("latin-1"), "--encoding", {"encoding": "latin-1"}, [1, "é"]),
        ("a;b\n1,234;x\n", "line 2.*--decimal", {"decimal": ","}, [1.234, "x"]),
        ("a;b\n1.234;x\n", "line 2.*--decimal", {"decimal": ","}, [1234, "x"]),
        ("a,b\n01/02/2024,x\n", "line 2.*--date-format", {"date_format": "%d/%m/%Y"}, [date(2024, 2, 1), "x"]),
        ("1,x\n2,y\n", "--no-header", {"no_header": True}, [2, "y"]),
        ("p,x\np,y\nq,x\n", "--no-header", {"no_header": True}, ["q", "x"]),
        (CSV_WITH_INVALID_NUMBER, "line 33: '1 2' in column 'a'", {"text": ["A"]}, ["1 2", "x"]),
        (CSV_WITH_INVALID_NUMBER, "--numeric", {"numeric": "a"}, [None, "x"]),
        (CSV_WITH_INVALID_NUMBER, "--missing", {"missing": ["1 2"]}, [None, "x"]),
    ],
)
def test_an_ambiguity_error_names_the_option_that_resolves_it(
    read_columns, contents, message, options, expected_last_row
):
    with pytest.raises(ValueError, match=message):
        read_columns(contents)
    assert [values[-1] for values in read_columns(contents, **options).values()] == expected_last_row


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "empty"),
        (",", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 fields"),
        ("a,b,c\n1,x,2\n3,y\n4,z,5\n", "line 3 has 2 fields"),
        ('a,b\n1,"x\n2,y\n', "line 2 opens a quote"),
        ("a,b,c\ncm,kg,\n1,2,x\n3,4,y\n", "line 2.*units"),
        ("a;b\n" + "1,5;x\n2.5;y\n" * 9, "line.*--decimal"),
        ("a,b\n" + "13/01/2024,x\n01/13/2024,y\n" * 9, "line.*--date-format"),
        (gzip.compress(CANONICAL_CSV.encode())[:-9], "gzip"),
        (b"PK\x03\x04 and no more", "xlsx"),
        (b"PAR1 and no more", "(?i)parquet"),
    ],
)
def test_malformed_files_raise_specific_errors(read_columns, contents, message):
    with pytest.raises(ValueError, match=message):
        read_columns(contents)


def test_column_type_inference(read_columns):
    table = read_columns(
        'id,on,at,clock,rate,note\n9007199254740993,TRUE,2024-01-01T02:00:00+02:00,1:30 PM,12.3%,5" disk\n'
        '1,false,2024-01-01 0:01,8:00,1%,"a\nb"\n'
    )
    assert table == {
        "id": [2**53 + 1, 1],
        "on": [True, False],
        "at": [datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 1)],
        "clock": [time(13, 30), time(8)],
        "rate": [0.123, 0.01],
        "note": ['5" disk', "a\nb"],
    }


def test_missing_overrides_the_default_markers_and_inference_uses_all_rows(read_columns):
    assert read_columns("country,n\nNA,-999\n?,1\n", missing=["-999"]) == {"country": ["NA", "?"], "n": [None, 1]}
    assert read_columns("a,b\n" + "1,1\n" * 5000 + "0.5,x\n" * 500)["a"][-1] == 0.5


def test_the_target_name_locates_the_header_below_a_row_of_codes(read_columns):
    assert read_columns("A1,A2\nsize,kind\n1,x\n2,y\n", "Kind") == {"size": [1, 2], "kind": ["x", "y"]}
    with pytest.raises(ValueError, match="did you mean 'kind'"):
        read_columns(CANONICAL_CSV, "kindd")


def test_chunks_end_at_record_boundaries(read_columns, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 50)
    rows = "".join(f'{index},"two\nlines, {index}"\n' for index in range(100))
    assert read_columns("n,t\n" + rows) == {
        "n": list(range(100)),
        "t": [f"two\nlines, {index}" for index in range(100)],
    }
    with pytest.raises(ValueError, match="line 202"):
        read_columns("n,t\n" + rows + "x,y\n")
