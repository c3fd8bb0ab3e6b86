"""Random typed tables, written in many locales and layouts, read back equal or raise an error that names an option."""

import csv
import gzip
import io
import random
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import pytest
import xlsxwriter

from gsml_rs.table import delimited

pytestmark = pytest.mark.filterwarnings("ignore::gsml_rs.ExcludedRowsWarning")

WORDS = ["Oslo", "São Paulo", "東京", "a,b", "x;y", 'say "hi"', "two\r\nlines", "x^2", "None", "A-1", "5 kg"]


@dataclass
class Locale:
    separators: str
    decimal: str
    thousands: str
    date_format: str


LOCALES = [
    Locale(",\t|", ".", "", "%Y-%m-%d"),
    Locale(",\t", ".", ",", "%m/%d/%Y"),
    Locale(",", ".", ",", "%d/%m/%y"),
    Locale(",;", ".", "", "%y/%m/%d"),
    Locale(";", ",", ".", "%d.%m.%Y"),
    Locale(";\t,", ",", "\u202f", "%d/%m/%Y"),
    Locale(";", ".", "'", "%d.%m.%y"),
    Locale(",|", ".", "", "%d %b %Y"),
]


def make_column(rng, row_count):
    scale, digits = 10 ** rng.randrange(7), rng.randint(1, 4)
    make_value = rng.choice(
        [
            lambda: rng.randint(-scale, scale),
            lambda: round(rng.uniform(-scale, scale), digits),
            lambda: round(rng.uniform(1, 999), 3),
            lambda: rng.choice(WORDS),
            lambda: rng.random() < 0.5,
            lambda: date(1995, 1, 1) + timedelta(rng.randrange(scale % 12_000 + 1)),
            lambda: datetime(2024, 1, 1, 0, 0, 1) + timedelta(minutes=rng.randrange(scale)),
            lambda: time(rng.randrange(24), rng.randrange(60)),
        ]
    )
    return [None if row and rng.random() < 0.1 else make_value() for row in range(row_count)]


def format_value(value, locale, marker):
    if value is None:
        return marker
    if type(value) in (int, float):
        text = f"{value:,}" if type(value) is int else f"{value:,.4f}".removesuffix("0")
        return text.translate({ord(","): locale.thousands, ord("."): locale.decimal})
    if isinstance(value, date):
        return value.strftime(locale.date_format + " %H:%M:%S" * isinstance(value, datetime))
    return str(value)


def write_text(rng, columns, locale):
    stream, marker = io.StringIO(), rng.choice(["", "NA", "null"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(
        stream, delimiter=rng.choice(locale.separators), lineterminator=rng.choice(["\n", "\r\n"]), quoting=quoting
    )
    writer.writerows(rng.choice([[], [], [["Quarterly report"], []]]))
    writer.writerow(columns)
    for row in zip(*columns.values(), strict=True):
        writer.writerows([[format_value(value, locale, marker) for value in row]] + [[]] * (rng.random() < 0.05))
    contents = (rng.choice(["", "\ufeff"]) + stream.getvalue()).encode()
    return gzip.compress(contents) if rng.random() < 0.1 else contents


def write_workbook(columns):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as workbook:
        sheet, number_formats = workbook.add_worksheet(), {date: "d/m/yy", datetime: "d/m/yy h:mm", time: "h:mm"}
        for index, (name, values) in enumerate(columns.items()):
            sheet.write(1, index + 1, name)
            sheet.write_column(
                2, index + 1, values, workbook.add_format({"num_format": number_formats.get(type(values[0]), "0.0")})
            )
    return stream.getvalue()


def make_table(rng):
    row_count = rng.choice([1, 2, 5, 30, 260])
    columns = {f"column {index}": make_column(rng, row_count) for index in range(rng.randint(1, 4))}
    return columns | {"label": [rng.choice(["yes", "no"]) for _ in range(row_count)]}


@pytest.mark.parametrize("batch", range(4))
def test_delimited_text(read_columns, monkeypatch, batch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", [1 << 20, 500][batch % 2])
    error_count = 0
    for seed in range(batch * 100, batch * 100 + 100):
        rng = random.Random(seed)
        columns, locale = make_table(rng), rng.choice(LOCALES)
        contents = write_text(rng, columns, locale)
        try:
            actual = read_columns(contents, "label")
        except ValueError as error:
            assert "--decimal" in str(error) or "--date-format" in str(error), seed  # noqa: PT017
            error_count += 1
            # One date format applies to dates or to timestamps, not to both.
            value_types = {type(values[0]) for values in columns.values()}
            if value_types >= {date, datetime}:
                continue
            date_format = locale.date_format + " %H:%M:%S" * (datetime in value_types)
            actual = read_columns(contents, "label", decimal=locale.decimal, date_format=date_format)
        assert actual == columns, seed
    assert error_count < 50


def test_workbooks(read_columns):
    for seed in range(40):
        columns = make_table(random.Random(seed))
        assert read_columns(write_workbook(columns), "label") == columns, seed
