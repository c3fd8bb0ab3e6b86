"""The odds ratios of a logistic regression's most important features."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from ..coefficient_summary import summarize_coefficients
from .text import NumericText, Section

_MAX_TERM_COUNT = 60


def _format_odds_ratio(coefficient: float) -> str:
    if abs(coefficient) > 700:
        return f"exp({coefficient:.3g})"
    # The ratio for a small unit is near 1, and its difference from 1 keeps two digits.
    digit_count = 2 - math.floor(math.log10(min(0.1, max(abs(coefficient), 1e-12))))
    return f"{math.exp(coefficient):.{digit_count}g}"


def build_odds_sections(
    model: Any, features: Sequence[str], positive_index: int | None, redacted_features: Collection[str]
) -> list[Section]:
    """Has a section for the positive class, or else for each class but the first. `features` gives the order."""
    summary, ranks = summarize_coefficients(model), {name: rank for rank, name in enumerate(features)}
    terms = [term for term in summary.terms if term.feature in ranks and term.feature not in redacted_features]
    terms.sort(key=lambda term: (ranks[str(term.feature)], -abs(term.coefficient)))
    has_intervals = any(term.lower is not None for term in terms)
    header = ["term", "odds ratio", *[f"{summary.confidence:.0%} interval"] * has_intervals]
    # The summary is relative to the first class, so its ratios are inverted if that is the positive one.
    sign, rows_by_title = -1 if positive_index == 0 else 1, dict[str, list[list[str]]]()
    for term in terms[:_MAX_TERM_COUNT]:
        label, reference = [term.label, summary.reference_label][::sign]
        bounds = sorted(sign * bound for bound in (term.lower, term.upper) if bound is not None)
        row = [
            term.name if term.category is not None or term.unit else f"{term.name} (per unit)",
            NumericText(_format_odds_ratio(sign * term.coefficient)),
            " to ".join(map(_format_odds_ratio, bounds)),
        ]
        rows_by_title.setdefault(f"Odds of “{label}” against “{reference}”", []).append(row[: len(header)])
    suffix = f" ({_MAX_TERM_COUNT} of {len(terms):,} terms are shown)" * (len(terms) > _MAX_TERM_COUNT)
    return [Section(title + suffix, header, rows) for title, rows in rows_by_title.items()]
