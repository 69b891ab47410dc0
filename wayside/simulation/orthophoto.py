"""The street from straight above, as a tiled GeoTIFF with north up."""

from functools import partial
from pathlib import Path

import numpy as np

from wayside.core.arrays import Floats
from wayside.simulation.render import Viewpoint, render
from wayside.simulation.road import Road
from wayside.simulation.scene import Scene
from wayside.survey.survey import Survey

PIXEL_M = 0.03
REACH_M = 15.0  # from the centre line; blocks further off hold no data
_BLOCK_PX = 512
_ALTITUDE_M = 30.0


def write_orthophoto(path: Path, scene: Scene, road: Road, survey: Survey, sun: Floats) -> None:
    import rasterio

    line = road.ground(np.arange(road.length_m + 1), 0)
    block_m = _BLOCK_PX * PIXEL_M
    west_m, north_m = line[:, 0].min() - REACH_M, line[:, 1].max() + REACH_M
    columns, rows = np.ceil((np.ptp(line[:, :2], axis=0) + 2 * REACH_M) / block_m).astype(int).tolist()
    transform = rasterio.Affine(PIXEL_M, 0, west_m + survey.origin[0], 0, -PIXEL_M, north_m + survey.origin[1])
    with rasterio.open(
        path, "w", "GTiff", columns * _BLOCK_PX, rows * _BLOCK_PX, 3, survey.crs.own, transform, "uint8",
        tiled=True, blockxsize=_BLOCK_PX, blockysize=_BLOCK_PX,
        nodata=0, sparse_ok=True, compress="deflate", predictor=2,
    ) as raster:  # fmt: skip
        for (row, column), window in raster.block_windows(1):
            corner = np.array([west_m + column * block_m, north_m - row * block_m])
            apart_m = np.abs(line[:, :2] - corner - (block_m / 2, -block_m / 2)).max(axis=1)
            if apart_m.min() < REACH_M + block_m / 2:
                rays = partial(_plumb_lines, np.append(corner, line[apart_m.argmin(), 2] + _ALTITUDE_M))
                view = Viewpoint(_BLOCK_PX, _BLOCK_PX, rays, _ALTITUDE_M / PIXEL_M)
                image = render(scene, view, sun, np.array([[0, 0, _BLOCK_PX, _BLOCK_PX]]))
                raster.write(image.clip(1).transpose(2, 0, 1), window=window)


def _plumb_lines(corner: Floats, pixels: Floats) -> tuple[Floats, Floats]:
    return corner + pixels @ np.array([(PIXEL_M, 0, 0), (0, -PIXEL_M, 0)]), np.array([0, 0, -1.0])
