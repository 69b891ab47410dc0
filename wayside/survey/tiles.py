"""A survey's cloud, streamed once into square tiles on disk."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock

from wayside.core.arrays import Floats, Ints
from wayside.core.errors import WaysideError
from wayside.survey import tiling
from wayside.survey.survey import Survey
from wayside.survey.tiling import BASE, CELL_I, CELL_J, CELL_STEPS, COUNT, POINT, START, STEPS_PER_M, About

TILE_M = 50.0
Tile = tuple[int, int]

_CELL_M = CELL_STEPS / STEPS_PER_M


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
    """Tile (i, j) holds local x in [i, i + 1) and y in [j, j + 1) times TILE_M. Points are read when asked for."""

    def __init__(self, folder: Path, about: About) -> None:
        self._folder = folder.resolve()
        self._about = about
        self._runs = np.asarray(np.load(folder / tiling.RUNS_FILE, mmap_mode="r"))
        self.has_intensity = any(about.intensity_range)

    def __len__(self) -> int:
        return self._about.points

    def __reduce__(self) -> tuple[type, tuple[Path, About]]:
        """Another process is sent the folder's name, not the index."""
        return Cloud, (self._folder, self._about)

    @cached_property
    def tiles(self) -> list[Tile]:
        tiles = np.unique(self._runs[[CELL_I, CELL_J]].T // round(TILE_M / _CELL_M), axis=0)
        return [(i, j) for i, j in tiles.tolist()]

    def density(self) -> tuple[Floats, Ints]:
        """Places in plan (n, 2), each within 5 m of the points that it stands for, and how many those are."""
        return (self._runs[[CELL_I, CELL_J]].T + 0.5) * _CELL_M, np.array(self._runs[COUNT])

    def within(self, low_xy: Floats, high_xy: Floats) -> Points:
        low, high = np.asarray(low_xy, float), np.asarray(high_xy, float)
        (low_i, low_j), (high_i, high_j) = (np.clip([low, high], -1e12, 1e12) // _CELL_M).astype(np.int64)
        first, last = np.searchsorted(self._runs[CELL_I], [low_i, high_i + 1])
        runs = self._runs[:, first:last]
        runs = runs[:, (runs[CELL_J] >= low_j) & (runs[CELL_J] <= high_j)]
        runs = runs[:, runs[START].argsort()]
        records = self._read(runs[START], runs[COUNT])
        x = (np.repeat(runs[CELL_I] * CELL_STEPS, runs[COUNT]) + records["x"]) / STEPS_PER_M
        y = (np.repeat(runs[CELL_J] * CELL_STEPS, runs[COUNT]) + records["y"]) / STEPS_PER_M
        rows = np.flatnonzero((x >= low[0]) & (x < high[0]) & (y >= low[1]) & (y < high[1]))
        records = records.take(rows)
        darkest, brightest = self._about.intensity_range
        return Points(
            xyz=np.column_stack([x[rows], y[rows], records["z"] / STEPS_PER_M]),
            intensity=(records["intensity"].astype(float) - darkest) / (brightest - darkest or 1),
            index=np.repeat(runs[BASE], runs[COUNT])[rows] + records["row"],
        )

    def around(self, centre: Floats, reach_m: float) -> Points:
        """The points within a square of half-side `reach_m` in plan."""
        return self.within(centre[:2] - reach_m, centre[:2] + reach_m)

    def tile(self, tile: Tile, margin_m: float = 0) -> Points:
        low = np.array(tile) * TILE_M
        return self.within(low - margin_m, low + TILE_M + margin_m)

    def _read(self, starts: Ints, counts: Ints) -> Floats:
        """Plain reads, since the pages of a mapped file would count as this process's memory for the whole drive."""
        records, filled = np.empty(counts.sum(), POINT), 0
        path = self._folder / tiling.POINTS_FILE
        with path.open("rb") as file:
            for start, count in zip(starts.tolist(), counts.tolist(), strict=True):
                file.seek(start * POINT.itemsize)
                if file.readinto(records[filled : filled + count].view(np.uint8).data) != count * POINT.itemsize:
                    raise WaysideError(f"{path}: was cut short while in use. Repeat the command to tile it again.")
                filled += count
        return records


def open_cloud(survey: Survey, folder: Path) -> Cloud | None:
    """Tiles the survey's cloud into `folder`, unless that is done already. None for a survey without one."""
    if not survey.cloud_files:
        return None
    folder.mkdir(parents=True, exist_ok=True)
    source = _source(survey)
    with FileLock(folder / "tiling.lock"):
        about = _finished(folder, source) or tiling.write_store(survey, folder, source)
    if not about.points:
        raise WaysideError(
            f"{survey.cloud_files[0].parent}: its clouds hold no points. Export them again or remove them."
        )
    return Cloud(folder, about)


def _source(survey: Survey) -> str:
    """Changes whenever the tiles would, without reading the files."""
    files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in survey.cloud_files]
    frame = (survey.origin.tolist(), survey.crs.model_dump(), survey.manifest.clouds.model_dump())
    return hashlib.sha256(repr((files, frame)).encode()).hexdigest()


def _finished(folder: Path, source: str) -> About | None:
    try:
        about = About.model_validate_json((folder / tiling.ABOUT_FILE).read_bytes())
        np.load(folder / tiling.RUNS_FILE, mmap_mode="r")
        whole = (folder / tiling.POINTS_FILE).stat().st_size == about.points * POINT.itemsize
    except (OSError, ValueError, EOFError):
        return None
    return about if whole and (about.version, about.source) == (tiling.STORE_VERSION, source) else None
