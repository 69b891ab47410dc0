"""A survey's cloud, streamed once into square tiles on disk."""

from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.survey.survey import Survey

TILE_M = 50.0
Tile = tuple[int, int]


@dataclass(frozen=True)
class Points:
    xyz: Floats  # local, float64
    intensity: Floats  # 0 to 1; all 0 when the cloud has none
    index: Ints  # each point's place in the survey's cloud files, taken in order

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, rows: Ints) -> "Points":
        return Points(self.xyz[rows], self.intensity[rows], self.index[rows])


class Cloud:
    """Tile (i, j) holds local x in [i, i + 1) and y in [j, j + 1) times TILE_M."""

    def __init__(self, points: Points) -> None:
        self._points = points
        self.tiles: list[Tile] = sorted(
            {(i, j) for i, j in np.unique(points.xyz[::20, :2] // TILE_M, axis=0).astype(int).tolist()}
        )
        self.has_intensity = bool(points.intensity.any())

    def within(self, low_xy: Floats, high_xy: Floats) -> Points:
        xy = self._points.xyz[:, :2]
        return self._points[np.flatnonzero(((xy >= low_xy) & (xy < high_xy)).all(axis=1))]

    def around(self, centre: Floats, reach_m: float) -> Points:
        """The points within a square of half-side `reach_m` in plan."""
        return self.within(centre[:2] - reach_m, centre[:2] + reach_m)

    def tile(self, tile: Tile, margin_m: float = 0) -> Points:
        low = np.array(tile) * TILE_M
        return self.within(low - margin_m, low + TILE_M + margin_m)


def open_cloud(survey: Survey, folder: Path) -> Cloud | None:
    """Tiles the survey's cloud into `folder`, unless that is done already. None for a survey without one."""
    if not survey.cloud_files:
        return None
    files = [laspy.read(path) for path in survey.cloud_files]
    xyz = np.concatenate([file.xyz for file in files]) - survey.origin
    intensity = np.concatenate([np.asarray(file.intensity, float) for file in files])
    return Cloud(Points(xyz, intensity / max(intensity.max(), 1), np.arange(len(xyz))))
