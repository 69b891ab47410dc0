"""Grids and neighbourhoods that the point tools share."""

import numpy as np
from scipy.spatial import KDTree

from wayside.core import assignment
from wayside.core.arrays import Floats, Ints

# Clouds are rounded to millimetres, so many points would lie on a cell's very edge and change sides with the origin.
EDGE_SHIFT_M = 1.37e-5


def cell_of(coordinates: Floats, cell_m: float | Floats) -> Ints:
    return np.floor((coordinates + EDGE_SHIFT_M) / cell_m).astype(np.int64)


def voxelise(coordinates: Floats, cell_m: float | Floats) -> tuple[Floats, Ints]:
    """The mean of each occupied cell, and each point's cell. It evens out the density of a cloud."""
    if not len(coordinates):
        return coordinates, np.empty(0, int)
    cells = cell_of(coordinates, cell_m)
    cells -= cells.min(axis=0)
    _, voxel = np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1), return_inverse=True)
    return group_means(coordinates, voxel), voxel


def group_means(values: Floats, label: Ints) -> Floats:
    return np.column_stack([np.bincount(label, column) for column in values.T]) / np.bincount(label)[:, None]


def components(coordinates: Floats, link_m: float) -> Ints:
    """Labels the sets of points that are joined by steps of at most `link_m`."""
    pairs = KDTree(coordinates).query_pairs(link_m, output_type="ndarray")
    return joined(pairs, len(coordinates))


def joined(pairs: Ints, count: int) -> Ints:
    """Labels `count` items so that the two of each pair share a label."""
    return assignment.components(pairs[:, 0], pairs[:, 1], count)


def groups(label: Ints) -> list[Ints]:
    """The rows of each label that occurs, in the order of the labels."""
    order = np.argsort(label, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(label[order])) + 1) if len(label) else []


def rows_near(tree: KDTree, centre: Floats, radius_m: float) -> Ints:
    return np.array(tree.query_ball_point(centre, radius_m, return_sorted=True), int)
