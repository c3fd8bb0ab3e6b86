"""Writing predictions, a batch at a time, in the format that the output's suffix names."""

import gzip
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

import polars as pl

from ..files import atomic_write
from ..report.text import escape_control_characters
from ..table.parsing import format_values, is_string_dtype
from .output import print_diagnostic

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
}
# A suffix that is in neither collection, such as .txt, names no format.
_UNSUPPORTED_SUFFIXES = (
    ".xlsx .xls .xlsm .xlsb .ods .zip .bz2 .xz .zst .lz4 .7z .tar .tgz .arff .feather .arrow .ipc .orc .avro .h5 .hdf5 "
    ".pkl .pickle .npy .npz .html .htm .xml .pdf .db .sqlite .dta .sav .rds .yaml .yml"
)


class FrameWriter:
    is_terminal = False

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._batch_count = stream, 0

    def write_frame(self, frame: pl.DataFrame) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Called after the last frame, unless an error occurred."""


def _format_unsupported_columns(frame: pl.DataFrame, *, is_json: bool) -> pl.DataFrame:
    """Converts to strings the dtypes that polars cannot write as text."""

    def is_supported(dtype: pl.DataType) -> bool:
        return dtype not in (pl.Duration, pl.Binary, pl.Object) and (is_json or not dtype.is_nested())

    return pl.DataFrame(
        [column if is_supported(column.dtype) else format_values(column).alias(column.name) for column in frame]
    )


class JsonLinesWriter(FrameWriter):
    def write_frame(self, frame: pl.DataFrame) -> None:
        self._stream.write(_format_unsupported_columns(frame, is_json=True).write_ndjson().encode())


class JsonArrayWriter(FrameWriter):
    def write_frame(self, frame: pl.DataFrame) -> None:
        if len(frame):
            objects = _format_unsupported_columns(frame, is_json=True).write_json()[1:-1]
            self._stream.write((("," if self._batch_count else "[") + objects).encode())
            self._batch_count += 1

    def finish(self) -> None:
        self._stream.write(b"]\n" if self._batch_count else b"[]\n")


class ParquetWriter(FrameWriter):
    """Spools the batches to disk, because polars cannot append to a Parquet file."""

    def __init__(self, stream: IO[bytes], spool_directory: Path) -> None:
        super().__init__(stream)
        self._directory = spool_directory

    def write_frame(self, frame: pl.DataFrame) -> None:
        frame.write_ipc(self._directory / str(self._batch_count))
        self._batch_count += 1

    def finish(self) -> None:
        pl.scan_ipc([self._directory / str(index) for index in range(self._batch_count)]).sink_parquet(self._stream)


class CsvWriter(FrameWriter):
    def __init__(self, stream: IO[bytes], separator: str, *, is_terminal: bool) -> None:
        super().__init__(stream)
        self._separator, self.is_terminal = separator, is_terminal
        self._escaped_count, self._escaped_example = 0, ""

    def write_frame(self, frame: pl.DataFrame) -> None:
        columns = [
            self._escape_fields(column.alias("").cast(pl.String)) if is_string_dtype(column.dtype) else column
            for column in _format_unsupported_columns(frame, is_json=False)
        ]
        tables = [pl.DataFrame({str(index): column for index, column in enumerate(columns)})]
        if not self._batch_count:
            tables.insert(0, pl.DataFrame([self._escape_fields(pl.Series(frame.columns)).to_list()], orient="row"))
        for table in tables:
            self._stream.write(table.write_csv(include_header=False, separator=self._separator).encode())
        self._batch_count += 1

    def _escape_fields(self, fields: pl.Series) -> pl.Series:
        """A leading apostrophe makes a spreadsheet read a formula as text. Numbers need none."""
        if self.is_terminal:
            fields = fields.map_elements(escape_control_characters, return_dtype=pl.String)
        is_formula = fields.str.contains(r"^(\s*[-+=@\uff0b\uff0d\uff1d\uff20]|[\t\r])")
        if not is_formula.any():
            return fields
        is_number = fields.str.contains(r"^\s*[-+](\d[\d.,]*|[.,]\d+)?([eE][-+]?\d+)?\s*$")
        needs_escape = (is_formula & ~is_number).fill_null(False)
        if needs_escape.any():
            self._escaped_count += int(needs_escape.sum())
            self._escaped_example = self._escaped_example or fields.filter(needs_escape)[0]
        return ("'" + fields).zip_with(needs_escape, fields)

    def finish(self) -> None:
        if self._escaped_count:
            print_diagnostic(
                f"note: {self._escaped_count:,} field(s), such as {self._escaped_example[:60]!r}, are escaped with a "
                "leading apostrophe so that a spreadsheet does not run them as formulas; "
                "--json and .parquet are not escaped"
            )


def _select_format(path: Path | None, *, as_json: bool) -> tuple[str, bool]:
    """Returns the format, and whether to compress it with gzip."""
    name = path.name.lower() if path else ""
    suffix, is_compressed = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    output_format = _FORMATS.get(suffix, "jsonl" if as_json else "csv")
    if suffix in _UNSUPPORTED_SUFFIXES.split() or (is_compressed and output_format == "parquet"):
        raise ValueError(
            f"--out {path} names an unsupported format; use {', '.join(_FORMATS)}, or a text format with .gz"
        )
    if as_json and output_format not in ("json", "jsonl"):
        raise ValueError(f"--json contradicts the suffix of --out {path}; use .jsonl, or omit --json")
    return "jsonl" if as_json else output_format, is_compressed


@contextmanager
def open_writer(path: Path | None, *, as_json: bool) -> Iterator[FrameWriter]:
    """Writes to standard output if `path` is None."""
    output_format, is_compressed = _select_format(path, as_json=as_json)
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(atomic_write(path)) if path else sys.stdout.buffer
        if is_compressed:
            stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0)))
        writer: FrameWriter
        if output_format == "parquet":
            writer = ParquetWriter(stream, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        elif output_format in ("json", "jsonl"):
            writer = JsonArrayWriter(stream) if output_format == "json" else JsonLinesWriter(stream)
        else:
            writer = CsvWriter(
                stream, "\t" if output_format == "tsv" else ",", is_terminal=path is None and sys.stdout.isatty()
            )
        yield writer
        writer.finish()
