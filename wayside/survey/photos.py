"""Fills in from the photos' own tags what no table or survey.toml gives."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.errors import UnreadableImage
from wayside.core.progress import track
from wayside.survey.frames import CONSUMER_GPS_SIGMA_M, Frames
from wayside.survey.geotags import read_geotag
from wayside.survey.pose_table import ANGLES, OMEGA_PHI_KAPPA, QUATERNION

_SAME_FIX_DEG = 1e-6  # 0.1 m


def read_photos(frames: Frames, folder: Path, *, with_cameras: bool) -> None:
    """Skips frames whose photo cannot be read. The table's values come before the tags'."""
    found, faults = {}, []
    for row, name in track(frames.poses["image"].items(), "Reading tags", len(frames.poses)):
        try:
            found[row] = vars(read_geotag(folder / name))
        except UnreadableImage as error:
            faults.append(str(error))
    if faults:
        frames.skip(~frames.poses.index.isin(found), "no readable image", faults[0])
    tags = pd.DataFrame.from_dict(found, orient="index")
    if tags["time"].notna().any():
        frames.date = datetime.datetime.fromtimestamp(tags["time"].median(), datetime.UTC).date()
    _fill_poses(frames, tags)
    if with_cameras:
        frames.skip(tags["camera"].isna().to_numpy(), "no focal length", "Describe the camera in survey.toml.")
        cameras = tags["camera"].dropna().tolist()
        names = {camera: f"camera_{place}" for place, camera in enumerate(dict.fromkeys(cameras), 1)}
        frames.cameras = {name: camera for camera, name in names.items()}
        frames.poses = frames.poses.assign(camera=[names[camera] for camera in cameras])


def _fill_poses(frames: Frames, tags: pd.DataFrame) -> None:
    poses = frames.poses
    wanted = ["time"] if "time" not in poses else []
    if "x" not in poses:
        plan = ["longitude", "latitude"]
        # A table that repeats the tags' positions, or gives no heights, is no better than the camera's receiver.
        copied = "latitude" in poses and np.isclose(poses[plan], tags[plan], rtol=0, atol=_SAME_FIX_DEG).mean() > 0.9
        if copied or "latitude" not in poses or "z" not in poses:
            stated = tags["accuracy_m"][tags["accuracy_m"] > 0]
            frames.gps_sigma_m = float(stated.median()) if len(stated) else CONSUMER_GPS_SIGMA_M
        wanted += [*plan, "z"] if frames.gps_sigma_m else []
    if QUATERNION[0] not in poses and OMEGA_PHI_KAPPA[0] not in poses:
        wanted += ANGLES
        if "heading" not in poses and tags["magnetic"].any():
            frames.notes.append(
                f"{frames.source}: the photos' headings are from magnetic north. "
                "Give the local declination as heading_offset_deg under [poses] in survey.toml."
            )
    frames.poses = poses.assign(**{name: poses.get(name, tags[name]).fillna(tags[name]) for name in wanted})
