"""What the cloud says stands between a camera and a place."""

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats
from wayside.survey.tiles import Points
from wayside.tools.voxels import voxelise

VOXEL_M = 0.1
BLOCKING_M = 0.11  # a sight line that passes this near to a surface's points is stopped
OWN_DEPTH_M = 0.3  # beyond its radius: the target's own mounting does not hide it
VEHICLE_M = 1.5  # around the camera: returns from the survey vehicle itself
# Where the sight lines cross the target, as shares of its radius: across, and up. The lower edge is left out, since
# lines to the foot of anything graze the ground.
TARGETS = np.array([(0, 0), (-0.5, 0), (0.5, 0), (-0.35, 0.45), (0.35, 0.45), (0, 0.7), (0, -0.3)])


class Occluders:
    """A merged cloud also holds the trails of moving traffic, so a blocked view may have been clear at its moment."""

    def __init__(self, points: Points) -> None:
        self._tree = KDTree(voxelise(points.xyz, VOXEL_M)[0], balanced_tree=False, compact_nodes=False)

    def clear_share(self, viewpoints: Floats, centre: Floats, radius_m: float) -> Floats:
        """For each viewpoint (n, 3), the share of its sight lines to a ball about `centre` that nothing stops."""
        viewpoints = np.asarray(viewpoints, float).reshape(-1, 3)
        # A rig's cameras share a place, near enough.
        places, place_of = voxelise(viewpoints, 2 * VOXEL_M)
        return np.array([self._clear_share(place, np.asarray(centre), radius_m) for place in places])[place_of]

    def _clear_share(self, viewpoint: Floats, centre: Floats, radius_m: float) -> float:
        sight = centre - viewpoint
        range_m = float(np.linalg.norm(sight))
        steps_m = np.arange(VEHICLE_M, range_m - radius_m - OWN_DEPTH_M, BLOCKING_M)
        if not len(steps_m):
            return 1.0
        bearing = np.arctan2(sight[1], sight[0])
        across = np.array([-np.sin(bearing), np.cos(bearing), 0])
        lines = sight + radius_m * TARGETS @ np.array([across, np.cross(sight / range_m, across)])
        samples = viewpoint + lines[:, None] * (steps_m / range_m)[:, None]
        distance_m, _ = self._tree.query(samples, distance_upper_bound=BLOCKING_M)
        return float(np.isinf(distance_m).all(axis=1).mean())
