"""A street as triangles that rays can be cast against."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from wayside.core.arrays import Floats, Ints, Mask, Pixels
from wayside.core.errors import WaysideError
from wayside.simulation.figures import low, scenery, tall
from wayside.simulation.figures.mesh import Mesh
from wayside.simulation.figures.textures import SIDE_PX, grain
from wayside.simulation.road import Road
from wayside.simulation.things import Thing, place

FIGURES: dict[str, Callable[[Thing], Mesh]] = {
    "traffic_sign": tall.traffic_sign,
    "street_light": tall.street_light,
    "signal_light": tall.signal_light,
    "surveillance_camera": tall.surveillance_camera,
    "cylindrical_bollard": low.cylindrical_bollard,
    "fire_hydrant": low.fire_hydrant,
    "trash_bin": low.trash_bin,
    "manhole": low.manhole,
    "traffic_cone": low.traffic_cone,
    "spherical_bollard": low.spherical_bollard,
    "post": tall.post,
    "bare_pole": tall.bare_pole,
    "sign_picture": tall.traffic_sign,
    "lorry_plate": tall.traffic_sign,
    "tree": scenery.tree,
    "tree_guard": scenery.tree_guard,
    "hoarding": scenery.hoarding,
    "business_board": scenery.business_board,
    "car": scenery.car,
    "lorry": scenery.lorry,
}
RAYS_AT_ONCE = 30_000  # stays in the CPU's cache, and under the 32,767 columns that cv2.remap takes
_ATLAS_COLUMNS = 16
_BLURS_PX = (1, 4, 12)  # copies of each texture, for ever more distant surfaces


def figures(things: Sequence[Thing], road: Road) -> list[Mesh]:
    placed = place(things, road)
    return [
        FIGURES[thing.kind](thing).placed(rotation, foot)
        for thing, rotation, foot in zip(things, placed.world_from_thing, placed.foot, strict=True)
    ]


@dataclass(frozen=True)
class Hits:
    range_m: Floats  # infinite where the ray meets nothing
    triangle: Ints
    weights: Floats  # (n, 2), of the triangle's second and third corners

    def __getitem__(self, rows: Ints) -> "Hits":
        return Hits(self.range_m[rows], self.triangle[rows], self.weights[rows])


@dataclass(frozen=True)
class Surface:
    """What rays met. Vectors and colours are (3, n), which is the quick way round for numpy."""

    normal: Floats  # towards the ray's origin
    incidence: Floats  # the cosine
    albedo: Floats  # 0 to 255
    gloss: Floats
    glows: Floats
    retro: Floats
    sunken_m: Floats


class Scene:
    def __init__(self, meshes: Sequence[Mesh]) -> None:
        parts = [(owner, *part) for owner, mesh in enumerate(meshes) for part in mesh.parts]
        corners = np.concatenate([corners for _, corners, _ in parts], dtype=np.float32)
        part_of = np.repeat(np.arange(len(parts)), [len(corners) for _, corners, _ in parts])
        self.triangles = corners[..., :3].copy()
        self.owner = np.array([owner for owner, _, _ in parts])[part_of]  # each triangle's index into `meshes`

        textures = [grain() if material.texture is None else material.texture for _, _, material in parts]
        distinct = {id(texture): texture for texture in textures}
        tile_of = {key: tile for tile, key in enumerate(distinct)}
        self._atlas = _atlas(list(distinct.values()))
        materials = [
            (
                *np.divide(m.colour, 255),
                m.gloss,
                m.glows,
                m.retro,
                m.sunken_m,
                *divmod(tile_of[id(texture)], _ATLAS_COLUMNS),
            )
            for (_, _, m), texture in zip(parts, textures, strict=True)
        ]
        first, edges = corners[:, 0], corners[:, 1:] - corners[:, :1]
        texel_m = (
            np.linalg.norm(edges[..., :3], axis=2).sum(axis=1)
            / (np.linalg.norm(edges[..., 6:], axis=2).sum(axis=1) + 1e-9)
            / SIDE_PX
        )
        columns = [first[:, 3:], edges[:, 0, 3:], edges[:, 1, 3:], np.array(materials)[part_of], texel_m[:, None]]
        self._table = np.concatenate(columns, axis=1, dtype=np.float32)

        self._tensor = _open3d().core.Tensor.from_numpy
        self._tracer = _open3d().t.geometry.RaycastingScene()
        indices = np.arange(3 * len(corners), dtype=np.uint32).reshape(-1, 3)
        self._tracer.add_triangles(self._tensor(self.triangles.reshape(-1, 3)), self._tensor(indices))

    def _rays(self, origins: Floats, directions: Floats) -> Any:
        return self._tensor(
            np.concatenate(np.broadcast_arrays(origins, directions), axis=1, dtype=np.float32).copy("C")
        )

    def cast(self, origins: Floats, directions: Floats) -> Hits:
        found = self._tracer.cast_rays(self._rays(origins, directions), nthreads=1)
        return Hits(*(found[name].numpy() for name in ("t_hit", "primitive_ids", "primitive_uvs")))

    def blocked(self, origins: Floats, directions: Floats) -> Mask:
        return self._tracer.test_occlusions(self._rays(origins, directions), nthreads=1).numpy()

    def surface(self, hits: Hits, directions: Floats, footprint_m: Floats) -> Surface:
        """For one to RAYS_AT_ONCE rays that all hit. `footprint_m` is how wide each ray has grown."""
        table = cv2.transpose(self._table.take(hits.triangle, axis=0))
        varying = table[:5] + table[5:10] * hits.weights[:, 0] + table[10:15] * hits.weights[:, 1]
        normal, uv = varying[:3], varying[3:]
        normal /= np.sqrt((normal * normal).sum(axis=0)) + 1e-9
        facing = -(normal * directions.T).sum(axis=0)
        normal *= np.sign(facing)
        gloss, glows, retro, sunken_m, tile_row, tile_column, texel_m = table[18:]
        texels = footprint_m / (texel_m * np.sqrt(np.abs(facing)) + 1e-9)
        level = (texels > 2.5).astype(np.float32) + (texels > 8)
        within = (uv - np.floor(uv)) * (SIDE_PX - 1)
        columns = tile_column * SIDE_PX + within[0]
        rows = tile_row * SIDE_PX + within[1] + level * (len(self._atlas) // len(_BLURS_PX))
        texture = cv2.remap(self._atlas, columns[None], rows[None], cv2.INTER_LINEAR)[0]
        return Surface(normal, np.abs(facing), table[15:18] * texture.T, gloss, glows, retro, sunken_m)


def _atlas(textures: list[Pixels]) -> Pixels:
    padded = textures + [textures[0]] * (-len(textures) % _ATLAS_COLUMNS)
    tiles = np.array([cv2.blur(texture, (blur, blur)) for blur in _BLURS_PX for texture in padded])
    return (
        tiles.reshape(-1, _ATLAS_COLUMNS, SIDE_PX, SIDE_PX, 3).swapaxes(1, 2).reshape(-1, _ATLAS_COLUMNS * SIDE_PX, 3)
    )


def _open3d() -> Any:
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise WaysideError(
            f"Open3D cannot be loaded ({error}). Install wayside[open3d] with libGL, libEGL and libusb-1.0, "
            "or simulate boxes only."
        ) from error
    return open3d
