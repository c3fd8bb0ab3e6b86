"""Every tunable default of gradient boosting. Signatures and docstrings read them; docs/boosting.md lists them."""

from typing import Final

LEARNING_RATE: Final = 0.03
MAX_LEAF_NODES: Final = "auto"
AUTO_MAX_LEAF_NODES: Final = 31
MAX_DEPTH: Final[int | None] = None
MIN_SAMPLES_LEAF: Final = "auto"
AUTO_MIN_SAMPLES_LEAF: Final = 2
# A quantile of fewer samples does not resist an outlier.
AUTO_MIN_SAMPLES_QUANTILE_LEAF: Final = 5
MAX_FEATURES: Final = "auto"
# "auto" samples this multiple of the square root of the feature count, but a fraction within these limits.
AUTO_FEATURE_FACTOR: Final = 2
AUTO_FEATURE_FRACTIONS: Final = (0.25, 0.6)
SUBSAMPLE: Final = 0.65
L2_REGULARIZATION: Final = 1.0
VALIDATION_FRACTION: Final = 0.15
N_ITER_NO_CHANGE: Final = 100

# The round counts of `n_estimators=None`, with and without early stopping.
MAX_ROUND_COUNT: Final = 3000
FIXED_ROUND_COUNT: Final = 100

# The refit has more rows than the validation fits, so it can use more rounds.
REFIT_ROUND_FACTOR: Final = 1.1
# A smaller table has no internal validation split.
MIN_SPLIT_ROW_COUNT: Final = 50
# Disjoint validation folds are added until they have this many rows in total, because one small fold is noisy.
MIN_VALIDATION_ROW_COUNT: Final = 600
MAX_FOLD_COUNT: Final = 6
