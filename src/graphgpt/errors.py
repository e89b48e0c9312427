"""The errors that end in a message instead of a traceback."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """A mistake in a user's file, object or option. The message names the place and the fix."""


class TrainingError(RuntimeError):
    """Training cannot go on, although the input was accepted."""


def some(items: Iterable[object], limit: int = 5, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    remaining = iter(items)
    shown = separator.join(map(str, islice(remaining, limit)))
    more = sum(1 for _ in remaining)
    return f"{shown}{separator}and {more:,} more" if more else shown


def quoted(text: str, limit: int = 60) -> str:
    """Users' text inside a message: on one line, short, and without control characters."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def missing_extra(user: str, extra: str, packages: str) -> InputError:
    return InputError(
        f'{user} needs the extra {extra}. Run: pip install {packages} (in a clone: pip install ".[{extra}]")'
    )
