"""Messages and progress bars. All go to standard error, which leaves standard output to results."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console


def is_first_process() -> bool:
    """Whether this is the one, of those that a launcher started, that speaks and writes."""
    return os.getenv("RANK", "0") == "0"


_console = Console(
    stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=not is_first_process()
)


def say(message: str) -> None:
    _console.print(message)


def warn(message: str) -> None:
    _console.print(f"warning: {message}", style="yellow")


@contextmanager
def muted() -> Iterator[None]:
    was_quiet, _console.quiet = _console.quiet, True
    try:
        yield
    finally:
        _console.quiet = was_quiet


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar that is drawn on a terminal only. Yields a function that advances it."""
    if not _console.is_terminal:
        yield lambda count: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn(description), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda count: bar.advance(task, count)
