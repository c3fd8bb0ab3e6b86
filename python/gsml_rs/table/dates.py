"""Dates, times of day and durations."""

import re
from functools import lru_cache

import polars as pl

from .formats import DATE_ORDERS

# The POSIX convention for two-digit years.
DEFAULT_MIN_YEAR = 1969
_MICROSECONDS_PER_DAY = 86_400_000_000

_MONTH_NAME = r"[a-z]{3,9}"
_ZONE = r"z|utc|gmt|[-+]\d\d(?::?\d\d)?"
_MINUTES = r":(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
_TIME_OF_DAY = rf"(?P<hour>\d\d?){_MINUTES} ?(?P<meridiem>[ap]m)?"
TIME_PATTERN = rf"(?i)^{_TIME_OF_DAY}$"
DURATION_PATTERN = rf"(?i)^(?:(?P<days>-?\d{{1,7}}) days?,? \+?|(?P<sign>-))?(?P<hour>\d{{1,8}}){_MINUTES}$"
DATE_PATTERN = (
    rf"(?i)^(?P<first>\d{{1,4}}|{_MONTH_NAME})(?P<delimiter>[-/.年 ,]+)(?P<middle>\d\d?|{_MONTH_NAME})[-/.月 ,]+"
    rf"(?P<last>\d{{1,4}})日?(?:[t ,]+{_TIME_OF_DAY}(?: ?(?P<zone>{_ZONE}))?)?$"
)
_ISO_PATTERN = (
    r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}([T ])[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,9})?(Z|[-+][0-9]{2}:[0-5][0-9])?"
)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number) for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}

# Each directive's group name and pattern.
_DIRECTIVES = {
    "%Y": ("year", r"\d{4}"),
    "%y": ("year", r"\d\d"),
    "%m": ("month", r"1[0-2]|0?[1-9]"),
    **dict.fromkeys(["%b", "%B", "%h"], ("month", _MONTH_NAME)),
    **dict.fromkeys(["%d", "%e"], ("day", r"3[01]|[12]\d|0?[1-9]")),
    "%j": ("day_of_year", r"\d{1,3}"),
    **dict.fromkeys(["%a", "%A"], ("weekday", _MONTH_NAME)),
    **dict.fromkeys(["%H", "%I"], ("hour", r"\d\d?")),
    "%M": ("minute", r"\d\d?"),
    "%S": ("second", r"\d\d?"),
    "%f": ("fraction", r"\d{1,9}"),
    "%p": ("meridiem", "[ap]m"),
    **dict.fromkeys(["%z", "%:z", "%Z"], ("zone", _ZONE)),
}
_ABBREVIATIONS = {
    "%F": "%Y-%m-%d",
    "%D": "%m/%d/%y",
    "%T": "%H:%M:%S",
    "%R": "%H:%M",
}
_ABBREVIATIONS |= {f"%{point}{digits}f": f"{point}%f" for point in ("", ".") for digits in ("", "3", "6", "9")}
_DIRECTIVE = re.compile(r"(%[-:.]?[369]?.?)", re.DOTALL)
_GROUPS = ["days", "sign", *dict.fromkeys(group for group, _ in _DIRECTIVES.values())]


@lru_cache
def compile_date_format(date_format: str) -> str:
    """Translates a `strptime` format to a regular expression with one named group for each component."""
    tokens = _DIRECTIVE.split(_DIRECTIVE.sub(lambda match: _ABBREVIATIONS.get(match[0], match[0]), date_format))
    pattern, groups = "", []
    for index, token in enumerate(tokens):
        if index % 2 == 0 or token == "%%":
            pattern += r"\s+".join(map(pl.escape_regex, re.split(r"\s+", token[index % 2 :])))
        elif directive := _DIRECTIVES.get(token.replace("-", "")):
            # Without a delimiter between two directives, only the padded form is unambiguous.
            is_adjacent = (index > 1 and not tokens[index - 1]) or (index + 2 < len(tokens) and not tokens[index + 1])
            is_padded = is_adjacent and token in ("%m", "%d", "%H", "%M", "%S")
            pattern += f"(?P<{directive[0]}>{'[0-9]{2}' if is_padded else directive[1]})"
            groups.append(directive[0])
        else:
            raise ValueError(f"--date-format {date_format!r} has {token!r}; use only {' '.join(_DIRECTIVES)}")
    requirements = {
        "each component at most once": len(set(groups)) == len(groups),
        "a year (%Y or %y)": "year" in groups,
        "either a month (%m, %b or %B) or %j": ("month" in groups) != ("day_of_year" in groups),
        "%p together with %I": "meridiem" in groups or not {"%I", "%-I"} & set(tokens),
    }
    for requirement, is_met in requirements.items():
        if not is_met:
            raise ValueError(f"--date-format {date_format!r} must have {requirement}")
    return f"(?i)^{pattern}$"


def get_date_order(date_format: str) -> str | None:
    groups = re.findall(r"\?P<(day|month|year)>", compile_date_format(date_format))
    order = "".join(group[0] for group in groups)
    return order if order in DATE_ORDERS else None


def _extract_groups(fields: pl.Series, pattern: str) -> pl.DataFrame:
    """Groups that `pattern` lacks are null."""
    groups = fields.str.to_lowercase().str.extract_groups(pattern).struct.unnest()
    return groups.with_columns(pl.lit(None, pl.String).alias(name) for name in _GROUPS if name not in groups.columns)


def _get_integer(group: str) -> pl.Expr:
    """An absent group is 0, and one with digits other than ASCII is null."""
    return pl.col(group).fill_null("0").cast(pl.Int64, strict=False)


def _compute_time_of_day() -> pl.Expr:
    """Hours are not limited to 24. Null if another component is out of range."""
    hour, minute, second = map(_get_integer, ("hour", "minute", "second"))
    meridiem = pl.col("meridiem")
    hour = pl.when(meridiem.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (meridiem == "pm"))
    fraction = pl.col("fraction").fill_null("").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
    return pl.when((minute < 60) & (second <= 60)).then(((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction)


def _compute_utc_microseconds() -> pl.Expr:
    """The time since midnight UTC of the written date. 24:00 is the next midnight."""
    time_of_day, zone = _compute_time_of_day(), pl.col("zone")
    digits = zone.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False).fill_null(0)
    offset = digits.sign() * (digits.abs() // 100 * 60 + digits.abs() % 100) * 60_000_000
    return pl.when(time_of_day <= _MICROSECONDS_PER_DAY).then(time_of_day - offset)


def _compute_epoch_days(year: pl.Expr, month: pl.Expr, day: pl.Expr, min_year: int | None) -> pl.Expr:
    number, start = year.cast(pl.Int64, strict=False), min_year or DEFAULT_MIN_YEAR
    expanded = (start + (number - start) % 100).cast(pl.String)
    year = pl.when(year.str.len_bytes() == 4).then(year).when(year.str.len_bytes() == 2).then(expanded)
    text = pl.concat_str(year, month.replace(_MONTH_NUMBERS).str.zfill(2), day.str.zfill(2), separator="-")
    return text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)


def _to_timestamps(days: pl.Expr, microseconds: pl.Expr) -> pl.Expr:
    return (days * _MICROSECONDS_PER_DAY + microseconds).cast(pl.Datetime("us"))


def parse_times(fields: pl.Series) -> pl.Series:
    time_of_day = _compute_time_of_day()
    is_valid = pl.col("hour").is_not_null() & (time_of_day < _MICROSECONDS_PER_DAY)
    return (
        _extract_groups(fields, TIME_PATTERN)
        .select(pl.when(is_valid).then(time_of_day * 1000).cast(pl.Time))
        .to_series()
    )


def parse_durations(fields: pl.Series) -> pl.Series:
    time_of_day = _compute_time_of_day()
    signed = pl.when(pl.col("sign").is_null()).then(time_of_day).otherwise(-time_of_day)
    total = pl.when(pl.col("hour").is_not_null()).then(_get_integer("days") * _MICROSECONDS_PER_DAY + signed)
    return _extract_groups(fields, DURATION_PATTERN).select(total.cast(pl.Duration("us"))).to_series()


def _parse_iso_timestamps(fields: pl.Series) -> pl.Series | None:
    """Parses a column of valid ISO 8601 timestamps in one layout, without capture groups; otherwise returns None."""
    present = fields.drop_nulls()
    if not len(present) or not (match := re.fullmatch(_ISO_PATTERN, present[0])):
        return None
    delimiter, fraction, zone = match.groups("")
    layout = f"%Y-%m-%d{delimiter}%H:%M:%S{'%.f' * bool(fraction)}{zone if zone in ('', 'Z') else '%:z'}"
    # polars accepts more spellings than `DATE_PATTERN` does.
    if not present.str.contains(f"^{_ISO_PATTERN}$").all():
        return None
    timestamps = fields.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    return timestamps.dt.replace_time_zone(None) if timestamps.null_count() == fields.null_count() else None


def parse_dates(fields: pl.Series, min_year: int | None) -> dict[str, pl.Series]:
    """Parses the fields in each of `DATE_ORDERS`, to UTC; null where a field is not a date in that order.

    A field that starts with a four-digit year, or names its month, has the same value in every order.
    """
    if (timestamps := _parse_iso_timestamps(fields)) is not None:
        return dict.fromkeys(DATE_ORDERS, timestamps)
    groups = _extract_groups(fields, DATE_PATTERN).with_columns(time=_compute_utc_microseconds())
    first, middle, last = map(pl.col, ("first", "middle", "last"))
    components = {"dmy": (last, middle, first), "mdy": (last, first, middle), "ymd": (first, middle, last)}
    fixed_order = (
        pl.when((first.str.len_bytes() == 4) & (first < "a") | pl.col("delimiter").str.contains("年"))
        .then(pl.lit("ymd"))
        .when(first >= "a")
        .then(pl.lit("mdy"))
        .when(middle >= "a")
        .then(pl.lit("dmy"))
    )
    fixed_orders = groups.select(fixed_order).to_series()
    # Most columns have one fixed order, and then one parse is enough.
    used_orders = set(fixed_orders.filter(groups["first"].is_not_null()).unique())
    orders = [order for order in DATE_ORDERS if used_orders & {order, None}] or ["ymd"]
    values = groups.select(
        _to_timestamps(_compute_epoch_days(*components[order], min_year), pl.col("time")).alias(order)
        for order in orders
    ).with_columns(fixed_order=fixed_orders)
    fixed = pl.coalesce(pl.when(pl.col("fixed_order") == order).then(order) for order in orders)
    is_ambiguous = pl.col("fixed_order").is_null()
    return values.select(
        (pl.when(is_ambiguous).then(order).otherwise(fixed) if order in orders else fixed).alias(order)
        for order in DATE_ORDERS
    ).to_dict()


def parse_formatted_dates(fields: pl.Series, date_format: str, min_year: int | None) -> pl.Series:
    groups = _extract_groups(fields, compile_date_format(date_format))
    days = _compute_epoch_days(pl.col("year"), pl.col("month").fill_null("1"), pl.col("day").fill_null("1"), min_year)
    shifted = days + pl.col("day_of_year").fill_null("1").cast(pl.Int64, strict=False) - 1
    shifted = pl.when(shifted.cast(pl.Date).dt.year() == days.cast(pl.Date).dt.year()).then(shifted)
    return groups.select(_to_timestamps(shifted, _compute_utc_microseconds())).to_series()
