"""Reads a set of bearings: detection_input.csv (lat,lon,bearing and perhaps depth) and ground_truth.csv (lon,lat)."""

from pathlib import Path

import numpy as np
from pyproj import Proj

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.tables import numbers, read_table
from wayside.evals.inventory import Outcome, score_assets
from wayside.evals.truth import Truth
from wayside.tools.match.bearings import match_bearings

RAY_FILE = "detection_input.csv"
PLAN_RADIUS_M = 2.0
CATEGORY = "asset"  # the files name none


def score_bearings(folder: Path) -> tuple[Outcome, Floats]:
    """What the matcher makes of the rays, and where the cameras stood."""
    path, truth_path = folder / RAY_FILE, folder / "ground_truth.csv"
    table = read_table(path, ["lat", "lon", "bearing"])
    lon, lat, bearing_deg = numbers(table, ["lon", "lat", "bearing"], path).T
    depth_m = numbers(table, ["depth"], path)[:, 0] if "depth" in table else None
    if not len(table) or (np.abs(lat) > 90).any() or (depth_m is not None and (depth_m <= 0).any()):
        raise WaysideError(f"{path}: needs rows with a latitude in degrees, and depths over 0. Correct the file.")
    # About the first camera, this projection keeps both distances and true north.
    project = Proj(proj="aeqd", lon_0=lon[0], lat_0=lat[0])
    cameras = np.column_stack([*project(lon, lat), 0 * lon])
    true_lon, true_lat = numbers(read_table(truth_path, ["lon", "lat"]), ["lon", "lat"], truth_path).T
    count = len(true_lon)
    true_position = np.column_stack([*project(true_lon, true_lat), np.zeros(count)])
    truth = Truth(np.arange(1, count + 1).astype(str), np.full(count, CATEGORY), true_position, np.zeros(count, bool))
    places = match_bearings(cameras[:, :2], bearing_deg, depth_m, tolerance_m=PLAN_RADIUS_M)
    position = np.pad(places.centre_xy, ((0, 0), (0, 1)))
    return score_assets(np.full(len(position), CATEGORY), position, truth, PLAN_RADIUS_M), cameras
