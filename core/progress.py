"""How long work reports its progress."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Progress = Callable[[float, str], None]
"""Called with the share done, from 0 to 1, and a short description of the current step."""

Item = TypeVar("Item")


def silent(share: float, step: str) -> None:
    """Ignore progress."""


def span(progress: Progress, start: float, stop: float) -> Progress:
    """Map a sub-task's 0 to 1 onto ``start`` to ``stop`` of the whole."""
    return lambda share, step: progress(start + share * (stop - start), step)


def steps(items: Sequence[Item], progress: Progress) -> Iterator[tuple[Item, Progress]]:
    """Yield each item with the progress of its equal part of the whole."""
    for number, item in enumerate(items):
        yield item, span(progress, number / len(items), (number + 1) / len(items))
