"""Writes the tile store in one pass.

Each part of a chunk of points is sorted by cell and appended to one file. An index of runs says where each cell's
points lie, so memory holds one chunk and the index, whatever order the points come in.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from wayside.core.arrays import Floats, Ints
from wayside.core.files import replacing
from wayside.core.progress import track
from wayside.survey.clouds import read_points
from wayside.survey.limits import MAX_REACH_M
from wayside.survey.survey import Survey

STORE_VERSION = 1
STEPS_PER_M = 10_000  # whole steps, so that a survey gives the same points wherever on Earth it lies
CELL_STEPS = 62_500  # 6.25 m: an eighth of a tile, and a place within it fits 16 bits
POINT = np.dtype([("x", "<u2"), ("y", "<u2"), ("z", "<i4"), ("intensity", "<f4"), ("row", "<u4")])
# The columns of the index. `base` is the place in the cloud files of the first point of the run's part.
CELL_I, CELL_J, START, COUNT, BASE = range(5)
POINTS_FILE, RUNS_FILE, ABOUT_FILE = "points.bin", "runs.npy", "about.json"

_PART_POINTS = 250_000  # sorted at a time; small enough to stay in the processor's cache
_SORTING_THREADS = 2
_MAX_HEIGHT_M = np.iinfo(np.int32).max / STEPS_PER_M


class About(BaseModel):
    """Written last: a store without it is unfinished."""

    version: int
    source: str
    points: int
    intensity_range: tuple[float, float]


def write_store(survey: Survey, folder: Path, source: str) -> About:
    (folder / ABOUT_FILE).unlink(missing_ok=True)
    runs, written, read, darkest, brightest = [np.empty((0, 5), np.int64)], 0, 0, 0.0, 0.0
    with (folder / POINTS_FILE).open("wb") as file, ThreadPoolExecutor(_SORTING_THREADS) as pool:
        for chunk in track(read_points(survey), "Tiling the cloud"):
            parts = [slice(start, start + _PART_POINTS) for start in range(0, len(chunk.xyz), _PART_POINTS)]
            sorted_parts = pool.map(
                _sort_by_cell, (chunk.xyz[at] for at in parts), (chunk.intensity[at] for at in parts)
            )
            for part, (records, cells, starts) in zip(parts, sorted_parts, strict=True):
                file.write(records.data)
                counts = np.diff(starts, append=len(records))
                runs.append(np.column_stack([cells, starts + written, counts, np.full(len(starts), read + part.start)]))
                written += len(records)
                darkest = min(darkest, float(records["intensity"].min(initial=0)))
                brightest = max(brightest, float(records["intensity"].max(initial=0)))
            read += len(chunk.xyz)
    index = np.concatenate(runs)
    np.save(folder / RUNS_FILE, np.ascontiguousarray(index[index[:, CELL_I].argsort(kind="stable")].T))
    about = About(version=STORE_VERSION, source=source, points=written, intensity_range=(darkest, brightest))
    with replacing(folder / ABOUT_FILE) as draft:
        draft.write_text(about.model_dump_json())
    return about


def _sort_by_cell(positions: Floats, intensity: Floats) -> tuple[Floats, Ints, Ints]:
    """The points' records in order of cell, each run's cell (i, j), and where each run starts."""
    xyz, rows = positions.T, np.arange(len(positions), dtype=np.uint32)
    reach = np.array([MAX_REACH_M, MAX_REACH_M, _MAX_HEIGHT_M])
    if not (np.maximum(xyz.max(axis=1, initial=0), -xyz.min(axis=1, initial=0)) < reach).all():
        kept = (abs(positions) < reach).all(axis=1)
        xyz, intensity, rows = xyz[:, kept], intensity[kept], rows[kept]
    records = np.empty(len(rows), POINT)
    if not len(rows):
        return records, np.empty((0, 2), np.int64), np.empty(0, np.int64)
    x, y, z = (np.rint(axis * STEPS_PER_M).astype(np.int64) for axis in xyz)
    i, j = x // CELL_STEPS, y // CELL_STEPS
    records["x"], records["y"], records["z"], records["row"] = x - i * CELL_STEPS, y - j * CELL_STEPS, z, rows
    records["intensity"] = np.nan_to_num(intensity, posinf=0, neginf=0)
    key = (i - i.min()) * (j.max() - j.min() + 1) + (j - j.min())
    key = key.astype(np.min_scalar_type(key.max()))  # numpy sorts keys of 16 bits by radix
    order = key.argsort(kind="stable")
    key = key[order]
    starts = np.concatenate([[0], np.flatnonzero(key[1:] != key[:-1]) + 1])
    return records.take(order), np.column_stack([i[order[starts]], j[order[starts]]]), starts
