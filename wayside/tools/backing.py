"""Whether a thing is set in a surface much larger than itself."""

from dataclasses import dataclass

import numpy as np

from wayside.core.arrays import Floats

RIM_M = (0.12, 0.55)  # the band outside the thing's own outline that is examined
CELL_M = 0.12
LEAST_FILL = 0.8
SURFACE_M = 0.06
FLUSH_M = 0.1
WALL_REACH_M = 2.7  # a surface that goes on this far to one side and upwards is a building


@dataclass(frozen=True)
class Backing:
    flush: bool  # the thing does not stand out from it
    in_the_open: bool  # the surface ends close by, as a board or the back of a lorry does


def backing_of(xyz: Floats, width_m: float, height_m: float) -> Backing | None:
    """`xyz` is the cloud above the ground, about the thing's centre. None if the thing stands free."""
    half = np.maximum([width_m, height_m], 0.2) / 2
    near = xyz[(np.hypot(*xyz[:, :2].T) < half[0] + RIM_M[1]) & (np.abs(xyz[:, 2]) < half[1] + RIM_M[1])]
    if len(near) < 40:
        return None
    normal, offset_m = _upright_plane(near[:, :2])
    across = np.array([-normal[1], normal[0]])
    on_surface = np.abs(xyz[:, :2] @ normal - offset_m) < SURFACE_M
    face = np.column_stack([xyz[:, :2] @ across, xyz[:, 2]])
    outside_m = (np.abs(face) - half).max(axis=1)
    rim = (outside_m > RIM_M[0]) & (outside_m < RIM_M[1]) & (np.abs(xyz[:, :2] @ normal - offset_m) < 0.6)
    filled = len(np.unique(face[rim & on_surface] // CELL_M, axis=0)) * CELL_M**2
    # Leaves surround a thing too, but not in one plane; a mast and its arm lie in one plane, but fill little of it.
    rim_area = 4 * (np.prod(half + RIM_M[1]) - np.prod(half + RIM_M[0]))
    if filled < LEAST_FILL * rim_area or on_surface[rim].mean() < 0.6:
        return None
    own = (outside_m < 0) & (np.abs(xyz[:, :2] @ normal) < 0.6)
    flush = np.abs(xyz[own, :2] @ normal - offset_m) < FLUSH_M
    wide, tall = (face[on_surface, 0] ** 2).max() > WALL_REACH_M**2, face[on_surface, 1].max() > WALL_REACH_M
    return Backing(flush=bool(own.any() and flush.mean() > 0.9), in_the_open=not (wide and tall))


def _upright_plane(plan: Floats) -> tuple[Floats, float]:
    """The normal and offset of the line in plan that holds the most points."""
    angles = np.radians(np.arange(0, 180, 3))
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    offsets = np.sort(normals @ plan[:: 1 + len(plan) // 1500].T, axis=1)
    held = np.array([np.searchsorted(row, row + 2 * SURFACE_M) - np.arange(len(row)) for row in offsets])
    angle, first = np.unravel_index(held.argmax(), held.shape)
    return normals[angle], float(np.median(offsets[angle, first : first + held[angle, first]]))
