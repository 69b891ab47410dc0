"""The height of the ground under any place."""

import numpy as np
from scipy import ndimage

from wayside.core.arrays import Floats, Mask
from wayside.survey.tiles import Points
from wayside.tools.voxels import cell_of

CELL_M = 0.4
STEEPEST_SLOPE = 0.3
STEP_M = 0.15  # a kerb
REACH_M = 10.0  # half the widest roof or crown that is told from the ground
SURFACE_M = 0.06  # the thickness of a scanned surface
PIT_M = 0.4


class Ground:
    """The lowest surface of a cloud that rises no faster than a bank does. Gaps take the nearest known height."""

    def __init__(self, points: Points) -> None:
        xyz = points.xyz if len(points) else np.full((1, 3), 0.0)
        cells = cell_of(xyz[:, :2], CELL_M)
        self._first_cell = cells.min(axis=0)
        cells -= self._first_cell
        shape = tuple(cells.max(axis=0) + 1)
        cell, z = np.ravel_multi_index(tuple(cells.T), shape), xyz[:, 2]
        lowest = np.full(np.prod(shape), np.inf)
        np.minimum.at(lowest, cell, z)
        # The lowest return is biased low by the noise; the mean of those just over it is not.
        on_surface = z <= lowest[cell] + SURFACE_M
        count = np.bincount(cell, on_surface, len(lowest))
        surface = np.where(count > 0, np.bincount(cell, z * on_surface, len(lowest)) / count.clip(1), np.inf)
        surface = surface.reshape(shape)
        nearest = ndimage.distance_transform_edt(~_is_ground(surface), return_distances=False, return_indices=True)
        # A median keeps kerbs sharp, and drops cells where only the side of a small object was seen.
        self._z = ndimage.median_filter(surface[tuple(nearest)], 3, mode="nearest")

    def height(self, xy: Floats) -> Floats:
        """The ground's z under one place or many. Any third column is ignored."""
        xy = np.asarray(xy, float)[..., :2]
        place = (xy.reshape(-1, 2) / CELL_M - self._first_cell - 0.5).T
        return ndimage.map_coordinates(self._z, place, order=1, mode="nearest").reshape(xy.shape[:-1])[()]

    def over(self, xyz: Floats) -> Floats:
        """How high one point or many are over the ground."""
        return xyz[..., 2] - self.height(xyz)


def _is_ground(surface: Floats) -> Mask:
    seen = np.isfinite(surface)
    # Reflections off wet roads and windows land under the ground, alone, and would drag it down around them.
    pit = seen & (surface + PIT_M < ndimage.rank_filter(surface, 2, size=5, mode="constant", cval=np.inf))
    usable = seen & ~pit if (seen & ~pit).any() else seen
    ceiling = np.where(usable, surface, np.inf)
    rise = STEEPEST_SLOPE * CELL_M * np.hypot(*np.mgrid[-1:2, -1:2])
    for _ in range(round(REACH_M / CELL_M)):
        ceiling = ndimage.grey_erosion(ceiling, structure=-rise, mode="nearest")
    return usable & (surface <= ceiling + STEP_M)
