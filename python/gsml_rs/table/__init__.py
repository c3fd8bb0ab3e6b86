"""Reading files into polars frames, in three stages. `docs/tables.md` has the rules.

1. File to fields: `source`, with one module for each file format, `header` and `rows`.
2. Fields to one `ColumnFormat` for each column: `inference` and `resolution`.
3. Fields to values, by that format: `parsing`.
"""

from .api import read_table
from .formats import DEFAULT_MISSING_MARKERS, ColumnFormat, TableFormat
from .options import ReadOptions
from .read import Table, concatenate_tables, read_file, read_in_batches
from .rows import ExcludedRowsWarning

__all__ = [
    "DEFAULT_MISSING_MARKERS",
    "ColumnFormat",
    "ExcludedRowsWarning",
    "ReadOptions",
    "Table",
    "TableFormat",
    "concatenate_tables",
    "read_file",
    "read_in_batches",
    "read_table",
]
