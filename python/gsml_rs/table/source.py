"""Opening a file, and detecting its format from its first bytes."""

import gzip
import lzma
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import IO, cast

import polars as pl

from ..files import StrPath
from . import arff
from .delimited import iter_text_chunks, read_delimited
from .fields import FieldSource
from .options import ReadOptions
from .parquet import read_parquet

# The options that apply to some file formats only.
_FORMAT_OPTIONS = {
    "a delimited text file": {"encoding", "separator", "no_quotes", "no_header", "skip_rows", "skip_footer"},
    "a workbook": {"sheet", "no_header", "skip_rows", "skip_footer"},
    "an ARFF file": {"encoding"},
    "a Parquet file": set(),
}


@contextmanager
def open_file(path: StrPath) -> Iterator[IO[bytes]]:
    """Yields a seekable stream. Errors become a `ValueError` that starts with the file's name."""
    is_stdin = str(path) == "-"
    name = "standard input" if is_stdin else path
    try:
        with open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as stream:
            if not is_stdin and stream.seekable():
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                yield copy
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise ValueError(f"{name}: the gzip, zip or xlsx file is corrupt: {error}") from None
    except BaseException as error:
        # Each Rust library has its own PanicException class.
        if isinstance(error, ValueError | pl.exceptions.PolarsError) or type(error).__name__ == "PanicException":
            raise ValueError(f"{name}: {str(error).partition('\n')[0]}") from None
        raise


def _check_options(options: ReadOptions, file_format: str) -> None:
    defaults = ReadOptions()
    for name in sorted(set().union(*_FORMAT_OPTIONS.values()) - _FORMAT_OPTIONS[file_format]):
        if (value := getattr(options, name)) != getattr(defaults, name) and value != []:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {file_format}")


def _open_only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    # macOS adds metadata files to an archive.
    names = [
        name
        for name in archive.namelist()
        if not name.startswith("__MACOSX/") and not name.endswith(("/", ".DS_Store"))
    ]
    if len(names) != 1:
        raise ValueError(f"a zip archive must contain one file, got {len(names)}: {names[:5]}; extract the table")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # Encrypted, or compressed by an unsupported method.
        raise ValueError(f"the zip archive cannot be read: {error}") from None


def _read_workbook(stream: IO[bytes], options: ReadOptions, archive: zipfile.ZipFile | None) -> FieldSource:
    from .workbook import check_worksheet_sizes, read_workbook

    _check_options(options, "a workbook")
    if archive:
        try:
            check_worksheet_sizes(archive)
        except RuntimeError as error:
            raise ValueError(f"the xlsx file cannot be read: {error}") from None
    stream.seek(0)
    return read_workbook(stream, options)


@contextmanager
def open_fields(stream: IO[bytes], options: ReadOptions) -> Iterator[FieldSource]:
    """Reads `stream` from its start, and leaves it open."""
    stream.seek(0)
    signature = stream.read(4)
    stream.seek(0)
    with ExitStack() as stack:
        archive = stack.enter_context(zipfile.ZipFile(stream)) if signature == b"PK\x03\x04" else None
        if signature == b"PAR1":
            _check_options(options, "a Parquet file")
            yield read_parquet(stream)
        elif signature == b"\xd0\xcf\x11\xe0" or (
            archive and any(name.endswith(".xml") for name in archive.namelist())
        ):
            yield _read_workbook(stream, options, archive)
        else:
            if archive:
                stream = stack.enter_context(_open_only_member(archive))
            elif signature.startswith(b"\x1f\x8b"):
                stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream)))
            chunks = stack.enter_context(closing(iter_text_chunks(stream, options.encoding)))
            first_chunk = next(chunks, "").removeprefix("\ufeff")
            is_arff = arff.SIGNATURE.match(first_chunk)
            _check_options(options, "an ARFF file" if is_arff else "a delimited text file")
            yield (
                arff.read_arff(first_chunk + "".join(chunks))
                if is_arff
                else read_delimited(first_chunk, chunks, options)
            )
