"""The last survey's cloud in three dimensions, with each asset in its category's colour."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.inventory.exports.source import last_drive, reopen_survey
from wayside.inventory.labelled_points import segmented_assets
from wayside.inventory.store import Inventory
from wayside.survey.clouds import read_points

MOST_POINTS = 3_000_000
AROUND_M = 30.0
PALETTE = np.delete(np.array(colormaps["tab20"](np.r_[0:20:2, 1:20:2]))[:, :3], [7, 17], axis=0)  # without the greys


@dataclass(frozen=True)
class ColouredCloud:
    xyz: Floats  # about the survey's origin, since a viewer works in float32
    rgb: Floats
    legend: dict[str, str]  # each category's colour, as #rrggbb


def coloured_cloud(
    folder: Path, survey_folder: Path | None = None, around: str | None = None, most_points: int = MOST_POINTS
) -> ColouredCloud:
    """All the assets' points, and an even sample of the rest in grey. `around` keeps to one asset's surroundings."""
    inventory = Inventory(folder)
    survey = reopen_survey(inventory, survey_folder)
    if not survey.cloud_files:
        raise WaysideError(f"{survey.folder}: has no cloud to show. Open report.html for the plan.")
    middle = None
    if around:
        middle = np.add(inventory.asset(around).position, last_drive(inventory).offset_m) - survey.origin
    numbers = {name: number % len(PALETTE) for number, name in enumerate(inventory.schema.categories)}
    found = list(segmented_assets(inventory))
    index = np.concatenate([np.empty(0, int), *(rows for _, rows in found)])
    colour = np.repeat([numbers[asset.category] for asset, _ in found], [len(rows) for _, rows in found])
    order = np.argsort(index)
    index, colour = index[order], colour[order]

    # Columns: x, y, z, intensity, colour (-1 for none), and a draw by which the grey points are thinned.
    kept, start, share, random = np.empty((0, 6)), 0, 1.0, np.random.default_rng(0)
    for chunk in read_points(survey):
        colours = np.full(len(chunk.xyz), -1)
        first, last = np.searchsorted(index, [start, start + len(colours)])
        colours[index[first:last] - start] = colour[first:last]
        start += len(colours)
        draws = random.random(len(colours)) * (colours < 0)
        wanted = np.isfinite(chunk.xyz).all(axis=1) & (draws < share)
        if middle is not None:
            wanted &= np.abs(chunk.xyz - middle)[:, :2].max(axis=1) < AROUND_M
        kept = np.vstack([kept, np.column_stack([chunk.xyz, chunk.intensity, colours, draws])[wanted]])
        grey_draws = kept[kept[:, 4] < 0, 5]
        if len(grey_draws) > most_points:
            share = np.partition(grey_draws, most_points)[most_points]
            kept = kept[kept[:, 5] < share]

    shade = np.nan_to_num(kept[:, 3] if kept[:, 3].any() else kept[:, 2])
    rank = np.argsort(np.argsort(shade)) / max(len(shade), 1)
    rgb = np.where(kept[:, [4]] < 0, 0.45 + 0.4 * rank[:, None], PALETTE[kept[:, 4].astype(int)])
    legend = {asset.category: to_hex(PALETTE[numbers[asset.category]]) for asset, _ in found}
    return ColouredCloud(kept[:, :3], rgb, dict(sorted(legend.items())))


def show_cloud(cloud: ColouredCloud) -> None:
    """Opens a window, and returns when it is closed."""
    remedy = "or use `wayside export --format laz` and another viewer."
    # With no display, Open3D opens a window that nobody can see or close, and never returns.
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise WaysideError(f"There is no display for a window. Use a desktop, {remedy}")
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise WaysideError(
            f"Open3D cannot be loaded ({error}). Install wayside[open3d] with libGL, libEGL and libusb-1.0, {remedy}"
        ) from error
    geometry = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(np.ascontiguousarray(cloud.xyz)))
    geometry.colors = open3d.utility.Vector3dVector(cloud.rgb)
    window = open3d.visualization.Visualizer()
    if not window.create_window("Wayside", 1280, 800):
        raise WaysideError(f"No window can be opened. Use a desktop with OpenGL, {remedy}")
    window.add_geometry(geometry)
    window.get_render_option().point_size = 2
    camera = window.get_view_control()
    camera.set_lookat(np.median(cloud.xyz, axis=0))
    camera.set_up((0, 0, 1))
    camera.set_front((-0.6, -0.6, 0.5))
    camera.set_zoom(0.3)
    window.run()
    window.destroy_window()
