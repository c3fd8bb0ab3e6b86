"""One worksheet of an xlsx or xls workbook, as one batch."""

import re
import zipfile
from datetime import date, datetime, time, timedelta
from typing import IO, Any

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from .. import limits
from ..validation.categories import normalize_name
from ..validation.columns import FeatureType, format_category
from .fields import FieldSource, make_batch, make_line_numbers
from .header import HEAD_ROW_COUNT, MAX_TITLE_ROWS, Row, clear_skipped_rows, count_named_fields, find_header
from .options import ReadOptions

_CELL_TYPES: dict[FeatureType, tuple[set[type], pl.DataType]] = {
    "number": ({int, float}, pl.Float64()),
    "boolean": ({bool}, pl.Boolean()),
    "datetime": ({date, datetime}, pl.Datetime("us")),
    "time": ({time}, pl.Time()),
    "duration": ({timedelta}, pl.Duration("us")),
}
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^<>/]*>""")


def check_worksheet_sizes(archive: zipfile.ZipFile) -> None:
    """The library allocates a worksheet's entire rectangle, however few of its cells are filled."""
    parts = archive.infolist()
    limits.WORKBOOK_BYTES.check(sum(part.file_size for part in parts))
    for part in parts:
        row_count, column_count, tail = 0, 0, b""
        with archive.open(part) as stream:
            while chunk := stream.read(1 << 22):
                if references := _FILLED_CELL.findall(tail + chunk):
                    letters, numbers = map(set, zip(*references, strict=True))
                    row_count, column_count = (
                        max(row_count, *map(int, numbers)),
                        max(column_count, *map(_parse_column_letters, letters)),
                    )
                tail = chunk[-200:]
        limits.WORKBOOK_CELLS.check(row_count * column_count)


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**position for position, letter in enumerate(letters.upper()[:9][::-1]))


def read_workbook(stream: IO[bytes], options: ReadOptions) -> FieldSource:
    try:
        with CalamineWorkbook.from_filelike(stream) as workbook:
            sheet = _select_sheet(workbook, options)
            rows = sheet.to_python(skip_empty_area=False)
    except (CalamineError, OSError) as error:
        raise ValueError(f"the file is not a readable xlsx or xls workbook: {error}") from None
    head = _format_rows(rows[:HEAD_ROW_COUNT])
    header = find_header(clear_skipped_rows(head, range(1, len(head) + 1), options), options)
    _fill_merged_cells(rows, sheet, header.first_row)
    columns = list(zip(*rows[header.first_row :], strict=True)) or [()] * len(header.names)
    batch = make_batch(
        [pl.Series(list(map(format_category, cells)), dtype=pl.String) for cells in columns],
        make_line_numbers(header.first_row + 1, len(columns[0])),
    )
    typed = [
        values.alias(f"{index}:{feature_type}")
        for index, cells in enumerate(columns)
        for feature_type, values in _extract_typed_cells(cells).items()
    ]
    return FieldSource(header.names, iter([batch.with_columns(typed)]), header)


def _format_rows(rows: list[list[Any]]) -> list[Row]:
    return [list(map(format_category, row)) for row in rows]


def _fill_merged_cells(rows: list[list[Any]], sheet: CalamineSheet, first_row: int) -> None:
    """A range of several columns in an otherwise empty row is a title or a note, and is not filled."""
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        column_count = len(rows[top][left : right + 1]) if first_row <= top < len(rows) else 0
        if column_count == 1 or (column_count and sum(cell != "" for cell in rows[top]) > 1):
            for row in rows[top : bottom + 1]:
                row[left : left + column_count] = [rows[top][left]] * column_count


def _extract_typed_cells(cells: tuple[Any, ...]) -> dict[FeatureType, pl.Series]:
    present_types = set(map(type, cells))
    return {
        feature_type: pl.Series([cell if type(cell) in types else None for cell in cells], dtype=dtype, strict=False)
        for feature_type, (types, dtype) in _CELL_TYPES.items()
        if types & present_types
    }


def _select_sheet(workbook: CalamineWorkbook, options: ReadOptions) -> CalamineSheet:
    all_names = workbook.sheet_names
    if options.sheet is None:
        worksheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        key = normalize_name(str(options.sheet))
        names = [name for name in all_names if normalize_name(name) == key and isinstance(options.sheet, str)]
        names = names or [name for number, name in enumerate(all_names, 1) if str(number) == key]
        if not names:
            raise ValueError(f"there is no --sheet {options.sheet!r}; the sheets are {', '.join(map(repr, all_names))}")
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise ValueError("the table is empty; pass --sheet to read another sheet or a hidden one")
    named = [
        sheet
        for sheet in filled
        if any(count_named_fields(row, options) for row in _format_rows(sheet.to_python(nrows=MAX_TITLE_ROWS)))
    ]
    if len(candidates := named or filled) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in candidates)
        raise ValueError(f"several sheets contain a table ({listed}); choose one with --sheet")
    return candidates[0]
