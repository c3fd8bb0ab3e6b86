"""A builder of queries in which each stage computes columns from those of earlier stages."""

import re
from collections.abc import Iterable, Sequence
from itertools import batched

from ...validation.columns import make_unique_name
from .dialects import Dialect

# Databases limit the depth of an expression and the arguments of a function, so a list is split at this length.
MAX_OPERAND_COUNT = 100
# DuckDB's default `max_expression_depth` of 1,000 also limits the nesting of subqueries.
_MAX_STAGE_COUNT = 200
# A lookup among more values than this uses binary search.
_MAX_LINEAR_SEARCH = 8
_COLUMN_NAME = re.compile(r"\b[a-z][a-z0-9_]*_[0-9]+\b")
_SIZE_REMEDY = "use fewer or smaller trees (n_estimators, max_depth, min_samples_leaf) or fewer features, or use ONNX"


class Query:
    """Expressions are SQL text. Unused columns are omitted, and the others are carried to the stages that use them."""

    def __init__(self, dialect: Dialect, table: str, schema: str | None) -> None:
        self.dialect = dialect
        self._table = ".".join(map(dialect.quote_identifier, [table] if schema is None else [schema, table]))
        # A common table expression must not shadow the table.
        self._stage_prefix = "step" if table.lower().startswith("stage") else "stage"
        self._expressions: dict[str, str] = {}
        self._dependencies: dict[str, list[str]] = {}
        self._stage_indices: dict[str, int] = {}
        self._source_names: dict[str, str] = {}
        self._invalid_conditions: list[str] = []
        self._byte_count = 0

    def get_source_reference(self, name: str) -> str:
        """Returns a column of the table, for use in `add_input`."""
        # Qualified, because SQLite reads an unknown name in double quotes as a string.
        reference = f"source.{self.dialect.quote_identifier(name)}"
        if (other := self._source_names.setdefault(self.dialect.normalize_identifier(name), name)) != name:
            raise ValueError(f"{self.dialect.name} does not distinguish the columns {other!r} and {name!r}; rename one")
        return reference

    def add_source_column(self, name: str) -> str:
        return self.add_input(name, self.get_source_reference(name))

    def add_input(self, description: str, expression: str) -> str:
        """Adds a column that depends only on the table; returns its name."""
        return self._define_column(description, expression, [], 0)

    def add_column(self, description: str, expression: str, *, after: str | None = None) -> str:
        """Adds a column to the earliest possible stage, but not before that of `after`; returns its name."""
        if expression in self._expressions:
            return expression
        dependencies = self._find_dependencies([expression])
        stage_indices = [self._stage_indices[name] + 1 for name in dependencies]
        stage_index = max([*stage_indices, self._stage_indices[after] if after else 0])
        return self._define_column(description, expression, dependencies, stage_index)

    def _define_column(self, description: str, expression: str, dependencies: list[str], stage_index: int) -> str:
        prefix = re.sub("^[^a-z]+", "", re.sub("[^a-z0-9]+", "_", description.lower()))[:30].rstrip("_") or "column"
        name = f"{prefix}_{len(self._expressions)}"
        self._expressions[name], self._dependencies[name] = expression, dependencies
        self._stage_indices[name] = stage_index
        # Checked early, so that a model far beyond the limit fails quickly.
        self._byte_count += len(expression)
        self._check_size(self._byte_count)
        return name

    def _find_dependencies(self, expressions: Iterable[str]) -> list[str]:
        """A string literal that looks like a column name only adds an unused dependency."""
        names = dict.fromkeys(name for expression in expressions for name in _COLUMN_NAME.findall(expression))
        return [name for name in names if name in self._expressions]

    def add_invalid_condition(self, condition: str) -> None:
        """Makes every output NULL in the rows where `condition` is true."""
        self._invalid_conditions.append(condition)

    def _check_size(self, byte_count: int) -> None:
        if byte_count > self.dialect.max_query_bytes:
            raise self._make_size_error(f"more than {self.dialect.max_query_bytes:,} bytes")

    def _make_size_error(self, requirement: str) -> ValueError:
        return ValueError(
            f"the model is too large for {self.dialect.name}: its query needs {requirement}; {_SIZE_REMEDY}"
        )

    def format_query(self, copied: dict[str, str], outputs: dict[str, str]) -> str:
        """Both arguments map the name of a result column to its expression."""
        if self._invalid_conditions:
            flag = self.add_column("is_invalid", format_case([(test, "1") for test in self._invalid_conditions], "0"))
            outputs = {name: f"CASE WHEN {flag} = 0 THEN {value} END" for name, value in outputs.items()}
        used_names = set(outputs)
        results = {make_unique_name(name, used_names): value for name, value in copied.items()} | outputs
        select_lists = [[f"{value} AS {self.dialect.quote_identifier(name)}" for name, value in results.items()]]
        live_names = self._find_dependencies(results.values())
        stage_count = 1 + max((self._stage_indices[name] for name in live_names), default=0)
        if stage_count > _MAX_STAGE_COUNT:
            raise self._make_size_error(f"{stage_count:,} nested subqueries, and the limit is {_MAX_STAGE_COUNT}")
        for stage_index in reversed(range(stage_count)):
            carried = [name for name in live_names if self._stage_indices[name] < stage_index]
            computed = [name for name in live_names if self._stage_indices[name] == stage_index]
            select_lists.append([*carried, *(f"{self._expressions[name]} AS {name}" for name in computed)] or ["1"])
            required = (dependency for name in computed for dependency in self._dependencies[name])
            live_names = list(dict.fromkeys([*carried, *required]))
        if (column_count := max(map(len, select_lists))) > self.dialect.max_column_count:
            raise self._make_size_error(f"{column_count:,} columns, and the limit is {self.dialect.max_column_count:,}")
        stage_names = [f"{self._stage_prefix}{index + 1}" for index in range(stage_count)]
        *subqueries, final_query = (
            "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"
            for columns, source in zip(reversed(select_lists), [f"{self._table} AS source", *stage_names], strict=True)
        )
        definitions = (
            f"{name} AS ({subquery}{self.dialect.subquery_suffix})"
            for name, subquery in zip(stage_names, subqueries, strict=True)
        )
        text = "WITH " + ",\n".join(definitions) + f"\n{final_query}\n"
        self._check_size(len(text.encode()))
        return text

    def add_sum(self, description: str, terms: Iterable[str]) -> str:
        """Adds `terms` from left to right."""
        total: list[str] = []
        for batch in batched(terms, MAX_OPERAND_COUNT, strict=False):
            total = [self.add_column(description, " + ".join([*total, *batch]))]
        return total[0]

    def format_maximum(self, values: Sequence[str]) -> str:
        while len(values) > 1:
            values = [
                f"{self.dialect.greatest_function}({', '.join(batch)})" if len(batch) > 1 else batch[0]
                for batch in batched(values, MAX_OPERAND_COUNT, strict=False)
            ]
        return values[0]

    def format_clipped(self, value: str, lower: float, upper: float) -> str:
        at_least_lower = self.format_maximum([value, self.dialect.format_float(lower)])
        return f"{self.dialect.least_function}({at_least_lower}, {self.dialect.format_float(upper)})"


def format_case(branches: Iterable[tuple[str, str]], default: str | None = None, *, operand: str = "") -> str:
    """Each branch is a condition, or a value of `operand`, and its result."""
    clauses = "".join(f" WHEN {test} THEN {result}" for test, result in branches)
    if not clauses:
        return default or "NULL"
    return f"CASE{' ' * bool(operand)}{operand}{clauses}{f' ELSE {default}' if default else ''} END"


def format_step_function(value: str, bounds: Sequence[str], results: Sequence[str]) -> str:
    """Selects the result at the index of the first of the ascending `bounds` above `value`, or else the last one."""
    if len(set(results)) == 1:
        return results[0]
    if len(results) <= _MAX_LINEAR_SEARCH:
        branches = zip(bounds, results, results[1:], strict=False)
        return format_case(
            [(f"{value} < {bound}", result) for bound, result, following in branches if result != following],
            results[-1],
        )
    middle = len(results) // 2
    lower = format_step_function(value, bounds[: middle - 1], results[:middle])
    upper = format_step_function(value, bounds[middle:], results[middle:])
    return format_case([(f"{value} < {bounds[middle - 1]}", lower)], upper)


def format_lookup(index: str, results: Sequence[str]) -> str:
    return format_step_function(index, [str(bound) for bound in range(1, len(results))], results)
