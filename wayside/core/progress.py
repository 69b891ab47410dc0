"""Progress bars and notes. They go to standard error, so standard output holds only results."""

from collections.abc import Iterable
from typing import TypeVar

from rich import progress
from rich.console import Console

Item = TypeVar("Item")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    return progress.track(items, description, total=total, console=console, disable=not console.is_terminal)


def note(message: str) -> None:
    console.print(message)
