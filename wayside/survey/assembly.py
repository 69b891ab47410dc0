"""Turns frames as written into a Survey: one metric frame, one rotation convention, an honest accuracy."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core import rotations
from wayside.core.arrays import Floats, Ints
from wayside.core.errors import WaysideError
from wayside.survey.conventions import from_omega_phi_kappa, interpreted, mounted, turned, wrapped_deg
from wayside.survey.coordinates import WGS84, CoordinateSystem, in_degrees
from wayside.survey.frames import CONSUMER_GPS_SIGMA_M, Frames
from wayside.survey.limits import MAX_REACH_M
from wayside.survey.manifest import MANIFEST, Manifest
from wayside.survey.pose_table import ANGLES, OMEGA_PHI_KAPPA, QUATERNION
from wayside.survey.route import steady_heights, travel_heading_deg
from wayside.survey.survey import Survey

ASSUMED_CAMERA_HEIGHT_M = 2.0
UNLEVELLED_SIGMA_DEG = 2.0  # a vehicle's pitch and roll, where they are not given
COMPASS_SIGMA_DEG = 5.0  # a compass, or the direction of travel
_RTK_SIGMA_M = 0.3  # a receiver that claims better than this has usable heights


def assemble(folder: Path, manifest: Manifest, frames: Frames) -> Survey:
    frames = replace(frames, notes=list(frames.notes))
    _skip_unusable(frames)
    station = _stations(frames.poses)
    crs, system, positions = _place(frames, manifest, station)
    grid = crs.metric if manifest.poses.north == "grid" and in_degrees(system) else system
    north_deg = crs.north_deg(positions, WGS84 if manifest.poses.north == "true" else grid)
    written, angle_sigma_deg = _rotations(frames, manifest, positions, station, north_deg)
    positions, world_from_camera = _orient(frames, manifest, positions, written, north_deg)
    poses = frames.poses
    notes = [f"{folder / MANIFEST}: the key {key} is not used." for key in manifest.model_extra or {}]
    survey = Survey(
        name=manifest.name or folder.resolve().name,
        folder=folder,
        date=manifest.date or frames.date,
        crs=crs,
        origin=positions[0],
        cameras=tuple(frames.cameras.values()),
        images=poses["image"].tolist(),
        camera_index=pd.Index(frames.cameras).get_indexer(poses["camera"]),
        station=station,
        # Rounded, so that a survey gives the very same numbers wherever on Earth it lies.
        positions=(positions - positions[0]).round(6) + 0.0,
        world_from_camera=world_from_camera,
        image_folder=frames.image_folder,
        times_s=poses["time"].to_numpy() if "time" in poses and poses["time"].notna().all() else None,
        notes=(*notes, *frames.notes),
        manifest=manifest,
    )
    return replace(
        survey,
        position_sigma_m=manifest.position_sigma_m or frames.gps_sigma_m or survey.position_sigma_m,
        angle_sigma_deg=manifest.angle_sigma_deg or angle_sigma_deg or survey.angle_sigma_deg,
    )


def has_only_zero_headings(frames: Frames) -> bool:
    poses = frames.poses
    return not _rotation_columns(poses) and "heading" in poses and bool((poses["heading"] == 0).all())


def _rotation_columns(poses: pd.DataFrame) -> list[str]:
    """The columns of a whole rotation other than heading, pitch and roll, if the table fills any."""
    for names in (QUATERNION, OMEGA_PHI_KAPPA):
        if set(names) <= set(poses) and poses[names].notna().any(axis=None):
            return names
    return []


def _skip_unusable(frames: Frames) -> None:
    poses = frames.poses
    needed = ["longitude", "latitude"] if {"longitude", "latitude"} & set(poses) else ["x", "y", "z"]
    needed += ["z"] if "z" in poses and not frames.gps_sigma_m else []
    wanted = needed + (QUATERNION if set(QUATERNION) & set(poses) else [])
    if absent := [name for name in wanted if name not in poses]:
        raise WaysideError(
            f"{frames.source}: no column named {', '.join(absent)}. "
            "Add it, or name it under [poses.columns] in survey.toml."
        )
    placed = (poses[list(dict.fromkeys(needed))].abs() < MAX_REACH_M).all(axis=1).to_numpy()
    frames.skip(~placed, "no position", "Geotag them, or give their positions in a pose table.")
    if names := _rotation_columns(poses):
        size = np.linalg.norm(frames.poses[names].to_numpy(), axis=1)
        sound = abs(size - 1) < 0.05 if names == QUATERNION else np.isfinite(size)
        frames.skip(~sound, f"no rotation in {', '.join(names)}", "Fill those cells; a quaternion has length 1.")
    elif frames.gps_sigma_m is None:
        given = [name for name in ANGLES if name in poses and poses[name].notna().any()]
        frames.skip(frames.poses[given].isna().any(axis=1).to_numpy(), "a blank angle", "Fill those cells.")


def _stations(poses: pd.DataFrame) -> Ints:
    """Numbered by time where every frame has one, and otherwise as the rows come."""
    station = np.arange(len(poses))
    if "station" in poses:
        station = pd.factorize(poses["station"].where(poses["station"] != "", "\0" + poses["image"]))[0]
    if "time" in poses and poses["time"].notna().all():
        start_s = poses["time"].groupby(station).min().to_numpy()
        station = start_s.argsort(kind="stable").argsort()[station]
    return station


def _place(frames: Frames, manifest: Manifest, station: Ints) -> tuple[CoordinateSystem, str | None, Floats]:
    """The survey's system, the one that the poses are written in, and their metric positions."""
    poses, settings = frames.poses, manifest.poses
    geographic = "latitude" in poses
    system = settings.crs or (WGS84 if geographic and not in_degrees(manifest.crs) else manifest.crs)
    xyz = poses.reindex(columns=["longitude", "latitude", "z"] if geographic else ["x", "y", "z"]).to_numpy(float)
    own = manifest.crs or system
    in_own = settings.convert(xyz, system, own)
    lost = ~np.isfinite(in_own[:, :2]).all(axis=1) | (in_degrees(own) & (abs(in_own[:, :2]) > (360, 90)).any(axis=1))
    if not lost.any():
        crs = CoordinateSystem.around(own, np.append(np.median(in_own[:, :2], axis=0), 0))
        positions = np.array(crs.to_metric(in_own))
        lost = ~np.isfinite(positions[:, :2]).all(axis=1)
    if lost.any():
        row = int(lost.argmax())
        raise WaysideError(
            f"{frames.source}: {poses['image'].iloc[row]} is at {xyz[row, 0]:g}, {xyz[row, 1]:g}, which is not in "
            f"{system}. Correct the crs in survey.toml; if x is north or latitude, set swap_xy = true under [poses]."
        )
    _mend_heights(frames, positions, station)
    return crs, system, positions


def _mend_heights(frames: Frames, positions: Floats, station: Ints) -> None:
    if np.isnan(positions[:, 2]).all():
        positions[:, 2] = ASSUMED_CAMERA_HEIGHT_M
        frames.gps_sigma_m = frames.gps_sigma_m or CONSUMER_GPS_SIGMA_M
        frames.notes.append(
            f"{frames.source}: no altitudes are given, so z is the height over a level road, "
            f"with the camera at {ASSUMED_CAMERA_HEIGHT_M:g} m."
        )
    elif frames.gps_sigma_m:
        order = station.argsort(kind="stable")
        heights = positions[order, 2]
        if frames.gps_sigma_m > _RTK_SIGMA_M:
            heights = steady_heights(positions[order])
            frames.notes.append(
                f"{frames.source}: positions are from the camera's own receiver, taken as good to "
                f"{frames.gps_sigma_m:g} m; its altitudes are smoothed along the route."
            )
        positions[order, 2] = pd.Series(heights).interpolate(limit_direction="both")


def _rotations(
    frames: Frames, manifest: Manifest, positions: Floats, station: Ints, north_deg: Floats
) -> tuple[Floats, float | None]:
    """The rotations as written, with headings from the track where they are unknown, and their sigma if it is poor."""
    poses, choice = frames.poses, manifest.poses.headings
    if names := _rotation_columns(poses):
        values = poses[names].to_numpy()
        return (rotations.from_quaternions if names == QUATERNION else from_omega_phi_kappa)(values), None
    heading, pitch, roll = poses.reindex(columns=ANGLES).to_numpy(float).T
    all_zero = has_only_zero_headings(frames) and choice is None
    unknown = np.isnan(heading) | all_zero | (choice == "track")
    if unknown.any():
        order = station.argsort(kind="stable")
        travel = travel_heading_deg(positions[order])[order.argsort()] - north_deg
        if len(np.unique(station)) < len(station) or (len(frames.cameras) > 1 and manifest.cameras):
            travel[:] = np.nan  # the cameras of a rig cannot all look ahead
        if all_zero and not (abs(wrapped_deg(travel)) > 5).any():
            unknown[:] = False
        elif np.isnan(travel[unknown]).any():
            raise WaysideError(
                f"{frames.source}: {poses['image'].iloc[(unknown & np.isnan(travel)).argmax()]} has no heading, and "
                "the track cannot give one. Add heading, pitch and roll, or qw, qx, qy and qz, to the pose table."
            )
        else:
            heading = np.where(unknown, travel, heading)
            frames.notes.append(
                f"{frames.source}: {unknown.sum()} of {len(poses)} headings are {'0' if all_zero else 'unknown'}, "
                "so they are taken from the track, as if the camera looked ahead."
            )
    sigma_deg = None
    if np.isnan(pitch).all() or (frames.gps_sigma_m and not np.nan_to_num([pitch, roll]).any()):
        sigma_deg = UNLEVELLED_SIGMA_DEG
        frames.notes.append(f"{frames.source}: no pitch or roll is given, so the camera is taken as level.")
    if unknown.any() or (frames.gps_sigma_m or 0) > _RTK_SIGMA_M:
        sigma_deg = COMPASS_SIGMA_DEG
    return rotations.from_angles(heading, np.nan_to_num(pitch), np.nan_to_num(roll)), sigma_deg


def _orient(
    frames: Frames, manifest: Manifest, positions: Floats, written: Floats, north_deg: Floats
) -> tuple[Floats, Floats]:
    """Applies the convention, the mounts and the turn from the headings' north to the metric grid's."""
    offsets, world_from_camera = interpreted(np.zeros_like(positions), written, manifest.poses)
    for name, mount in manifest.mounts.items():
        if name not in frames.cameras:
            raise WaysideError(f"{MANIFEST}: mounts.{name} is not a camera. Use one of {', '.join(frames.cameras)}.")
        rows = (frames.poses["camera"] == name).to_numpy()
        offsets[rows], world_from_camera[rows] = mounted(offsets[rows], world_from_camera[rows], mount)
    if north_deg.any():
        world_from_camera, offsets = turned(world_from_camera, north_deg), turned(offsets[..., None], north_deg)[..., 0]
    return positions + offsets, world_from_camera
