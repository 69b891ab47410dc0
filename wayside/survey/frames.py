"""A survey's frames as its files give them, before any coordinate system or convention is applied."""

import datetime
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.arrays import Mask
from wayside.core.cameras import Camera
from wayside.core.errors import WaysideError
from wayside.survey.names import Names, leaves_folder

CONSUMER_GPS_SIGMA_M = 1.5


@dataclass
class Frames:
    """Readers fill this in step by step. `poses` has the columns of `read_pose_table`."""

    source: Path  # the file or folder that messages name
    poses: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    cameras: dict[str, Camera] = field(default_factory=dict)
    image_folder: Path | None = None
    date: datetime.date | None = None
    gps_sigma_m: float | None = None  # set when the positions come from a camera's own receiver

    def skip(self, rows: Mask, reason: str, remedy: str) -> None:
        """Drops frames, and counts them in a note."""
        if not rows.any():
            return
        first = self.poses["image"][rows].iloc[0] or f"line {self.poses.index[rows][0]}"
        if rows.all():
            raise WaysideError(f"{self.source}: every frame has {reason} (the first is {first}). {remedy}")
        self.notes.append(
            f"{self.source}: skipped {rows.sum()} of {len(rows)} frames with {reason} (the first is {first}). {remedy}"
        )
        self.poses = self.poses[~rows]

    def name_images(self, images: list[str]) -> None:
        """Spells each pose's image as the file among `images` is spelled, and refuses two poses for one image."""
        if self.poses.empty:
            raise WaysideError(f"{self.source}: has no poses. Add a row for each image.")
        names = Names(images)
        written = [name.replace("\\", "/") for name in self.poses["image"].tolist()]
        if images:
            written = [images[place] if (place := names.find(name)) >= 0 else name for name in written]
        self.poses = self.poses.assign(image=written)
        self.skip((self.poses["image"] == "").to_numpy(), "no image name", "Name their images.")
        if images:
            outside = np.array([leaves_folder(name) for name in self.poses["image"].tolist()])
            self.skip(outside, f"an image outside {self.image_folder}", "Move the images there.")
        if self.poses["image"].is_unique:
            return
        self.skip(self.poses.duplicated().to_numpy(), "the same row written twice", "Remove the repeats.")
        repeated = self.poses["image"][self.poses["image"].duplicated(keep=False)]
        if len(repeated):
            first, second = repeated.index[repeated == repeated.iloc[0]][:2]
            raise WaysideError(
                f"{self.source}: lines {first} and {second} give {repeated.iloc[0]} different poses. Remove one."
            )

    def count_missing_images(self, images: list[str]) -> None:
        """A frame without its image stays: it still gives the route, and boxes may refer to it."""
        missing = self.poses["image"][~self.poses["image"].isin(images)]
        if len(missing) == len(self.poses):
            raise WaysideError(
                f"{self.source}: none of its images is in {self.image_folder} (the first is {missing.iloc[0]}, "
                f"and the folder has {images[0]}). Give each image's path under that folder."
            )
        if len(missing):
            self.notes.append(
                f"{self.source}: {len(missing)} of {len(self.poses)} poses have no image (the first is "
                f"{missing.iloc[0]}), so nothing is sought in them. Restore the files or remove the rows."
            )
        if unused := len(images) - len(self.poses) + len(missing):
            self.notes.append(f"{self.image_folder}: {unused} of {len(images)} images have no pose and are not used.")

    def assign_cameras(self, cameras: dict[str, Camera]) -> None:
        """Gives each pose one of the cameras of survey.toml."""
        self.cameras = cameras
        written = self.poses.get("camera", pd.Series("", self.poses.index))
        spellings = {name.casefold(): name for name in cameras} | (
            {"": next(iter(cameras))} if len(cameras) == 1 else {}
        )
        named = {name: name if name in cameras else spellings.get(name.casefold()) for name in written.unique()}
        for name, camera in named.items():
            if camera is None:
                fault = f"names the camera {name[:40]!r}" if name else "names no camera"
                raise WaysideError(
                    f"{self.source}: line {(written == name).idxmax()} {fault}, and survey.toml has "
                    f"{', '.join(cameras)}. Put one of those in the camera column."
                )
        self.poses = self.poses.assign(camera=written.map(named))
