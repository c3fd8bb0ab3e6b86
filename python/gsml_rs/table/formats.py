"""How a table's fields are written. A model file stores these formats."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..validation.columns import FeatureType

DEFAULT_MISSING_MARKERS = ("NA", "n/a", "NaN", "null", "?")
DECIMAL_SEPARATORS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class ColumnFormat:
    """Determines the value of each field of one column. None means that the fields did not determine a property."""

    kind: FeatureType
    """The feature type. The field names are model file keys."""
    missing: tuple[str, ...] = DEFAULT_MISSING_MARKERS
    decimal: str | None = None
    unit: str | None = None
    """A currency symbol, `%`, or an empty string for bare numbers."""
    coerce: bool = False
    """Whether a field that is not a number is missing instead of an error."""
    date_order: str | None = None
    date_format: str | None = None
    min_year: int | None = None
    """Two-digit years fall in the 100 years that start with this one."""
    categories: Sequence[str] = field(default=(), compare=False, repr=False)
    """The model's categories, which take precedence over `missing`. They are stored with the model, not here."""


@dataclass(frozen=True)
class ColumnSummary:
    """The coarse distribution of a training feature, for `evaluation.drift`. The field names are model file keys."""

    row_count: int
    missing_count: int
    singleton_count: int = 0
    """The number of categories that occur once."""
    cut_points: tuple[float, ...] = ()
    """Rounded quantiles of a numeric feature. The middle one is the median."""
    counts_below: tuple[int, ...] = ()
    counts_above: tuple[int, ...] = ()


@dataclass(frozen=True)
class TableFormat:
    """The format of a model's training file."""

    columns: dict[str, ColumnFormat]
    target: str | None = None
    separator: str | None = None
    digest: str | None = None
    """A hash of the training rows."""
    summaries: dict[str, ColumnSummary] = field(default_factory=dict)
    positive_index: int | None = None
    """The index of the class of interest among the two classes of the target."""
