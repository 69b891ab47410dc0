"""Reads a city of the WHU-Infra3D release as a survey, working out the rotation convention that it does not state."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np

from wayside.core.arrays import Floats
from wayside.core.cameras import Camera, Equirectangular
from wayside.core.errors import UnreadableImage, WaysideError
from wayside.survey.assembly import assemble
from wayside.survey.clouds import CLOUD_SUFFIXES
from wayside.survey.conventions import QUARTER_TURNS_DEG, described, interpreted, to_angles
from wayside.survey.frames import Frames
from wayside.survey.geotags import read_geotag
from wayside.survey.manifest import Convention, Manifest, Order
from wayside.survey.names import IMAGE_SUFFIXES, list_files
from wayside.survey.pose_table import read_pose_table
from wayside.survey.route import travel_heading_deg
from wayside.survey.survey import Survey
from wayside.survey.ties import find_ties
from wayside.survey.whu_labels import BOX_FOLDER, POSE_FILE, core_set, read_whu_boxes

_POSE_COLUMNS = ["image", "first_time", "second_time", "x", "y", "z", "roll", "pitch", "heading"]
_RELEASED_CAMERA = Equirectangular(width=8192, height=4096)
_SAMPLED_FRAMES = 60
_WIDEST_MISS_DEG = 5.0
_LEAST_TIES = 20


def is_whu(folder: Path) -> bool:
    """Whether the folder is a city of the release, or its CoreSet."""
    return (core_set(folder) / POSE_FILE).exists()


def whu_cities(root: Path) -> list[Path]:
    """The cities under the release's folder, or the folder itself if it is one."""
    return [root] if is_whu(root) else sorted(path.parents[1] for path in root.glob(f"*/CoreSet/{POSE_FILE}"))


def read_whu(folder: Path, manifest: Manifest) -> Survey:
    """The labels never become the survey's boxes: a run detects for itself."""
    core = core_set(folder)
    settings = manifest.poses.model_copy(update={"header": _POSE_COLUMNS, "headings": "written"})
    frames = Frames(core / POSE_FILE, *read_pose_table(core / POSE_FILE, settings))
    images = list_files(core / "PanoImages", IMAGE_SUFFIXES)
    frames.image_folder = core / "PanoImages" if images else None
    frames.name_images(images)
    if images:
        frames.count_missing_images(images)
    frames.assign_cameras(manifest.cameras or {"panorama": _camera(core / "PanoImages", images)})
    name = manifest.name or (core.resolve().parent if core.resolve().name == "CoreSet" else core.resolve()).name

    def read_as(convention: Convention) -> Survey:
        stated = settings.model_fields_set  # what survey.toml says comes first
        keys = {key: value for key, value in convention if key not in stated}
        chosen = manifest.model_copy(update={"name": name, "poses": settings.model_copy(update=keys)})
        return assemble(folder, chosen, frames)

    convention, evidence = _work_out(read_as(Convention()))
    survey = read_as(convention)
    choice = (
        "; ".join(described(survey.manifest.poses)) or "heading clockwise from +y, pitch nose up, roll right side down"
    )
    clouds = list_files(core / "PointCloud", (*CLOUD_SUFFIXES, ".txt"))
    return replace(
        survey,
        cloud_files=tuple(core / "PointCloud" / name for name in clouds),
        notes=(*survey.notes, f"{frames.source}: rotation convention: {choice}. Chosen {evidence}."),
    )


def _camera(folder: Path, images: list[str]) -> Camera:
    for name in images:
        try:
            return read_geotag(folder / name).camera or _RELEASED_CAMERA
        except UnreadableImage:
            continue  # the run skips and counts it
    return _RELEASED_CAMERA


def _work_out(survey: Survey) -> tuple[Convention, str]:
    """The convention that fits best, and on what evidence."""
    return _by_centres(survey) or _by_ties(survey) or _by_travel(survey)


def _by_centres(survey: Survey) -> tuple[Convention, str] | None:
    if not (core_set(survey.folder) / BOX_FOLDER).is_dir():
        return None
    try:
        boxes = read_whu_boxes(survey, np.unique(np.linspace(0, len(survey) - 1, _SAMPLED_FRAMES).astype(int)))
    except WaysideError:
        return None  # a run does not depend on labels; an evaluation reports the fault when it reads them
    if len(boxes.ids) < 5:
        return None
    frames, place = np.unique(boxes.detections.frame, return_inverse=True)
    rays = survey.cameras[0].rays(boxes.detections.centres)
    towards = survey.crs.to_metric(boxes.centres) - survey.origin - survey.positions[boxes.detections.frame]
    towards /= np.linalg.norm(towards, axis=1, keepdims=True) + 1e-9

    def misses_deg(convention: Convention) -> Floats:
        rotations = interpreted(survey.positions[frames], survey.world_from_camera[frames], convention)[1]
        return np.degrees(np.arccos(np.einsum("nij,nj,ni->n", rotations[place], rays, towards).clip(-1, 1)))

    best = _simplest_best(lambda convention: misses_deg(convention).clip(0, _WIDEST_MISS_DEG).mean(), slack=0.005)
    miss_deg = np.median(misses_deg(best))
    evidence = f"from {len(rays)} labelled boxes against their 3D centres, which they miss by {miss_deg:.2f} degrees"
    return (best, evidence) if miss_deg < _WIDEST_MISS_DEG else None


def _by_ties(survey: Survey) -> tuple[Convention, str] | None:
    if (ties := find_ties(survey)) is None:
        return None
    poses = survey.positions[ties.frames], survey.world_from_camera[ties.frames]
    best = _simplest_best(lambda convention: -ties.support(*interpreted(*poses, convention)), slack=1)
    agreeing = ties.support(*interpreted(*poses, best))
    evidence = f"by ray agreement: {agreeing:.0f} of {len(ties)} {ties.kind} meet"
    return (best, evidence) if agreeing >= _LEAST_TIES else None


def _by_travel(survey: Survey) -> tuple[Convention, str]:
    frames = np.arange(0, len(survey), len(survey) // _SAMPLED_FRAMES + 1)
    travel_deg = travel_heading_deg(survey.positions)[frames]

    def looking_away(convention: Convention) -> float:
        rotations = interpreted(survey.positions[frames], survey.world_from_camera[frames], convention)[1]
        return -np.nansum(np.cos(np.radians(to_angles(rotations)[:, 0] - travel_deg))) / len(frames)

    evidence = "only so that the centre column looks along the track; look at the picture from `wayside check`"
    return _simplest_best(looking_away, slack=0.02), evidence


def _simplest_best(cost: Callable[[Convention], float], slack: float) -> Convention:
    """Of the conventions within `slack` of the least cost, the one nearest the plain layout's."""
    candidates = [
        Convention(
            order=order,
            reverse_heading=heading,
            reverse_pitch=pitch,
            reverse_roll=roll,
            heading_offset_deg=zero_heading,
            boresight_deg=(zero_column, 0, 0),
        )
        for order, heading, pitch, roll, zero_heading, zero_column in product(
            get_args(Order), (False, True), (False, True), (False, True), QUARTER_TURNS_DEG, QUARTER_TURNS_DEG
        )
    ]
    costs = np.array([cost(candidate) for candidate in candidates])
    good = np.flatnonzero(costs <= costs.min() + slack)
    return candidates[min(good, key=lambda place: (len(described(candidates[place])), costs[place]))]
