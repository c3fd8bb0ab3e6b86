"""The maximum supported sizes. `docs/limits.md` lists them."""

from typing import NamedTuple

from . import _native


class Limit(NamedTuple):
    maximum: int
    unit: str

    def check(self, count: int, location: str = "") -> None:
        if count > self.maximum:
            raise ValueError(f"at most {self.maximum:,} {self.unit}{location} are supported, got {count:,}")


ROWS = Limit(_native.MAX_ROWS, "rows")
COLUMNS = Limit(_native.MAX_FEATURES, "columns")
CATEGORIES = Limit(_native.MAX_CATEGORIES, "categories")
FILE_COLUMNS = Limit(100_000, "columns in a file")
MODEL_BYTES = Limit(2**35, "bytes in a model file")
WORKBOOK_BYTES = Limit(2**31, "uncompressed bytes in a workbook")
WORKBOOK_CELLS = Limit(200_000_000, "cells in a worksheet's used range")

# Where these are exceeded, the error message also names a remedy or a parameter.
MAX_LINE_CHARACTERS = 2**26
MAX_ONNX_TREE_DEPTH = 2000
MAX_THREADS = 1024
MIN_YEAR_BOUNDS = (1000, 9900)
