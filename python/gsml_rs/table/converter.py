"""Format inference and parsing for the selected columns of a file."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import polars as pl

from .column import FieldColumn
from .fields import FieldSource
from .formats import DEFAULT_MISSING_MARKERS, ColumnFormat, TableFormat
from .inference import infer_column_type
from .options import ReadOptions, find_column
from .parsing import convert_typed_column, get_dtype_feature_type, is_string_dtype, parse_column
from .resolution import RESOLVED_TYPES, FileContext, ParseStats, resolve_format

# Below this many rows, a column takes less time than its dispatch to a thread.
_MIN_PARALLEL_ROWS = 20_000


@dataclass
class ColumnPlan:
    """One selected column, and its partially resolved format."""

    index: int
    name: str
    format: ColumnFormat
    is_declared: bool
    """Whether the model or an option fixes the type."""
    is_typed: bool = False
    stats: ParseStats = field(default_factory=ParseStats)


class Converter:
    """Call `collect_parse_stats` on every batch, then `resolve_formats`, then `parse_batch` on every batch."""

    def __init__(
        self, source: FieldSource, options: ReadOptions, names: Iterable[str], model_format: TableFormat | None
    ) -> None:
        """`model_format` has the model's columns under the file's names."""
        self._options, self._separator = options, source.separator
        self._is_training_dialect = model_format is not None and (
            model_format.separator == source.separator or len(source.names) == 1
        )
        self._cached_batch: pl.DataFrame | None = None
        self._cached_columns: dict[int, FieldColumn] = {}
        stored = model_format.columns if model_format else {}
        declared = _get_declared_formats(options, source.names, stored)
        indices = {name: index for index, name in enumerate(source.names)}
        self.plans = [
            ColumnPlan(
                indices[name],
                name,
                _apply_options(declared.get(name, ColumnFormat("number")), options),
                is_declared=name in declared,
                is_typed=indices[name] in source.typed_columns,
            )
            for name in names
        ]
        self._has_markers = options.missing is not None or model_format is not None

    def _map_plans[T](self, function: Callable[[ColumnPlan], T], batch: pl.DataFrame) -> list[T]:
        if batch is not self._cached_batch:
            self._cached_batch, self._cached_columns = batch, {}
        if len(batch) < _MIN_PARALLEL_ROWS:
            return list(map(function, self.plans))
        with ThreadPoolExecutor(pl.thread_pool_size()) as executor:
            return list(executor.map(function, self.plans))

    def _get_column(self, batch: pl.DataFrame, plan: ColumnPlan) -> FieldColumn:
        if plan.index not in self._cached_columns:
            self._cached_columns[plan.index] = FieldColumn.from_batch(batch, plan.index, plan.name, plan.format)
        return self._cached_columns[plan.index]

    def collect_parse_stats(self, batch: pl.DataFrame) -> None:
        """A column whose type is not declared needs the entire table as one batch."""

        def collect_stats(plan: ColumnPlan) -> None:
            if plan.is_typed:
                dtype = batch.to_series(plan.index).dtype
                if not plan.is_declared:
                    plan.format = replace(plan.format, kind=get_dtype_feature_type(dtype), date_format=None)
                # Strings are parsed only if a model or an option asks for another type.
                plan.is_typed = plan.format.kind == "text" or not is_string_dtype(dtype)
            if not plan.is_typed and not plan.is_declared:
                plan.format = infer_column_type(self._get_column(batch, plan), plan.format, self._separator)
            if not plan.is_typed and plan.format.kind in RESOLVED_TYPES:
                plan.stats.add_column(self._get_column(batch, plan), plan.format)

        self._map_plans(collect_stats, batch)

    def resolve_formats(self) -> None:
        plans = [plan for plan in self.plans if plan.stats.failure_counts]
        best_parses = (plan.stats.get_best_parses() for plan in plans if plan.format.kind == "number")
        decimals = frozenset(best[0] for best in best_parses if len(best) == 1)
        context = FileContext(self._separator, decimals, self._is_training_dialect)
        for plan in plans:
            plan.format = resolve_format(plan.format, plan.stats, context, self._options)

    def parse_batch(self, batch: pl.DataFrame) -> dict[str, pl.Series]:
        def parse(plan: ColumnPlan) -> pl.Series:
            if plan.is_typed:
                markers = list(plan.format.missing) if self._has_markers else []
                return convert_typed_column(
                    batch.to_series(plan.index), plan.format if plan.is_declared else None, markers
                )
            return parse_column(self._get_column(batch, plan), plan.format, is_inferred=not plan.is_declared)

        return {plan.name: values for plan, values in zip(self.plans, self._map_plans(parse, batch), strict=True)}


def _apply_options(column_format: ColumnFormat, options: ReadOptions) -> ColumnFormat:
    """An option takes precedence over the model's format."""
    return replace(
        column_format,
        missing=column_format.missing if options.missing is None else tuple(options.missing),
        decimal=options.decimal or column_format.decimal,
        date_format=options.date_format or column_format.date_format,
        min_year=options.min_year or column_format.min_year,
    )


def _get_declared_formats(
    options: ReadOptions, names: list[str], stored: dict[str, ColumnFormat]
) -> dict[str, ColumnFormat]:
    formats = dict(stored)
    target = None if options.target is None else find_column(options.target, names)
    if target is not None:
        formats.setdefault(target, ColumnFormat("number" if options.is_numeric_target else "text"))
    for name in (find_column(name, names) for name in options.text):
        if formats.setdefault(name, ColumnFormat("text")).kind != "text":
            role = "regression target" if name == target else "model's feature"
            raise ValueError(f"--text names {name!r}, but the {role} has type {formats[name].kind}")
    for name in (find_column(name, names) for name in options.numeric):
        if formats.setdefault(name, ColumnFormat("number", DEFAULT_MISSING_MARKERS)).kind != "number":
            raise ValueError(f"--numeric names {name!r}, which is read as {formats[name].kind}")
        formats[name] = replace(formats[name], coerce=True)
    return formats
