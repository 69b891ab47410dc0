"""A survey's orthophoto: one GeoTIFF or many sheets, of any size and coordinate system, read in windows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyproj

from wayside.core.arrays import Floats, Pixels
from wayside.core.errors import WaysideError
from wayside.core.orthographic import Orthographic
from wayside.survey.survey import Survey

MAX_SIDE_PX = 4096  # of one picture taken from it
_CACHE_BYTES = 128 << 20  # GDAL would otherwise keep blocks up to a twentieth of the machine's memory
_LOCAL = "EPSG:3857"  # GDAL warps only between named systems; one name on both sides changes nothing


def orthophoto_files(folder: Path) -> list[Path]:
    """`orthophoto.tif`, and the sheets in `orthophoto/`."""
    candidates = [*folder.glob("orthophoto.*"), *folder.glob("orthophoto/[!.]*")]
    return sorted(path for path in candidates if path.suffix.lower() in (".tif", ".tiff"))


@lru_cache(1)
def open_orthophoto(survey: Survey) -> "Orthophoto | None":
    files = orthophoto_files(survey.folder)
    return Orthophoto(files, survey) if files else None


class Orthophoto:
    """Places are in the survey's local frame, like all other geometry."""

    def __init__(self, files: list[Path], survey: Survey) -> None:
        self._files, self._origin = files, survey.origin
        self._local = survey.crs.metric is None
        self._own, self._metric = (
            pyproj.CRS(name or _LOCAL).to_2d().to_wkt() for name in (survey.crs.own, survey.crs.metric)
        )
        sheets = np.array([self._survey_sheet(path) for path in files])
        self._bounds, self._pixel_m = sheets[:, :4], sheets[:, 4]
        xy = survey.positions[:, :2]
        if not any(
            ((xy > low - 50) & (xy < high + 50)).all(axis=1).any() for low, high in self._bounds.reshape(-1, 2, 2)
        ):
            raise WaysideError(f"{files[0]}: lies away from the route. Correct its coordinate system, or remove it.")

    @property
    def bounds(self) -> Floats:
        """West, south, east and north."""
        return np.concatenate([self._bounds[:, :2].min(axis=0), self._bounds[:, 2:].max(axis=0)])

    def picture(self, camera: Orthographic) -> Pixels:
        """What the camera sees: black where there is no data."""
        from rasterio import Affine
        from rasterio.enums import Resampling
        from rasterio.vrt import WarpedVRT

        if max(camera.width, camera.height) > MAX_SIDE_PX:
            raise WaysideError(f"A picture from above has at most {MAX_SIDE_PX} pixels a side. Ask for a smaller one.")
        image = np.zeros((camera.height, camera.width, 3), np.uint8)
        low, high = camera.places(np.array([(0, camera.height), (camera.width, 0)]))
        west_m, north_m = self._origin[:2] + camera.places(np.zeros(2))
        grid = {
            "crs": self._metric,
            "transform": Affine(camera.pixel_m, 0, west_m, 0, -camera.pixel_m, north_m),
            "width": camera.width,
            "height": camera.height,
        }
        for sheet in np.flatnonzero(((self._bounds[:, :2] < high) & (self._bounds[:, 2:] > low)).all(axis=1)):
            with (
                _opened(self._files[sheet], camera.pixel_m / self._pixel_m[sheet]) as raster,
                WarpedVRT(raster, self._system(raster), resampling=Resampling.bilinear, **grid) as warped,
            ):
                bands = warped.read([1, 2, 3] if raster.count >= 3 else [1, 1, 1]).transpose(1, 2, 0)
            np.copyto(image, bands, where=bands.any(axis=2, keepdims=True))
        return image

    def _system(self, raster: Any) -> Any:
        """A sheet that names no system is in the survey's own."""
        return self._own if self._local or not raster.crs else raster.crs

    def _survey_sheet(self, path: Path) -> list[float]:
        """Its bounds, and the size of its pixels."""
        from rasterio.warp import transform_bounds

        with _opened(path) as raster:
            if raster.transform.is_identity:
                raise WaysideError(f"{path}: is not georeferenced. Export it as a GeoTIFF, or put its .tfw beside it.")
            if raster.dtypes[0] != "uint8" or raster.colorinterp[0].name == "palette":
                raise WaysideError(f"{path}: is not 8-bit colour or grey. Convert it with gdal_translate -ot Byte.")
            bounds = np.reshape(transform_bounds(self._system(raster), self._metric, *raster.bounds), (2, 2))
            low, high = np.sort(bounds - self._origin[:2], axis=0)
            return [*low, *high, np.sqrt(np.prod(high - low) / raster.width / raster.height)]


@contextmanager
def _opened(path: Path, shrink: float = 1) -> Iterator[Any]:
    """At the coarsest overview that is at most `shrink` times smaller."""
    import rasterio
    from rasterio._err import CPLE_BaseError  # what GDAL's transforms raise; rasterio.errors does not offer it

    try:
        # Only the GeoTIFF driver: another format under this name could refer to other files, or to the network.
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.open(path, driver="GTiff") as raster:
                levels = sum(factor <= shrink for factor in raster.overviews(1))
            with rasterio.open(path, driver="GTiff", **({"overview_level": levels - 1} if levels else {})) as raster:
                yield raster
    except (rasterio.errors.RasterioError, CPLE_BaseError) as error:
        raise WaysideError(f"{path}: cannot be read as a GeoTIFF ({error}). Export it again, or remove it.") from error
