"""Reading a file into typed frames, entirely or in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from ..files import StrPath
from . import layout
from .converter import Converter
from .fields import LINE, FieldSource
from .formats import TableFormat
from .options import ReadOptions, find_column
from .parsing import convert_labels, convert_numeric_target, format_values, match_labels
from .rows import ExcludedRows, check_field_counts, iter_data_batches
from .source import open_fields, open_file


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    format: TableFormat
    raw_columns: dict[str, pl.Series]
    """All columns of the file, before parsing."""
    excluded_rows: ExcludedRows
    """For a batch, the rows excluded so far."""
    index_columns: list[str] = field(default_factory=list)
    """Unnamed index columns that were dropped."""

    @property
    def has_numeric_target(self) -> bool:
        # Labels are strings or integers.
        return self.format.target is not None and self.frame[self.format.target].dtype == pl.Float64

    def format_notes(self) -> list[str]:
        """Describes the excluded rows, and the rows without a target."""
        notes = self.excluded_rows.format_messages()
        if self.format.target is not None and (count := self.frame[self.format.target].null_count()):
            noun = "a target value" if self.has_numeric_target else "a label"
            notes.append(f"Excluded {count:,} row(s) without {noun}. {self.format_marker_note()}".strip())
        return notes

    def format_marker_note(self) -> str:
        """Names the non-empty labels that were read as missing, if any."""
        if (target := self.format.target) is None or self.has_numeric_target or not self.frame[target].has_nulls():
            return ""
        fields = format_values(self.raw_columns[target].filter(self.frame[target].alias("").is_null()))
        listed = ", ".join(map(repr, sorted(set(fields.str.strip_chars().drop_nulls().unique()) - {""})))
        return listed and f"The label {listed} is a missing-value marker; to keep it, list the markers with --missing."


def _get_raw_columns(batch: pl.DataFrame, source: FieldSource) -> dict[str, pl.Series]:
    return dict(zip(source.names, batch.get_columns(), strict=False))


def _read_labels(batch: pl.DataFrame, source: FieldSource, options: ReadOptions, target: str) -> pl.Series:
    converter = Converter(source, options, [target], None)
    converter.collect_parse_stats(batch)
    return converter.parse_batch(batch)[target].alias("")


def read_file(path: StrPath, options: ReadOptions, is_continuous: Callable[[pl.Series], bool] | None = None) -> Table:
    """Reads the entire table, and infers each column's format from all of its fields.

    The target is read as numbers if `options` says so, or if `is_continuous` is true of its labels as written.
    """
    excluded = ExcludedRows()
    with open_file(path) as stream, open_fields(stream, options) as source:
        batch = pl.concat(iter_data_batches(source, options, excluded))
        if batch.is_empty():
            raise ValueError("the table has a header but no rows")
        required_positions = {source.names.index(find_column(name, source.names)) for name in options.named_columns}
        empty_positions, index_positions = layout.find_unnamed_columns(batch, source, required_positions)
        names = {
            position: name
            for position, name in enumerate(source.names)
            if position not in (*empty_positions, *index_positions)
        }
        unparsed = {find_column(name, source.names) for name in options.unparsed}
        as_text = {find_column(name, source.names) for name in options.text}
        target = None if options.target is None else find_column(options.target, source.names)
        if target is not None and not options.is_numeric_target and target not in as_text:
            is_declared = target in (find_column(name, source.names) for name in options.numeric)
            if is_declared or (is_continuous and is_continuous(_read_labels(batch, source, options, target))):
                options = replace(options, is_numeric_target=True)
        if source.header:
            checked = {position: name for position, name in names.items() if name not in as_text}
            layout.check_extra_header_rows(
                batch, {position: name for position, name in checked.items() if name not in unparsed}, options
            )
            target_index = None if target is None else source.names.index(target)
            layout.check_summary_rows(batch, checked, len(source.names), target_index, options)
        converter = Converter(source, options, [name for name in names.values() if name not in unparsed], None)
        converter.collect_parse_stats(batch)
        converter.resolve_formats()
        raw_columns = _get_raw_columns(batch, source)
        columns = raw_columns | converter.parse_batch(batch)
        check_field_counts(batch, source)
        if target is not None and options.is_numeric_target:
            columns[target] = convert_numeric_target(columns[target], target)
        elif target is not None and target not in as_text:
            columns[target] = convert_labels(columns[target])
        if source.header:
            layout.check_column_sums([columns[name] for name in names.values()], batch[LINE][-1])
    formats = {plan.name: plan.format for plan in converter.plans}
    for name, column_format in formats.items():
        if columns[name].dtype == pl.Date:
            formats[name] = replace(column_format, kind="date")
    frame = pl.DataFrame([columns[name].alias(name) for name in names.values()])
    table_format = TableFormat(formats, target, source.separator)
    return Table(frame, table_format, raw_columns, excluded, [source.names[position] for position in index_positions])


def read_in_batches(
    path: StrPath, options: ReadOptions, model_format: TableFormat, *, optional_target: bool = False
) -> Iterator[Table]:
    """Reads a model's columns under the model's names, and `options.target` if set, in batches of bounded size.

    With `optional_target`, the model's target is read if the file has it.
    A file of several batches is read twice, so that a format never depends on which rows share a batch.
    """
    features = [name for name in model_format.columns if name != model_format.target]
    options = replace(options, columns=[*options.columns, *features])
    with open_file(path) as stream:
        with open_fields(stream, options) as source:
            for name in options.columns:
                find_column(name, source.names)
            file_names = {name: find_column(name, source.names) for name in features}
            stored = {file_names[name]: model_format.columns[name] for name in features}
            target = None if options.target is None else find_column(options.target, source.names)
            if target is None and optional_target and model_format.target in source.names:
                target = model_format.target
            if target is not None:
                if target in stored:
                    raise ValueError(f"--target {target!r} is one of the model's features")
                file_names[target], stored[target] = target, model_format.columns[str(model_format.target)]
            converter = Converter(source, options, stored, replace(model_format, columns=stored))
            excluded, batch_count = ExcludedRows(), 0
            for batch in iter_data_batches(source, options, excluded):
                converter.collect_parse_stats(batch)
                batch_count += 1
            converter.resolve_formats()

        def parse_batch(batch: pl.DataFrame) -> Table:
            columns = converter.parse_batch(batch)
            check_field_counts(batch, source)
            if target is not None and stored[target].kind == "number":
                columns[target] = convert_numeric_target(columns[target], target)
            elif target is not None:
                columns[target] = match_labels(columns[target], list(stored[target].categories))
            frame = pl.DataFrame([columns[file_name].alias(name) for name, file_name in file_names.items()])
            return Table(frame, replace(model_format, target=target), _get_raw_columns(batch, source), excluded)

        if batch_count == 1:
            yield parse_batch(batch)
            return
        with open_fields(stream, options) as source:
            yield from map(parse_batch, iter_data_batches(source, options, ExcludedRows()))


def concatenate_tables(tables: list[Table]) -> Table:
    frame = pl.concat([table.frame for table in tables], how="vertical_relaxed")
    raw_columns = {name: pl.concat(table.raw_columns[name] for table in tables) for name in tables[0].raw_columns}
    return replace(tables[0], frame=frame, raw_columns=raw_columns)
