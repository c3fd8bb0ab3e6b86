"""`read_table`."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import polars as pl

from ..files import StrPath
from ..validation.categories import PACKAGE_DIRECTORY
from ..validation.columns import format_category
from .options import ReadOptions, find_column
from .read import Table, concatenate_tables, read_file, read_in_batches
from .rows import ExcludedRowsWarning


def read_table(
    path: StrPath,
    target: str | None = None,
    *,
    model: Any = None,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    min_year: int | None = None,
    no_header: bool = False,
    no_quotes: bool = False,
    skip_rows: int | Iterable[int] = (),
    skip_footer: int = 0,
    sheet: str | int | None = None,
    missing: Sequence[str] | None = None,
    text: Sequence[str] = (),
    numeric: Sequence[str] = (),
) -> pl.DataFrame:
    """Reads a table file into a polars frame.

    Parameters
    ----------
    path : str or path
        Delimited text or ARFF (also in gzip or zip), Parquet, xlsx or xls; "-" for standard input.
    target : str, optional
        The target column. It identifies the header row, and its labels keep their spelling. For regression, also
        list it in `numeric`.
    model : fitted estimator or pipeline, optional
        Read the model's features in the formats of its training file, as `gsml predict` does.
        The other columns are returned as written.
    encoding : str, default "utf-8"
        The encoding of a text file.
    separator : str, optional
        The field separator; " " stands for any run of spaces and tabs. Detected by default.
    decimal : {".", ","}, optional
        The decimal separator. Inferred for each column by default.
    date_format : str, optional
        A `strptime` format, such as "%d/%m/%Y".
    min_year : int, optional
        Two-digit years fall in the 100 years that start with this year.
    no_header : bool, default False
        The first row is data, and the columns are named column_1, column_2, ...
    no_quotes : bool, default False
        Double quotes are ordinary characters.
    skip_rows : int or iterable of int
        The line numbers, from 1, of rows to skip.
    skip_footer : int, default 0
        The number of rows to skip at the end of the table.
    sheet : str or int, optional
        A worksheet's name, or its number from 1.
    missing : sequence of str, optional
        The missing-value markers, instead of NA, n/a, NaN, null and ?.
    text : sequence of str
        Columns to read as strings.
    numeric : sequence of str
        Columns to read as numbers; any other field in them is missing.

    Returns
    -------
    polars.DataFrame
        The table, with a dtype inferred for each column and null for missing values.

    Raises
    ------
    ValueError
        If the file is invalid or ambiguous. The message names the line, the column and the option that resolves it.

    Warns
    -----
    ExcludedRowsWarning
        For rows that are not data, such as titles, and for labels that equal a missing-value marker.
    """
    options = ReadOptions(
        target=target,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        date_format=date_format,
        min_year=min_year,
        no_header=no_header,
        no_quotes=no_quotes,
        skip_rows=[int(skip_rows)] if isinstance(skip_rows, int | Integral) else list(skip_rows),
        skip_footer=skip_footer,
        sheet=sheet,
        missing=None if missing is None else _to_string_list(missing),
        text=_to_string_list(text),
        numeric=_to_string_list(numeric),
    )
    table = read_file(path, options) if model is None else _read_for_model(path, options, model)
    messages = table.excluded_rows.format_messages(include_requested=False)
    for message in filter(None, [*messages, table.format_marker_note()]):
        warnings.warn(f"{path}: {message}", ExcludedRowsWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))
    return table.frame


def _to_string_list(values: str | Iterable[Any]) -> list[str]:
    return [values] if isinstance(values, str) else list(map(format_category, values))


def _read_for_model(path: StrPath, options: ReadOptions, model: Any) -> Table:
    from .model_format import get_model_format

    model_format = get_model_format(model)
    table = concatenate_tables(
        list(read_in_batches(path, options, model_format, optional_target=hasattr(model, "source_")))
    )
    columns = table.frame.to_dict()
    if (target := table.format.target) is not None and not table.has_numeric_target:
        classes = dict(
            zip(model_format.columns[str(model_format.target)].categories, model.classes_.tolist(), strict=True)
        )
        labels = columns[target].alias("")
        if set(labels.unique().drop_nulls()) <= classes.keys():
            columns[target] = labels.replace_strict(classes)
    parsed_names = {find_column(name, list(table.raw_columns)) for name in columns}
    unparsed_columns = {name: values for name, values in table.raw_columns.items() if name not in parsed_names}
    return replace(table, frame=pl.DataFrame(columns | unparsed_columns))
