"""Type-preserving JSON encoding. A type that JSON lacks becomes an object whose only key is a tag."""

import math
import re
import sys
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from .errors import ModelFormatError, check_field, check_known

_SCALAR_DTYPE = re.compile(r"[<|][biufUSMm][1-9]\d{0,5}(\[\w{1,3}\])?")
_MICROSECOND = timedelta(microseconds=1)
# The class and the parser of each tag. `datetime` precedes its base class, `date`.
_STRING_ENCODED_TYPES: dict[str, tuple[type, Callable[[str], Any]]] = {
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "datetime": (datetime, datetime.fromisoformat),
    "date": (date, date.fromisoformat),
    "time": (time, time.fromisoformat),
}


def _make_pandas_scalar(tag: str, arguments: list[Any]) -> Any:
    try:
        import pandas as pd
    except ImportError:
        raise ModelFormatError(
            f"contains a pandas {tag}, such as a label from pd.cut; install pandas to load it"
        ) from None
    if tag == "period":
        return pd.Period(ordinal=arguments[0], freq=arguments[1])
    converters = {datetime: pd.Timestamp, timedelta: pd.Timedelta}
    return pd.Interval(*(converters[type(item)](item) if type(item) in converters else item for item in arguments))


class ValueEncoder:
    def __init__(self) -> None:
        self.blobs: list[bytes] = []

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = float(value) if isinstance(value, np.floating) else value.item()
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, str):
            return "".join(value)  # A subclass, such as a member of a StrEnum.
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, Mapping):
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, bytes):
            self.blobs.append(value)
            return {"bytes": len(self.blobs) - 1}
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OT":
                return {"objects": self.encode(value.tolist())}
            little_endian = value.astype(value.dtype.newbyteorder("<"), copy=False)
            return {"array": self.encode([little_endian.dtype.str, list(value.shape), little_endian.tobytes()])}
        if pandas := sys.modules.get("pandas"):
            if isinstance(value, pandas.Interval):
                return {"interval": self.encode([value.left, value.right, value.closed])}
            if isinstance(value, pandas.Period):
                return {"period": self.encode([value.ordinal, value.freqstr])}
        if isinstance(value, timedelta):
            return {"timedelta": value // _MICROSECOND}
        for tag, (value_type, _) in _STRING_ENCODED_TYPES.items():
            if isinstance(value, value_type):
                return {tag: str(value)}
        raise TypeError(f"cannot save {value!r}: model files do not support the type {type(value).__name__}")


class ValueDecoder:
    def __init__(self, blobs: list[bytes]) -> None:
        self._blobs = dict(enumerate(blobs))

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, body),) = value.items()
        body = self.decode(body)
        match tag:
            case "tuple":
                return tuple(body)
            case "dict":
                return dict(body)
            case "bytes":
                # Each blob is used once, so that a small file cannot expand to a large model.
                return self._blobs.pop(body)
            case "objects":
                return np.fromiter(body, dtype=object, count=len(body))
            case "array":
                dtype, shape, buffer = body
                check_field(
                    _SCALAR_DTYPE.fullmatch(dtype) and min(shape) >= 0,
                    "an array",
                    "of a scalar dtype and a valid shape",
                )
                flat = np.frombuffer(buffer, dtype)
                check_field(
                    flat.dtype.kind != "U" or (flat.view("<u4") < 0x110000).all(), "a string array", "valid Unicode"
                )
                return flat.reshape(shape).copy()
            case "timedelta":
                return body * _MICROSECOND
            case "interval" | "period":
                return _make_pandas_scalar(tag, body)
        parsers = {name: parse for name, (_, parse) in _STRING_ENCODED_TYPES.items()}
        check_known("value type", [tag], parsers)
        return parsers[tag](body)
