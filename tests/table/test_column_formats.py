"""A column's format is inferred from its own fields. An ambiguity raises an error that names the option."""

from datetime import date, datetime, time, timedelta

import pytest


def make_column(*fields):
    return "v,other\n" + "".join(f'"{field}",x\n' for field in fields)


def test_a_comma_in_another_column_does_not_change_the_decimal_separator(read_columns):
    assert read_columns('ph,answers\n7.125,"1,3"\n6.875,"2,4"\n')["ph"] == [7.125, 6.875]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("field", ["1.234", "1,234"])
def test_other_columns_never_resolve_an_ambiguous_decimal_separator(read_columns, separator, field):
    values = set()
    for other in ("x", "0.5", "0,5", "1.000,5", "1,000.5"):
        try:
            values.update(read_columns(f'a{separator}b\n"{field}"{separator}"{other}"\n')["a"])
        except ValueError as error:
            assert "--decimal" in str(error)  # noqa: PT017
    assert len(values) == 1


def test_lists_of_integers_stay_distinct(read_columns):
    assert read_columns(make_column("2,1", "2,10", "3"))["v"] == ["2,1", "2,10", "3"]
    with pytest.raises(ValueError, match=r"line 3: '2,10' in column 'v'.*--decimal , or --text"):
        read_columns("v;other\n2,1;x\n2,10;x\n")
    assert read_columns("v;other\n2,1;x\n2,10;x\n", decimal=",")["v"] == [2.1, 2.1]


def test_large_integers_stay_distinct(read_columns):
    serials = ["89014103211118510720", "89014103211118510721"]
    assert read_columns(make_column(*serials))["v"] == serials
    assert read_columns(make_column("9,007,199,254,740,993", "9,007,199,254,740,992"))["v"] == [2**53 + 1, 2**53]


@pytest.mark.parametrize("marker", ["-", "--", ".", "#N/A", "missing", "n.a.", "refused"])
@pytest.mark.parametrize("period", [2, 15, 100])
def test_an_unknown_missing_marker_among_numbers_is_reported_at_any_frequency(read_columns, marker, period):
    contents = make_column(*(marker if row % period == 1 else row / 4 for row in range(300)))
    with pytest.raises(ValueError, match=f"line 3: '{marker}' in column 'v'.*--missing"):
        read_columns(contents)
    assert read_columns(contents, missing=[marker])["v"][:3] == [0, None, 0.5]


@pytest.mark.parametrize("value", ["2024-01-13", "13:30", "true", "7"])
def test_an_unknown_missing_marker_in_most_rows_is_reported(read_columns, value):
    with pytest.raises(ValueError, match="'-' in column 'v'"):
        read_columns(make_column(value, *["-"] * 3000))


def test_a_few_numbers_among_words_are_categories(read_columns):
    assert read_columns(make_column("0", "1", "2", "3+"))["v"] == ["0", "1", "2", "3+"]


@pytest.mark.parametrize("fields", [("$5", "€5", "¥500"), ("12%", "12"), ("12", "12%"), ("$5", "5%")])
def test_mixed_units_are_an_error(read_columns, fields):
    with pytest.raises(ValueError, match=r"line 3.*column 'v' has the unit.*--text"):
        read_columns(make_column(*fields))
    assert read_columns(make_column(*fields), text="v")["v"] == list(fields)


def test_zero_and_currency_amounts_need_no_unit(read_columns):
    assert read_columns(make_column("12%", "0"))["v"] == [0.12, 0]
    assert read_columns(make_column("5", "$6"))["v"] == [5, 6]


def test_two_digit_years_first_are_not_read_as_days(read_columns):
    contents = make_column("24/01/31", "24/02/15", "23/12/05")
    with pytest.raises(ValueError, match=r"line 2.*column 'v'.*--date-format"):
        read_columns(contents)
    assert read_columns(contents, date_format="%y/%m/%d")["v"] == [
        date(2024, 1, 31),
        date(2024, 2, 15),
        date(2023, 12, 5),
    ]
    assert read_columns(make_column("99/01/31", "98/02/15"))["v"] == [date(1999, 1, 31), date(1998, 2, 15)]
    assert read_columns(make_column("24年1月5日"))["v"] == [date(2024, 1, 5)]


@pytest.mark.parametrize("options", [{}, {"date_format": "%m/%d/%y"}])
def test_an_ambiguous_century_is_an_error(read_columns, options):
    contents = make_column("1/31/68", "1/31/69", "1/31/05")
    with pytest.raises(ValueError, match=r"line 2: '1/31/68' in column 'v'.*--min-year"):
        read_columns(contents, **options)
    assert [day.year for day in read_columns(contents, min_year=1930, **options)["v"]] == [1968, 1969, 2005]


@pytest.mark.parametrize(
    "date_format",
    [
        *["%d/%m/%Y", "%y%m%d", "%Y%m%d", "%d %B %Y", "%a, %b %d %Y", "%Y-%j", "%m/%Y", "%Y%m%d%H%M%S"],
        *["%d.%m.%Y %H:%M:%S.%f", "%m/%d/%y %I:%M %p", "%d/%m/%Y %Hh", "%Y (%m|%d) 100%%"],
    ],
)
def test_date_formats_match_strptime(read_columns, date_format):
    timestamps = [datetime(2024, 2, 1, 0, 5, 7, 500_000), datetime(1999, 12, 31, 12, 59), datetime(2003, 4, 5, 23, 1)]
    fields = [timestamp.strftime(date_format) for timestamp in timestamps]
    actual = read_columns(make_column(*fields), date_format=date_format)["v"]
    as_timestamps = [value if isinstance(value, datetime) else datetime.combine(value, time()) for value in actual]
    assert as_timestamps == [datetime.strptime(field, date_format) for field in fields]


@pytest.mark.parametrize(
    ("date_format", "field", "expected"),
    [
        ("%d/%m/%Y %H:%M:%S.%f", "01/02/2024 00:00:00.5", datetime(2024, 2, 1, 0, 0, 0, 500_000)),
        ("%d/%m/%Y %H:%M%z", "01/02/2024 06:00+05:30", datetime(2024, 2, 1, 0, 30)),
        ("%d/%m/%Y %H:%M %Z", "01/02/2024 06:00 UTC", datetime(2024, 2, 1, 6)),
        ("%F %T", "2024-02-01 06:00:01", datetime(2024, 2, 1, 6, 0, 1)),
    ],
)
def test_fractional_seconds_and_time_zones(read_columns, date_format, field, expected):
    assert read_columns(make_column(field), date_format=date_format)["v"] == [expected]


@pytest.mark.parametrize(
    ("date_format", "fields"),
    [
        ("%d/%m/%Y", ["01/02/24"]),
        ("%d/%m/%Y", ["01/02/2024", "01/13/2024"]),
        ("%d/%m/%Y", ["01/02/2024", "31/02/2024"]),
        ("%d/%M/%Y", ["01/02/2024"]),
        ("%d/%m", ["01/02"]),
        ("%d/%m/%Y %I:%M", ["01/02/2024 01:00"]),
        ("%Y-%U", ["2024-05"]),
        ("%Y-%j", ["2023-366"]),
    ],
)
def test_a_mismatched_date_format_is_an_error(read_columns, date_format, fields):
    with pytest.raises(ValueError, match="--date-format"):
        read_columns(make_column(*fields), date_format=date_format)


def test_hour_values_of_24_and_above(read_columns):
    assert read_columns(make_column("2024-01-13 23:00", "2024-01-13 24:00"))["v"][1] == datetime(2024, 1, 14)
    assert read_columns(make_column("25:10:00", "1:00:00", "-0:30", "-1 days +23:00:00"))["v"] == [
        timedelta(minutes=minutes) for minutes in (1510, 60, -30, -60)
    ]


def test_a_compact_date_format_does_not_convert_other_integer_columns(read_columns):
    assert read_columns("day,year\n240131,2011\n240201,2012\n", date_format="%y%m%d")["year"] == [2011, 2012]


@pytest.mark.parametrize("markers", [["-", "--", "n.a.", "."], ["<0.1", "<0.2", "<0.3", "<0.4"]])
def test_several_unknown_missing_markers_among_numbers_are_reported(read_columns, markers):
    with pytest.raises(ValueError, match="--missing"):
        read_columns(make_column(*(markers[row % 4] if row % 15 == 0 else row / 4 for row in range(300))))


def test_numeric_reads_the_target_as_numbers(read_columns):
    contents = "x;y\n1;1,50 €\n2;2,25 €\n3;\n"
    assert read_columns(contents, "y")["y"] == ["1,50 €", "2,25 €", None]
    assert read_columns(contents, "y", numeric=["y"])["y"] == [1.5, 2.25, None]


@pytest.mark.parametrize(
    "fields",
    [
        ["2024-02-29T23:59:59", "1969-12-31T00:00:01"],
        ["2024-02-29 10:00:00.123456789", "1969-12-31 10:00:00.5", "1960-01-01 10:00:00.9999999"],
        ["2024-02-29T10:00:00Z", "2024-03-01T10:00:00Z"],
        ["2024-02-29T10:00:00+09:00", "2024-03-01T10:00:00-03:30"],
        ["2024-02-29T10:00:00", "2024-03-01 10:00:00.25+01:00", "2024-03-01"],
    ],
)
def test_iso_timestamps_are_read_in_utc(read_columns, fields):
    timestamps = map(datetime.fromisoformat, fields)
    expected = [(value - (value.utcoffset() or timedelta())).replace(tzinfo=None) for value in timestamps]
    assert read_columns("t,n\n" + "".join(f"{field},1\n" for field in ["", *fields]))["t"] == [None, *expected]
