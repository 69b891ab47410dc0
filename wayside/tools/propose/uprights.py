"""Finds small things that stand on the ground by themselves."""

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Ints, Mask
from wayside.tools.propose.standing import FLOOR_M, Standing
from wayside.tools.shapes import fits, surrounded_share
from wayside.tools.voxels import groups, rows_near

TALLEST_M = 2.0
WIDEST_M = 2.6
LEAST_VOXELS = 8
# Floor and link. The second look frees what stands in long grass, or close to a wall or a hedge.
LOOKS_M = ((FLOOR_M, 0.3), (0.35, 0.14))


def find_uprights(standing: Standing, taken: Mask) -> list[tuple[Ints, float]]:
    """Each thing's voxels, and how alone it stands, 0 to 1: bits of hedges and of passing cars have neighbours."""
    found = []
    free = ~taken & (standing.over_m < TALLEST_M + 0.4)
    for floor_m, link_m in LOOKS_M:
        voxels = np.flatnonzero(free & (standing.over_m > floor_m))
        for rows in groups(standing.clusters(voxels, link_m)):
            if len(rows) < LEAST_VOXELS:
                continue
            thing = voxels[rows]
            low_m, high_m = standing.over_m[thing].min(), standing.over_m[thing].max()
            width_m = np.ptp(standing.xyz[thing, :2], axis=0).max()
            if low_m > floor_m + 0.15 or not floor_m + 0.1 < high_m < TALLEST_M or width_m > min(WIDEST_M, 2 * high_m):
                continue
            found.append((thing, _solitude(standing, thing, floor_m)))
            free[thing] = False
    return found


def _solitude(standing: Standing, thing: Ints, floor_m: float) -> float:
    plan = standing.xyz[thing, :2]
    near = rows_near(standing.plan_tree, plan.mean(axis=0), np.ptp(plan, axis=0).max() + 1.8)
    near = near[(standing.over_m[near] > floor_m) & (standing.over_m[near] < standing.over_m[thing].max() + 0.5)]
    close = np.isfinite(KDTree(plan).query(standing.xyz[near, :2], distance_upper_bound=0.55)[0])
    # A car or a wall takes one side; in a shrubbery there is something on every side.
    hemmed = surrounded_share(standing.xyz[np.setdiff1d(near, thing), :2] - plan.mean(axis=0))
    return (
        fits(len(thing) / int(close.sum()), 0.85, 1, 0.3)
        * fits(hemmed, 0, 0.6, 0.3)
        * (1 if floor_m == FLOOR_M else 0.5)
    )
