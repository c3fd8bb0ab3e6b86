"""One-hot encoding of categorical columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..validation.categories import CategoryIndex, warn_unseen_categories
from ..validation.columns import FeatureType, Frame, factorize_as_strings, infer_feature_type, make_unique_name
from ..validation.fast_path import FactorizedColumn
from ..validation.params import check_bool
from .base import BaseFrameTransformer, Columns, DummySource, make_empty_column_error, resolve_columns
from .frame_columns import FrameColumns, OutputNames, wrap_frame


class DummyEncoder(BaseFrameTransformer):
    """One-hot encodes columns, dropping the first category of each.

    Each encoded column is replaced by 0/1 columns named `<column>_<category>`, which are appended to the frame. An
    unseen category gives all zeros and an `UnseenCategoryWarning`. A missing value raises a `ValueError`.

    Parameters
    ----------
    columns : str or sequence of str
        The columns to encode.
    sparse_output : bool, default False
        Whether to return a SciPy CSR array of float64 instead of a frame, so that time and memory do not grow with
        the number of categories. The other columns must then be numeric, boolean or temporal (as microseconds).

    Attributes
    ----------
    levels_ : dict of str to list of str
        The categories of each encoded column, sorted as strings.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns.
    """

    levels_: dict[str, list[str]]
    _feature_types: dict[str, FeatureType]

    def __init__(self, columns: Columns, *, sparse_output: bool = False) -> None:
        self.columns = columns
        self.sparse_output = sparse_output

    def _fit_frame(self, frame: Frame) -> dict[str, Any]:
        return self._make_attributes(frame, _factorize_columns(frame, resolve_columns(frame, self.columns)))

    def _make_attributes(self, frame: Frame, factorized: dict[str, FactorizedColumn]) -> dict[str, Any]:
        for name, (codes, categories) in factorized.items():
            if not categories:
                raise make_empty_column_error(name)
            _check_no_missing(name, codes)
        # A matrix has no column types, so this encoder then records those of the other columns too.
        replaced_names = frame.columns if check_bool("sparse_output", self.sparse_output) else factorized
        feature_types = {name: infer_feature_type(frame[name]) for name in replaced_names}
        for name, feature_type in feature_types.items():
            if feature_type == "text" and name not in factorized:
                raise ValueError(f"with sparse_output=True, columns must include the categorical column {name!r}")
        return {
            "_feature_types": feature_types,
            "levels_": {name: sorted(set(categories)) for name, (_, categories) in factorized.items()},
        }

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Equivalent to `fit(X).transform(X)`, but factorizes each column only once.

        Parameters
        ----------
        X : pandas, polars or pyarrow frame
            The training data, with string column names.
        y : None
            Ignored; accepted for compatibility with `Pipeline`.

        Returns
        -------
        data frame or sparse matrix
            A frame of the same library as X, or a CSR array, with the columns of `get_feature_names_out()`.
        """
        frame = self._validate_frame(X)
        factorized = _factorize_columns(frame, resolve_columns(frame, self.columns))
        self._set_fitted_attributes(frame.columns, self._make_attributes(frame, factorized))
        return self._convert_output(self._encode_columns(wrap_frame(frame), factorized), X)

    def _get_dummy_names(self) -> dict[str, list[str]]:
        """Returns the names of the dummy columns, by input column."""
        return self._get_cached("dummy_names", self._make_dummy_names)

    def _make_dummy_names(self) -> dict[str, list[str]]:
        used_names = set(self.feature_names_in_)
        return {
            name: [make_unique_name(f"{name}_{category}", used_names) for category in categories[1:]]
            for name, categories in self.levels_.items()
        }

    def _make_output_names(self) -> OutputNames:
        retained = [name for name in self.feature_names_in_ if name not in self.levels_]
        return OutputNames(retained, [dummy for dummies in self._get_dummy_names().values() for dummy in dummies])

    def _get_output_names(self) -> list[str]:
        names = self._get_cached("output_names", self._make_output_names)
        return names.retained + names.appended

    def _get_output_sources(self) -> dict[str, DummySource]:
        return self._get_cached("output_sources", self._make_output_sources)

    def _make_output_sources(self) -> dict[str, DummySource]:
        return {
            dummy: DummySource(name, category, self.levels_[name][0])
            for name, dummies in self._get_dummy_names().items()
            for dummy, category in zip(dummies, self.levels_[name][1:], strict=True)
        }

    def _get_replaced_types(self) -> dict[str, FeatureType]:
        return self._feature_types

    def _get_replaced_categories(self) -> dict[str, list[str]]:
        return self.levels_

    def _transform_columns(self, columns: FrameColumns) -> Any:
        return self._encode_columns(columns, {name: columns.read_categories(name) for name in self.levels_})

    def _find_dummy_indices(self, factorized: dict[str, FactorizedColumn]) -> list[NDArray[np.int32]]:
        """Returns, for each encoded column, each row's index among all dummies; -1 if its dummies are all zero."""
        indices = self._get_cached("indices", lambda: list(map(CategoryIndex, self.levels_.values())))
        dummy_indices, offset = [], 0
        for (name, categories), index in zip(self.levels_.items(), indices, strict=True):
            codes, uniques = factorized[name]
            _check_no_missing(name, codes)
            category_codes = index.find_codes(uniques)
            warn_unseen_categories(name, codes, uniques, category_codes, "they are encoded as all zeros")
            lookup = np.array([offset + code - 1 if code > 0 else -1 for code in category_codes], np.int32)
            dummy_indices.append(lookup.take(codes))
            offset += len(categories) - 1
        return dummy_indices

    def _encode_columns(self, columns: FrameColumns, factorized: dict[str, FactorizedColumn]) -> Any:
        names = self._get_cached("output_names", self._make_output_names)
        dummy_indices = self._find_dummy_indices(factorized)
        if self.sparse_output:
            return self._build_sparse_matrix(columns, names, dummy_indices)
        # The index -1 selects the extra last row.
        block, rows = np.zeros((len(names.appended) + 1, columns.row_count), np.int8), np.arange(columns.row_count)
        for indices in dummy_indices:
            block[indices, rows] = 1
        return columns.append_block(names, block[:-1])

    def _build_sparse_matrix(self, columns: FrameColumns, names: OutputNames, dummy_indices: list[Any]) -> Any:
        retained_count = len(names.retained)
        shape = (columns.row_count, retained_count + len(dummy_indices))
        values, indices = np.empty(shape), np.empty(shape, np.int32)
        for index, name in enumerate(names.retained):
            feature_type = self._feature_types.get(name, "number")
            is_numeric = feature_type in ("number", "boolean")
            values[:, index] = (
                columns.read_floats(name) if is_numeric else columns.read_microseconds(name, feature_type)
            )
            indices[:, index] = index
        for index, column_indices in enumerate(dummy_indices, retained_count):
            values[:, index], indices[:, index] = column_indices >= 0, column_indices + retained_count
        is_stored = values != 0
        offsets = np.append(0, is_stored.sum(axis=1).cumsum()).astype(np.int32 if values.size < 2**31 else np.int64)
        output_shape = (columns.row_count, retained_count + len(names.appended))
        return sparse.csr_array((values[is_stored], indices[is_stored], offsets), output_shape)


def _factorize_columns(frame: Frame, names: list[str]) -> dict[str, FactorizedColumn]:
    return {name: factorize_as_strings(frame[name]) for name in names}


def _check_no_missing(name: str, codes: NDArray[np.integer]) -> None:
    if codes.min(initial=0) < 0:
        raise ValueError(f"column {name!r} has missing values; impute them first, for example with MostFrequentImputer")
