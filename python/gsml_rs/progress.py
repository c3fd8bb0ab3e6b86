"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def open_progress_bar(description: str, total: int | None, *, enabled: bool) -> Iterator[Callable[[int], None] | None]:
    """Yields a callback that takes the completed count, or None if the bar is disabled."""
    if not enabled:
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda completed: bar.update(task, completed=completed, refresh=True)
        bar.update(task, completed=total)
