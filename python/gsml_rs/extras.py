"""Optional dependencies."""

from importlib.util import find_spec


def require_optional_dependency(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ImportError(
            f'{module} is required but not installed; install the "{extra}" extra, as in: pip install ".[{extra}]"'
        )
