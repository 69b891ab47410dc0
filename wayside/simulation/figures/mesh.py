"""Triangles with materials, and the few solids that every figure is made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from wayside.core.arrays import Floats, Pixels

Colour = tuple[float, float, float]
Outline = Sequence[tuple[float, float]] | Floats


@dataclass(frozen=True)
class Material:
    colour: Colour = (255, 255, 255)  # multiplies the texture
    texture: Pixels | None = None  # None is a faint grain
    gloss: float = 0.0
    glows: bool = False
    retro: float = 0.0  # the intensity that reflective sheeting returns, from any angle
    sunken_m: float = 0.0  # a picture of a hole, which the laser passes by this depth


@dataclass(frozen=True)
class Mesh:
    parts: tuple[tuple[Floats, Material], ...] = ()  # corners (n, 3, 8): position, normal, texture u and v

    def __add__(self, other: "Mesh") -> "Mesh":
        return Mesh(self.parts + other.parts)

    def placed(self, rotation: Floats, shift: Floats | Sequence[float] = (0, 0, 0)) -> "Mesh":
        both = np.eye(8)
        both[:3, :3] = both[3:6, 3:6] = rotation.T
        return Mesh(tuple((corners @ both + np.pad(shift, (0, 5)), material) for corners, material in self.parts))

    def moved(self, x: float = 0, y: float = 0, z: float = 0) -> "Mesh":
        return self.placed(np.eye(3), (x, y, z))

    def turned(self, axis: str, degrees: float) -> "Mesh":
        return self.placed(Rotation.from_euler(axis, degrees, degrees=True).as_matrix())

    def scaled(self, x: float, y: float, z: float) -> "Mesh":
        return self.placed(np.diag([x, y, z]))

    def warped(self, warp: Callable[[Floats], Floats]) -> "Mesh":
        """Moves every corner. The result has flat facets, as crumpled metal does."""
        return merged(facets(warp(corners[..., :3]), material, corners[..., 6:]) for corners, material in self.parts)


def merged(meshes: Iterable[Mesh]) -> Mesh:
    return Mesh(tuple(part for mesh in meshes for part in mesh.parts))


def facets(triangles: Floats, material: Material, uv: Floats | None = None) -> Mesh:
    """Flat triangles (n, 3, 3). Without `uv`, the texture repeats every metre."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    if uv is None:
        uv = triangles[..., :2] + triangles[..., 2:] * (0.3, 1)
    corners = np.concatenate([triangles, np.broadcast_to(normals[:, None], triangles.shape), uv], axis=2)
    return Mesh(((corners, material),))


def _triangulated(grid: Floats) -> Floats:
    first, second, third, fourth = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([first, second, third, first, third, fourth], axis=2).reshape(-1, 3, grid.shape[-1])


def sheet(grid: Floats, material: Material, uv: Floats | None = None) -> Mesh:
    """A surface through a grid of points (rows, columns, 3)."""
    return facets(_triangulated(grid), material, None if uv is None else _triangulated(uv))


def lathe(profile: Outline, material: Material, sides: int = 20, turns: float = 1.0) -> Mesh:
    """A solid of revolution about z, from (radius, z) pairs. Gentle corners are shaded as curves."""
    points = np.asarray(profile, float)
    steps = np.diff(points, axis=0)
    normals = steps[:, ::-1] * (1, -1) / np.linalg.norm(steps, axis=1, keepdims=True)
    gentle = ((normals[:-1] * normals[1:]).sum(axis=1) > 0.8)[:, None]
    starts, ends = normals.copy(), normals.copy()
    starts[1:] += gentle * normals[:-1]
    ends[:-1] += gentle * normals[1:]
    share = np.linspace(0, turns, sides + 1)
    around = np.column_stack([np.cos(2 * np.pi * share), np.sin(2 * np.pi * share)])
    bands = np.empty((len(steps), 2, sides + 1, 8))
    for end, (point, normal) in enumerate([(points[:-1], starts), (points[1:], ends)]):
        for start, pair in ((0, point), (3, normal / np.linalg.norm(normal, axis=1, keepdims=True))):
            bands[:, end, :, start : start + 2] = pair[:, None, :1] * around
            bands[:, end, :, start + 2] = pair[:, 1:]
        bands[:, end, :, 6], bands[:, end, :, 7] = share, point.sum(axis=1, keepdims=True)
    return Mesh(((np.concatenate([_triangulated(band) for band in bands]), material),))


def cylinder(radius_m: float, bottom_m: float, top_m: float, material: Material, sides: int = 16) -> Mesh:
    return lathe([(0, bottom_m), (radius_m, bottom_m), (radius_m, top_m), (0, top_m)], material, sides)


def arc(radius_m: float, centre_m: float, from_deg: float = -90, to_deg: float = 90) -> list[tuple[float, float]]:
    """Part of a ball's profile, for `lathe`."""
    angles = np.radians(np.linspace(from_deg, to_deg, 2 + int(abs(to_deg - from_deg) / 16)))
    return list(zip(radius_m * np.cos(angles), centre_m + radius_m * np.sin(angles), strict=True))


def tube(path: Sequence[Sequence[float]] | Floats, radius_m: float, material: Material) -> Mesh:
    return merged(
        cylinder(radius_m, 0, float(np.linalg.norm(end - start)), material, 8).placed(
            Rotation.align_vectors(end - start, (0, 0, 1))[0].as_matrix(), start
        )
        for start, end in pairwise(np.asarray(path, float))
    )


def polygon(sides: int, width_m: float, height_m: float, start_deg: float = 0) -> Floats:
    """A regular polygon, stretched to fill a box about the origin."""
    angles = np.radians(start_deg + np.arange(sides) * 360 / sides)
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    return ((points - points.min(axis=0)) / np.ptp(points, axis=0) - 0.5) * (width_m, height_m)


def panel(outline: Outline, material: Material, frame: Floats | None = None) -> Mesh:
    """A convex face in the x-z plane. Seen from +y, its texture fills `frame`, or else the outline, upright."""
    points = np.asarray(outline, float)
    frame = points if frame is None else frame
    fan = np.stack([np.broadcast_to(points.mean(axis=0), points.shape), points, np.roll(points, -1, axis=0)], axis=1)
    uv = 0.001 + 0.998 * (frame.max(axis=0) - fan) / np.ptp(frame, axis=0)
    return facets(np.insert(fan, 1, 0, axis=2), material, uv)


def slab(
    outline: Outline, depth_m: float, material: Material, front: Material | None = None, frame: Floats | None = None
) -> Mesh:
    """A panel with thickness, centred on the x-z plane."""
    loop = np.vstack([outline, outline[0]])
    rim = sheet(np.stack([np.insert(loop, 1, y, axis=1) for y in (-depth_m / 2, depth_m / 2)]), material)
    back = panel(outline, material).moved(y=-depth_m / 2)
    return rim + back + panel(outline, front or material, frame).moved(y=depth_m / 2)


def block(width_m: float, depth_m: float, height_m: float, material: Material, front: Material | None = None) -> Mesh:
    """A box that stands on the origin."""
    return slab(polygon(4, width_m, height_m, 45), depth_m, material, front).moved(z=height_m / 2)
