"""One-to-one pairing over a sparse list of possible pairs."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wayside.core.arrays import Floats, Ints
from wayside.core.groups import best_rows


def components(first: Ints, second: Ints, count: int) -> Ints:
    """The group of each of `count` things, where each pair joins two of them."""
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (count, count)), directed=False)[1]


def assign(left: Ints, right: Ints, worth: Floats) -> Ints:
    """The rows of the pairs with the greatest total worth that use nothing twice. Worth must be positive."""
    left_count, right_count = left.max(initial=-1) + 1, right.max(initial=-1) + 1
    knot = components(left, right + left_count, left_count + right_count)[left]
    # Where each left thing's favourite is wanted by no other, the favourites are the answer.
    favourites = best_rows(left, worth)
    contested = np.isin(knot, knot[favourites[np.bincount(right[favourites])[right[favourites]] > 1]])
    chosen = [favourites[~contested[favourites]]]
    rest = np.flatnonzero(contested)[np.argsort(knot[contested], kind="stable")]
    for rows in np.split(rest, np.flatnonzero(np.diff(knot[rest])) + 1) if len(rest) else []:
        down, across = (np.unique(side[rows], return_inverse=True)[1] for side in (left, right))
        table = np.full((down.max() + 1, across.max() + 1), -1)
        table[down, across] = rows
        taken = table[linear_sum_assignment(np.where(table < 0, 0, worth[table]), maximize=True)]
        chosen.append(taken[taken >= 0])
    return np.sort(np.concatenate(chosen))
