"""The feature metadata of a fitted model, and the encoding of input to match it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from .. import _native, limits
from .arrays import convert_temporal_array, is_native_array, to_2d_array, to_native_array
from .categories import UNSEEN, CategoryIndex, warn_unseen_categories
from .columns import (
    BASE_FEATURE_TYPES,
    FeatureType,
    Frame,
    Series,
    as_frame,
    factorize_array_column,
    factorize_as_strings,
    format_category,
    infer_feature_type,
    to_dense_series,
    to_microseconds,
    to_mixed_array,
    to_numeric_array,
)
from .dtypes import normalize_dtypes
from .fast_path import (
    SMALL_FRAME_ROW_LIMIT,
    ExtractedColumn,
    encode_small_frame,
    extract_columns,
    extract_numeric_blocks,
    get_native_column_names,
    split_wide_frame,
)
from .sparse import SparseBlock, convert_columns, convert_sparse_matrix, is_sparse_column, is_sparse_matrix

# The input matrix as consecutive column blocks of float32, float64 or int64. NaN is a missing value.
Blocks = list[NDArray[Any] | SparseBlock]


@dataclass(frozen=True)
class Schema:
    n_features: int
    names: tuple[str, ...] | None = None
    feature_types: dict[int, FeatureType] = field(default_factory=dict)
    """By feature index. Numeric features are omitted."""
    categories: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """The sorted categories of each categorical feature, encoded by their index. Empty if no split uses it."""
    features_with_missing: frozenset[int] = frozenset()
    """The features that had missing values in training."""
    column_labels: tuple[str, ...] | None = None
    """The labels of a pandas frame as strings, if they were of another type; `names` is then None."""

    def get_feature_type(self, column: int) -> FeatureType:
        return self.feature_types.get(column, "number")

    def get_feature_name(self, column: int) -> str:
        return self.names[column] if self.names else f"x{column}"

    def format_column_name(self, column: int) -> str:
        return repr(self.names[column]) if self.names else str(column)

    @property
    def categorical_mask(self) -> NDArray[np.bool_]:
        mask = np.zeros(self.n_features, np.bool_)
        mask[list(self.categories)] = True
        return mask

    @cached_property
    def is_numeric(self) -> bool:
        return all(feature_type == "boolean" for feature_type in self.feature_types.values())

    @cached_property
    def _has_temporal_features(self) -> bool:
        return not set(self.feature_types.values()) <= {"boolean", "text"}

    @cached_property
    def _non_numeric_indices(self) -> list[int]:
        return sorted(self.feature_types)

    @cached_property
    def _category_codes(self) -> list[dict[str, int] | None]:
        indices = self._category_indices
        return [indices[column].exact_codes if column in indices else None for column in range(self.n_features)]

    @cached_property
    def _category_indices(self) -> dict[int, CategoryIndex]:
        return {column: CategoryIndex(categories) for column, categories in self.categories.items()}

    def retain_categories(self, used_features: Collection[int]) -> Schema:
        """Removes the categories of all other features: they are training data that no prediction needs."""
        used = set(used_features)
        return replace(
            self,
            categories={column: categories if column in used else () for column, categories in self.categories.items()},
        )

    def restore_categories(self, X: Any) -> Schema:
        """Reverts `retain_categories`, given the training data."""
        removed = [column for column, categories in self.categories.items() if not categories]
        if not removed:
            return self
        if (frame := as_frame(X, keep_sparse=True)) is not None:
            frame = self._select_features(frame, "the model")
            uniques = [factorize_as_strings(to_dense_series(frame[:, column]))[1] for column in removed]
        else:
            matrix = self._to_categorical_array(X, "the model")
            uniques = [factorize_array_column(matrix[:, column])[1] for column in removed]
        restored = {column: tuple(sorted(set(values))) for column, values in zip(removed, uniques, strict=True)}
        return replace(self, categories=self.categories | restored)

    def make_invalid_value_error(self, error: _native.InvalidValueError) -> ValueError:
        """Converts the native error, which has only a feature index, to one that names the column."""
        reason, column = error.args
        name = self.format_column_name(column)
        if reason == "infinite":
            return ValueError(f"column {name} contains infinity; replace it with a finite number or NaN")
        return ValueError(f"column {name} has missing values (NaN); impute them, for example with MeanImputer")

    @contextmanager
    def translate_native_errors(self) -> Iterator[None]:
        try:
            yield
        except _native.InvalidValueError as error:
            raise self.make_invalid_value_error(error) from None

    def encode(self, X: Any, model_name: str) -> Blocks:
        """Encodes the training features of X. They are matched by name if both X and the training data have names."""
        # A single row is predicted in microseconds, so this case comes first.
        if (
            type(X) is np.ndarray
            and X.ndim == 2
            and is_native_array(X)
            and X.shape[1] == self.n_features
            and self.is_numeric
        ):
            return [X]
        if self.names is not None and get_native_column_names(X) == self.names:
            return self._encode_frame(X)
        frame = as_frame(X, keep_sparse=True)
        if frame is None:
            if self.categories and not (self.names or self.column_labels or self._has_temporal_features):
                return self._encode_categorical_array(X, model_name)
            if not self.is_numeric:
                raise ValueError(
                    f"this {model_name} was fitted with categorical or temporal features, so X must be a data frame"
                )
            if is_sparse_matrix(X):
                block = convert_sparse_matrix(X, training=False)
                self._check_feature_count(block.shape[1], model_name)
                return [block]
            matrix = to_2d_array(X)
            self._check_feature_count(matrix.shape[1], model_name)
            return self._to_native_blocks([matrix], training=False)
        return self._encode_frame(self._select_features(frame, model_name).to_native())

    def _to_categorical_array(self, X: Any, model_name: str) -> NDArray[Any]:
        if hasattr(X, "tocsr"):
            raise TypeError(f"this {model_name} was fitted with categorical features, so X must not be sparse")
        matrix = to_mixed_array(X)
        self._check_feature_count(matrix.shape[1], model_name)
        return matrix

    def _encode_categorical_array(self, X: Any, model_name: str) -> Blocks:
        """Encodes the input of a model that was fitted on an array with `categorical_features`."""
        matrix = self._to_categorical_array(X, model_name)
        columns = [
            self._encode_categories(index, *factorize_array_column(column)) if index in self.categories else column
            for index, column in enumerate(matrix.T)
        ]
        return self._to_native_blocks([column[:, None] for column in columns], training=False)

    def _select_features(self, frame: Frame, model_name: str) -> Frame:
        """Returns the training columns, in training order."""
        names, labels = _get_column_names(frame)
        expected, actual = self.names or self.column_labels, names or labels or ()
        if expected and actual != expected:
            # pandas labels the columns of an array 0, 1, ...; against unrelated names, these match by position.
            has_default_labels = _is_default_labels(labels) or _is_default_labels(self.column_labels)
            if not (has_default_labels and set(expected).isdisjoint(actual)):
                check_required_columns(actual, expected)
                indices = {name: index for index, name in enumerate(actual)}
                frame = frame[:, [indices[name] for name in expected]]
        self._check_feature_count(frame.shape[1], model_name)
        return frame

    def _encode_frame(self, native: Any) -> Blocks:
        """Encodes a frame that has exactly the training columns, in order."""
        if self.is_numeric and (matrices := extract_numeric_blocks(native, training=False)):
            return self._to_native_blocks(matrices, training=False)
        if (matrix := self._encode_wide_frame(native)) is not None:
            return [matrix]
        if not self._has_temporal_features and (matrix := encode_small_frame(native, self._category_codes)) is not None:
            return [matrix]
        columns = self._encode_columns(native, range(self.n_features))
        if len(columns[0]) < SMALL_FRAME_ROW_LIMIT and set(map(type, columns)) == {np.ndarray}:
            return [np.array(columns, np.float64).T]
        return convert_columns(columns, self.format_column_name, training=False)

    def _encode_wide_frame(self, native: Any) -> NDArray[np.float64] | None:
        """Converts the numeric features of a small frame in one call, if it has only a few others."""
        indices = self._non_numeric_indices
        if (frames := split_wide_frame(native, indices, self.n_features)) is None:
            return None
        if not (matrices := extract_numeric_blocks(frames[0], training=False)):
            return None
        columns = self._encode_columns(frames[1], indices)
        # `np.insert` takes indices into the array before the insertion.
        offsets = np.subtract(indices, np.arange(len(indices)))
        return np.insert(matrices[0].astype(np.float64), offsets, np.array(columns, np.float64).T, axis=1)

    def _encode_columns(self, native: Any, indices: Sequence[int]) -> list[NDArray[Any]]:
        """Encodes a frame that has exactly the features at `indices`, in order."""
        encoded: dict[int, NDArray[Any]] = {}
        for index, column in zip(indices, extract_columns(native, training=False), strict=False):
            if isinstance(column, tuple):
                if index in self.categories:
                    encoded[index] = self._encode_categories(index, *column)
            elif column is not None and column.dtype.kind == "M":
                if self.feature_types.get(index) in ("date", "datetime"):
                    encoded[index] = convert_temporal_array(column)
            elif column is not None and self.feature_types.get(index) in (None, "boolean"):
                encoded[index] = column
        if len(encoded) < len(indices):
            frame = nw.from_native(normalize_dtypes(native, keep_sparse=True), eager_only=True)
            for index, name in zip(indices, frame.columns, strict=True):
                if index not in encoded:
                    encoded[index] = self._encode_column(index, to_dense_series(frame.get_column(name)))[:, 0]
        return [encoded[index] for index in indices]

    def _to_native_blocks(self, matrices: list[NDArray[Any]], *, training: bool) -> Blocks:
        """`matrices` is a single matrix, or one for each column."""
        return [
            to_native_array(matrix, partial(self._format_block_column_name, offset), training=training)
            for offset, matrix in enumerate(matrices)
        ]

    def _format_block_column_name(self, offset: int, column: int) -> str:
        return self.format_column_name(offset + column)

    def _check_feature_count(self, feature_count: int, model_name: str) -> None:
        if feature_count != self.n_features:
            raise ValueError(
                f"X has {feature_count} features, but {model_name} is expecting {self.n_features} features as input"
            )

    def _encode_column(self, column: int, series: Series) -> NDArray[Any]:
        if column in self.categories:
            return self._encode_categories(column, *factorize_as_strings(series))[:, None]
        expected, actual = self.get_feature_type(column), infer_feature_type(series)
        if BASE_FEATURE_TYPES.get(actual, actual) == BASE_FEATURE_TYPES.get(expected, expected):
            return _convert_to_numeric(series, actual, training=False)
        if series.null_count() == len(series):
            return np.full((len(series), 1), np.nan)
        raise ValueError(f"column {self.format_column_name(column)} had type {expected} in training, got type {actual}")

    def _encode_categories(self, column: int, codes: NDArray[np.integer], uniques: list[str]) -> NDArray[Any]:
        """Returns NaN for a missing value and for an unseen category."""
        category_codes = self._category_indices[column].find_codes(uniques)
        lookup = np.array([*category_codes, np.nan], np.float32)
        if UNSEEN in category_codes:
            lookup[lookup == UNSEEN] = np.nan
            if self.categories[column]:
                warn_unseen_categories(
                    self.get_feature_name(column), codes, uniques, category_codes, "they are treated as missing"
                )
        return np.asarray(lookup.take(codes))


def check_required_columns(actual: Sequence[str], required: Sequence[str]) -> None:
    present = set(actual)
    if missing := [name for name in required if name not in present]:
        suffix = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise ValueError(f"X is missing the column(s) {', '.join(map(repr, missing[:5]))}{suffix}")


def _get_column_names(frame: Frame) -> tuple[tuple[str, ...] | None, tuple[str, ...] | None]:
    """Returns the values of `Schema.names` and `Schema.column_labels`."""
    names = tuple(frame.columns)
    string_count = sum(isinstance(name, str) for name in names)
    if 0 < string_count < len(names):
        raise TypeError("some column names are strings and some are not; make them all strings")
    return (tuple(map(str, names)), None) if string_count else (None, tuple(map(format_category, names)))


def _is_default_labels(labels: tuple[str, ...] | None) -> bool:
    return labels is not None and labels == tuple(map(str, range(len(labels))))


def _convert_to_numeric(series: Series, feature_type: FeatureType, *, training: bool) -> NDArray[Any]:
    return (
        to_numeric_array(series, training=training)
        if feature_type in ("number", "boolean")
        else to_microseconds(series, feature_type)
    )


def infer_schema(X: Any) -> tuple[Schema, Blocks]:
    """Returns the schema of the training data, and the data encoded by it."""
    frame = as_frame(X, keep_sparse=True)
    data: Frame | SparseBlock | NDArray[Any]
    if frame is not None:
        data = frame
    else:
        data = convert_sparse_matrix(X, training=True) if is_sparse_matrix(X) else to_2d_array(X)
    row_count, feature_count = data.shape
    limits.ROWS.check(row_count)
    limits.COLUMNS.check(feature_count)
    if not row_count or not feature_count:
        raise ValueError(
            f"X has {row_count} sample(s) and {feature_count} feature(s), while a minimum of 1 is required."
        )
    names, column_labels = (None, None) if frame is None else _get_column_names(frame)
    schema = Schema(feature_count, names, column_labels=column_labels)
    if isinstance(data, SparseBlock):
        return schema, [data]
    if isinstance(data, np.ndarray):
        return schema, schema._to_native_blocks([data], training=True)
    if blocks := extract_numeric_blocks(data.to_native(), training=True):
        return schema, schema._to_native_blocks(blocks, training=True)
    extracted = zip_longest(data.columns, extract_columns(data.to_native(), training=True))
    feature_types, columns = zip(*(_convert_training_column(data, *pair) for pair in extracted), strict=True)
    categories = {
        index: tuple(sorted(set(column[1]))) for index, column in enumerate(columns) if isinstance(column, tuple)
    }
    for index, uniques in categories.items():
        limits.CATEGORIES.check(len(uniques), f" in column {schema.format_column_name(index)}")
    schema = replace(
        schema,
        feature_types={
            index: feature_type for index, feature_type in enumerate(feature_types) if feature_type != "number"
        },
        categories=categories,
    )
    encoded = [
        schema._encode_categories(index, *column) if index in categories else column
        for index, column in enumerate(columns)
    ]
    return schema, convert_columns(encoded, schema.format_column_name, training=True)


def _convert_training_column(
    frame: Frame, name: str, extracted: ExtractedColumn | None
) -> tuple[FeatureType, ExtractedColumn]:
    if extracted is not None and not isinstance(extracted, tuple):
        values = extracted
        if not is_sparse_column(extracted):
            values = to_native_array(extracted[:, None], lambda _: repr(name), training=True)[:, 0]
        return "boolean" if extracted.dtype.kind == "b" else "number", values
    # If all values are missing, the dtype must determine the feature type.
    if extracted and extracted[1]:
        return "text", extracted
    series = to_dense_series(frame.get_column(name))
    if (feature_type := infer_feature_type(series)) == "text":
        return feature_type, factorize_as_strings(series)
    return feature_type, _convert_to_numeric(series, feature_type, training=True)[:, 0]
