"""A drive in memory. Every reader returns one, and every tool takes one."""

import datetime
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Pixels
from wayside.core.cameras import Camera, Equirectangular
from wayside.core.detections import Detections
from wayside.core.errors import UnreadableImage
from wayside.core.images import read_image
from wayside.survey.coordinates import CoordinateSystem
from wayside.survey.manifest import Manifest


@dataclass(frozen=True, eq=False)
class Survey:
    """Frames are numbered by their place in these arrays. All geometry is local: metres about `origin`, z up."""

    name: str
    folder: Path
    date: datetime.date | None
    crs: CoordinateSystem
    origin: Floats  # the first frame's position in the metric system
    cameras: tuple[Camera, ...]
    images: list[str]  # each frame's name
    camera_index: Ints
    station: Ints  # shared by frames that one rig took together; rises along the drive
    positions: Floats
    world_from_camera: Floats
    image_folder: Path | None = None
    cloud_files: tuple[Path, ...] = ()
    detections: Detections | None = None  # boxes made elsewhere
    times_s: Floats | None = None
    position_sigma_m: float = 0.05  # how far each pose may be out; metres for a consumer GPS
    angle_sigma_deg: float = 0.15
    notes: tuple[str, ...] = ()  # what the reader assumed or skipped, for the user
    manifest: Manifest = field(default_factory=Manifest)  # how the files were read

    def __len__(self) -> int:
        return len(self.images)

    @cached_property
    def frame_of(self) -> dict[str, int]:
        return {name: frame for frame, name in enumerate(self.images)}

    @cached_property
    def plan_tree(self) -> KDTree:
        """The frames' positions in plan."""
        return KDTree(self.positions[:, :2])

    def camera(self, frame: int) -> Camera:
        return self.cameras[self.camera_index[frame]]

    def is_panorama(self, frame: int) -> bool:
        return isinstance(self.camera(frame), Equirectangular)

    def frames_near(self, point: Floats, radius_m: float) -> Ints:
        return np.array(self.plan_tree.query_ball_point(point[:2], radius_m, return_sorted=True), int)

    def read_image(self, frame: int) -> Pixels:
        if self.image_folder is None:
            raise UnreadableImage(f"{self.folder}: the survey has no images.")
        path, camera = self.image_folder / self.images[frame], self.camera(frame)
        image = read_image(path)
        if image.shape[:2] != (camera.height, camera.width):
            raise UnreadableImage(
                f"{path}: is {image.shape[1]} x {image.shape[0]}, but its camera is {camera.width} x {camera.height}. "
                "Correct the camera in survey.toml."
            )
        return image

    def rays(self, frames: Ints, pixels: Floats) -> Floats:
        """Unit directions (n, 3) from each frame's position through its pixel."""
        directions = np.empty((len(frames), 3))
        for index, camera in enumerate(self.cameras):
            rows = self.camera_index[frames] == index
            directions[rows] = camera.rays(pixels[rows])
        return np.einsum("nij,nj->ni", self.world_from_camera[frames], directions)

    def project(self, frames: int | Ints, points: Floats) -> Floats:
        """Pixels (n, 2) of points in one frame, or each in its own; NaN behind a pinhole camera."""
        if np.ndim(frames) == 0:
            return self.camera(int(frames)).project((points - self.positions[frames]) @ self.world_from_camera[frames])
        seen = np.einsum("nji,nj->ni", self.world_from_camera[frames], points - self.positions[frames])
        pixels = np.empty((len(seen), 2))
        for index, camera in enumerate(self.cameras):
            rows = self.camera_index[frames] == index
            pixels[rows] = camera.project(seen[rows])
        return pixels
