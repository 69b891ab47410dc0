"""The part of a cloud that stands clear of the ground, at an even density."""

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Ints, Mask
from wayside.core.groups import expand
from wayside.survey.tiles import Points
from wayside.tools.ground import Ground
from wayside.tools.voxels import components, voxelise

VOXEL_M = 0.04
FLOOR_M = 0.18  # over kerbs and mown grass
CEILING_M = 22.0
SHEETING = 0.4  # of the brightest return


class Standing:
    """Voxels, which the proposers number by their place in `xyz`."""

    def __init__(self, points: Points, ground: Ground, wanted: Mask | bool = True) -> None:
        xyz, self._intensity = points.xyz, points.intensity
        over_m = ground.over(xyz)
        self.ground = ground
        self._rows = np.flatnonzero((over_m > FLOOR_M) & (over_m < CEILING_M) & wanted)
        self.xyz, voxel = voxelise(xyz[self._rows], VOXEL_M)
        self._rows = self._rows[np.argsort(voxel, kind="stable")]
        self._starts = np.append(0, np.cumsum(np.bincount(voxel)))
        self.over_m = ground.over(self.xyz)
        self.plan_tree = KDTree(self.xyz[:, :2], balanced_tree=False, compact_nodes=False)

    def rows(self, voxels: Ints) -> Ints:
        """The cloud's own rows that lie in these voxels."""
        _, places = expand(self._starts[voxels], self._starts[voxels + 1])
        return np.sort(self._rows[places])

    def is_dull(self, voxels: Ints) -> bool:
        """Whether intensity was recorded, and shows no reflective sheeting."""
        return bool(0 < np.quantile(self._intensity[self.rows(voxels)], 0.8) < SHEETING)

    def clusters(self, voxels: Ints, link_m: float) -> Ints:
        """A label for each voxel. Linking is done on a coarser grid, so its cost does not grow with density."""
        coarse, member = voxelise(self.xyz[voxels], link_m / 2)
        return components(coarse, link_m)[member]
