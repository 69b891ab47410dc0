"""Reading a city-sized orthophoto one tile of the drive at a time."""

from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import from_bounds

from wayside.core.orthographic import Orthographic
from wayside.evals.benchmarks.timing import Timing, seconds
from wayside.evals.benchmarks.whole_run import command
from wayside.simulation.orthophoto import PIXEL_M
from wayside.simulation.write import simulate
from wayside.survey.orthophoto import open_orthophoto
from wayside.survey.readers import read_survey
from wayside.survey.survey import Survey
from wayside.survey.tiles import TILE_M
from wayside.tools.topdown import CELL_M

_BLOCK_PX = 512
_SMALL_PX = 5000  # enough to make a run load the same models


def write_filler(path: Path, survey: Survey, side_px: int) -> None:
    """A GeoTIFF about the start of the route, with data in every block. A repeating pattern keeps the file small."""
    west_m, north_m = survey.origin[:2] + np.array([-1, 1]) * side_px * PIXEL_M / 2
    transform = rasterio.Affine(PIXEL_M, 0, west_m, 0, -PIXEL_M, north_m)
    block = np.tile(np.random.default_rng(0).integers(100, 110, (3, 16, 16), np.uint8), (_BLOCK_PX // 16,) * 2)
    options = {"tiled": True, "blockxsize": _BLOCK_PX, "blockysize": _BLOCK_PX, "compress": "zstd", "zstd_level": 1}
    with (
        rasterio.Env(GDAL_CACHEMAX=64 << 20),
        rasterio.open(path, "w", "GTiff", side_px, side_px, 3, survey.crs.own, transform, "uint8", **options) as raster,
    ):
        for _, window in raster.block_windows(1):
            raster.write(block[:, : window.height, : window.width], window=window)


def orthophoto_windows(folder: Path, large: bool) -> list[Timing]:
    side_px = 50_000 if large else 10_000
    street = folder / f"orthophoto-{side_px}"
    simulate(street, length_m=side_px * PIXEL_M / 2 - TILE_M, boxes_only=True)
    survey = read_survey(street)
    write_filler(street / "orthophoto.tif", survey, _SMALL_PX)
    _, small_gb = command("run", street, "--out", folder / "small")
    write_filler(street / "orthophoto.tif", survey, side_px)
    photo, centres, window_px = open_orthophoto(survey), survey.positions[::5], round(TILE_M / CELL_M)
    assert photo

    def plain() -> None:
        with rasterio.open(street / "orthophoto.tif") as raster:
            for xy in centres[:, :2] + survey.origin[:2]:
                window = from_bounds(*(xy - TILE_M / 2), *(xy + TILE_M / 2), raster.transform)
                raster.read(
                    window=window, out_shape=(3, window_px, window_px), resampling=rasterio.enums.Resampling.bilinear
                )

    taken = seconds(lambda: [photo.picture(Orthographic.around(centre, TILE_M, window_px)).shape for centre in centres])
    job = f"{len(centres)} tiles from a {side_px:,} x {side_px:,} orthophoto"
    _, large_gb = command("run", street, "--out", folder / "large")
    remark = f"a run peaks at {large_gb:.2f} GB, and at {small_gb:.2f} GB with one of {_SMALL_PX:,} pixels a side"
    return [Timing(job, taken, "rasterio's resampled read, which cannot change system", seconds(plain), remark)]
