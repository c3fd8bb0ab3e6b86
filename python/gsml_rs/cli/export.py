"""`gsml export`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..export import to_onnx
from ..export.sql import to_sql
from ..files import atomic_write
from ..model_file import load


def run_export(model_path: Path, onnx_path: Path | None, sql_path: Path | None, sql_options: dict[str, Any]) -> None:
    """`sql_options` are arguments of `to_sql`. No file is written unless every conversion succeeds."""
    model, contents = load(model_path), {}
    if sql_path:
        contents[sql_path] = to_sql(model, **sql_options).encode()
    if onnx_path:
        contents[onnx_path] = to_onnx(model).SerializeToString()
    with ExitStack() as stack:
        for path, data in contents.items():
            stack.enter_context(atomic_write(path)).write(data)
