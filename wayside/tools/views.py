"""Which frames show a place, and which show it best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from wayside.core.arrays import Floats, Ints, Pixels
from wayside.core.errors import UnreadableImage
from wayside.core.images import CROP_CONTEXT, crop
from wayside.survey.survey import Survey
from wayside.tools.visibility import Occluders

REACH_M = 45.0
FRAME_CACHE_BYTES = 1 << 30
ENOUGH_PX = 80.0  # more pixels than this across an asset tell little more
ENOUGH_CONTRAST = 110.0  # grey levels
SPARE_SIGHTS = 3
SIGHT_TESTS = 24  # frames whose line of sight is tested, best first


class Frames:
    """A survey's images, with the last few kept decoded. Unreadable ones are skipped and noted."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._skipped: dict[str, str] = {}
        largest = max((3 * camera.width * camera.height for camera in survey.cameras), default=1)
        self._decoded = lru_cache(max(1, FRAME_CACHE_BYTES // largest))(survey.read_image)

    def image(self, frame: int) -> Pixels | None:
        try:
            return self._decoded(int(frame))
        except UnreadableImage as error:
            self._skipped[self.survey.images[frame]] = str(error)
            return None

    def take_skipped(self) -> dict[str, str]:
        """The images found unreadable since the last call, with the causes."""
        skipped, self._skipped = self._skipped, {}
        return skipped

    def crop(self, frame: int, xyxy: Floats, context: float = CROP_CONTEXT) -> Pixels | None:
        image = self.image(frame)
        return None if image is None else crop(image, xyxy, context, wraps=self.survey.is_panorama(frame))

    def window(self, frame: int, middle: Floats, half_px: Floats | float) -> tuple[Floats, Pixels]:
        """A part of a frame that is known to be readable, and the pixel at its top left corner."""
        wraps = self.survey.is_panorama(frame)
        corner = np.floor(middle - half_px).clip((-np.inf if wraps else 0, 0))
        return corner, crop(self._decoded(int(frame)), np.concatenate([corner, middle + half_px]), 0, wraps=wraps)

    def best(self, sights: "Sights", count: int) -> "Sights":
        """A few varied sights, passing over frames that are unreadable, dark, or washed out by glare."""
        sights = sights.varied(count + SPARE_SIGHTS)
        crops = [self.crop(frame, xyxy) for frame, xyxy in zip(sights.frame, sights.xyxy, strict=True)]
        exposure = np.array([0 if pixels is None else _exposure(pixels) for pixels in crops])
        return replace(sights, quality=sights.quality * exposure)[np.flatnonzero(exposure)].varied(count)


def _exposure(pixels: Pixels) -> float:
    grey = pixels[:: 1 + len(pixels) // 64, :: 1 + pixels.shape[1] // 64].mean(axis=2)
    return float(np.clip(np.ptp(np.quantile(grey, (0.03, 0.97))) / ENOUGH_CONTRAST, 0.05, 1))


@dataclass(frozen=True)
class Target:
    """An upright box in the local frame."""

    centre: Floats
    width_m: float
    height_m: float
    facing_deg: float | None = None  # of a plate; either side
    flat: bool = False  # lies on the ground


@dataclass(frozen=True)
class Sights:
    """Frames that show a target, best first."""

    frame: Ints
    xyxy: Floats
    range_m: Floats
    bearing_deg: Floats  # from the target to the camera
    clear: Floats  # the share of the target that nothing hides
    quality: Floats  # 0 to 1

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Ints | slice) -> "Sights":
        return Sights(*(values[rows] for values in vars(self).values()))

    def varied(self, count: int) -> "Sights":
        """The best few, preferring new directions: one side of a sign is blank, and glare has a direction."""
        worth, chosen = self.quality.copy(), []
        for _ in range(min(count, len(self))):
            best = int(worth.argmax())
            chosen.append(best)
            turn_deg = np.abs((self.bearing_deg - self.bearing_deg[best] + 180) % 360 - 180)
            worth *= 0.3 + 0.7 * np.minimum(turn_deg / 60, 1)
            worth[chosen] = -1
        return self[np.array(chosen, int)]


def sights_of(survey: Survey, target: Target, occluders: Occluders | None = None, also: Sequence[str] = ()) -> Sights:
    """Ranks frames by the target's size in pixels, how squarely it is faced, and how much of it is in sight.

    The images named in `also` are considered however far away they are.
    """
    frames = np.union1d(
        survey.frames_near(target.centre, REACH_M), np.array([survey.frame_of[name] for name in also], int)
    )
    to_camera = survey.positions[frames] - target.centre
    range_m = np.linalg.norm(to_camera, axis=1).clip(0.1)
    bearing = np.arctan2(to_camera[:, 0], to_camera[:, 1])
    if target.flat:
        facing = np.abs(to_camera[:, 2]) / range_m
    elif target.facing_deg is not None:
        facing = np.abs(np.cos(bearing - np.radians(target.facing_deg)))
    else:
        facing = np.ones(len(frames))
    xyxy, inside = _boxes(survey, frames, target, bearing, facing)
    side_px = np.sqrt((xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1))
    # From right below or above, nothing upright can be recognised.
    level = 1 if target.flat else np.hypot(to_camera[:, 0], to_camera[:, 1]) / range_m
    quality = np.nan_to_num(np.tanh(side_px / ENOUGH_PX) * facing * level**2 * inside**3)
    order = np.argsort(-quality.round(6), kind="stable")[: min(SIGHT_TESTS, np.count_nonzero(quality > 1e-3))]
    clear = np.ones(len(order))
    if occluders is not None and len(order):
        radius_m = np.clip(min(target.width_m, target.height_m) / 2, 0.15, 0.5)
        centre = target.centre + np.array([0, 0, 0.2 * target.flat])
        clear = occluders.clear_share(survey.positions[frames[order]], centre, radius_m)
    # Passing traffic leaves trails in a cloud, so a blocked line of sight is unlikely to serve, not useless.
    quality = quality[order] * (0.15 + 0.85 * clear)
    sights = Sights(frames[order], xyxy[order], range_m[order], np.degrees(bearing[order]) % 360, clear, quality)
    return sights[np.argsort(-quality.round(6), kind="stable")]


def _boxes(survey: Survey, frames: Ints, target: Target, bearing: Floats, facing: Floats) -> tuple[Floats, Floats]:
    """The target's box in each frame, cut to the image, and the share of it that is inside."""
    zeros = np.zeros(len(frames))
    across = np.column_stack([np.cos(bearing), -np.sin(bearing), zeros]) * target.width_m / 2
    if target.flat:
        upward = np.column_stack([np.sin(bearing), np.cos(bearing), zeros]) * target.width_m / 2
    else:
        across *= np.maximum(facing, 0.3)[:, None]
        upward = np.column_stack([zeros, zeros, zeros + target.height_m / 2])
    corners = np.stack(
        [survey.project(frames, target.centre + side * across + end * upward) for side in (-1, 1) for end in (-1, 1)]
    )
    size = np.array([(camera.width, camera.height) for camera in survey.cameras])[survey.camera_index[frames]]
    wraps = np.array([camera.model == "equirectangular" for camera in survey.cameras])[survey.camera_index[frames]]
    columns = corners[..., 0]
    on_seam = wraps & (np.ptp(columns, axis=0) > size[:, 0] / 2)
    columns += size[:, 0] * (on_seam & (columns < size[:, 0] / 2))
    whole = np.hstack([corners.min(axis=0), corners.max(axis=0)])
    limit = size * np.column_stack([1 + wraps, np.ones(len(frames))])
    cut = whole.clip(0, np.tile(limit, 2))
    area, whole_area = ((box[:, 2:] - box[:, :2]).prod(axis=1) for box in (cut, whole))
    return cut, area / np.maximum(whole_area, 1e-9)
