"""Times tiling a cloud and reading a survey's tables."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import laspy
import numpy as np
import pandas as pd

from wayside.evals.benchmarks.timing import Timing, seconds
from wayside.survey.clouds import CHUNK_POINTS
from wayside.survey.readers import read_survey
from wayside.survey.tiles import open_cloud

_ORIGIN = np.array([575_000.0, 4_140_000.0, 20.0])
_STRETCH_M = 100.0  # of road, scanned by each million points


def tiling(folder: Path, large: bool) -> list[Timing]:
    millions = 100 if large else 2
    _write_survey(folder, frames=2, boxes=0)
    path = folder / "clouds" / "road.laz"
    _write_cloud(path, millions)
    # In a process of its own, so that the peak memory is the tiling's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        tiling_s, peak_mb = pool.submit(_tile, folder).result()
    job, baseline = f"tile {millions} million points of LAZ", "decompressing them with laspy and lazrs"
    return [Timing(job, tiling_s, baseline, seconds(lambda: _decompress(path)), f"peak memory {peak_mb:.0f} MB")]


def reading(folder: Path, large: bool) -> list[Timing]:
    frames, boxes = (100_000, 1_000_000) if large else (1_000, 10_000)
    _write_survey(folder, frames, boxes)
    baseline_s = seconds(lambda: [pd.read_csv(folder / name) for name in ("poses.csv", "detections.csv")])
    job = f"read and validate {frames:,} poses and {boxes:,} boxes"
    return [Timing(job, seconds(lambda: read_survey(folder)), "pandas.read_csv, with no validation", baseline_s)]


def _tile(folder: Path) -> tuple[float, float]:
    survey = read_survey(folder)
    taken_s = seconds(lambda: open_cloud(survey, folder / "tiles"))
    return taken_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def _decompress(path: Path) -> None:
    with laspy.open(path) as reader:
        for _ in reader.chunk_iterator(CHUNK_POINTS):
            pass


def _write_survey(folder: Path, frames: int, boxes: int) -> None:
    random = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "survey.toml").write_text('cameras.top = {model = "equirectangular", width = 8192, height = 4096}')
    images = np.array([f"{frame:06}.jpg" for frame in range(frames)])
    poses = pd.DataFrame(_ORIGIN + np.outer(np.arange(frames), (5, 0, 0)), images, ["x", "y", "z"])
    poses[["heading", "pitch", "roll"]] = random.normal((90, 0, 0), 1, (frames, 3))
    poses.round(3).to_csv(folder / "poses.csv", index_label="image")
    corners = np.tile(random.uniform(0, 3000, (boxes, 2)), 2) + np.array([0, 0, 40, 60])
    table = pd.DataFrame(corners, np.sort(random.choice(images, boxes)), ["x1", "y1", "x2", "y2"])
    table.round(1).assign(category="traffic_sign").to_csv(folder / "detections.csv", index_label="image")


def _write_cloud(path: Path, millions: int) -> None:
    """A profile scanner's spiral along a street with walls 12 m to each side, in the simplest point format."""
    random, count = np.random.default_rng(0), 1_000_000
    angle = np.arange(count) % 1000 / 1000 * 4.2 - 2.1  # from straight down
    range_m = np.minimum(2.5 / np.cos(angle).clip(1e-3), 12 / abs(np.sin(angle)).clip(1e-3))
    range_m += random.normal(0, 0.005, count)
    header = laspy.LasHeader(version="1.2", point_format=0)
    header.offsets, header.scales = _ORIGIN, [0.001] * 3
    points = laspy.ScaleAwarePointRecord.zeros(count, header=header)
    points.x = _ORIGIN[0] + np.linspace(0, _STRETCH_M, count, endpoint=False)
    points.y, points.z = _ORIGIN[1] + range_m * np.sin(angle), _ORIGIN[2] - range_m * np.cos(angle)
    points.intensity = random.integers(0, 4096, count)
    path.parent.mkdir(exist_ok=True)
    with laspy.open(path, "w", header=header) as writer:
        for _ in range(millions):
            writer.write_points(points)
            points.X += round(_STRETCH_M / header.scales[0])
