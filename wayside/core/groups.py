"""Work on rows that belong to groups, without a Python loop over the groups."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from wayside.core.arrays import Floats, Ints, Mask

Columns = TypeVar("Columns", bound=Any)


def take(columns: Columns, rows: Ints | Mask | slice) -> Columns:
    """Some rows of a dataclass whose fields are all arrays of one length."""
    return replace(columns, **{field.name: getattr(columns, field.name)[rows] for field in fields(columns)})


def expand(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every number of each range, after the index of its range."""
    counts = stops - starts
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (stops - np.cumsum(counts))[owner]


def sums(group: Ints, values: Floats, count: int) -> Floats:
    return np.bincount(group, values, count).astype(float, copy=False)


def maxima(group: Ints, values: Floats, count: int, empty: float = -np.inf) -> Floats:
    largest = np.full(count, empty, float)
    np.maximum.at(largest, group, values)
    return largest


def best_rows(group: Ints, values: Floats) -> Ints:
    """The row with the largest value in each group that has rows, in the groups' order. The first wins a tie."""
    count = int(group.max(initial=-1)) + 1
    tied = np.flatnonzero(values == maxima(group, values, count)[group])
    first = np.full(count, len(group))
    np.minimum.at(first, group[tied], tied)
    return first[first < len(group)]


def ranks(group: Ints, values: Floats) -> Ints:
    """Each row's place in its group, from 0 for the largest value."""
    order = np.lexsort((-values, group))
    places = np.empty(len(group), int)
    places[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return places


def batches(costs: Ints, limit: int) -> list[slice]:
    """Runs of rows that each cost about `limit`, so that the arrays made from one run stay small. Never empty."""
    cuts = np.flatnonzero(np.diff(np.cumsum(costs) // limit)) + 1
    return [slice(start, stop) for start, stop in zip([0, *cuts], [*cuts, len(costs)], strict=True)]


def join(parts: Sequence[Columns]) -> Columns:
    """Dataclasses of arrays, end to end."""
    names = [field.name for field in fields(parts[0])]
    return replace(parts[0], **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})
