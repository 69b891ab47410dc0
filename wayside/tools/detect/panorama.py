"""Cuts a panorama into level rectilinear views, and brings their boxes back.

An asset looks small only when it is far away, and then it lies near the horizon. So only a band about the horizon
is seen at full resolution. The rest is seen coarsely, and the zenith and the vehicle's roof not at all.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from wayside.core.arrays import Floats, Pixels
from wayside.core.cameras import Equirectangular, Pinhole

# From 2.5 m over the road, whatever is outside the fine band is within about 12 m (a signal 6.5 m up, a cone on the
# ground), where 0.35 m still spans 12 pixels of a coarse view.
FINE_BAND_DEG = (20.0, -12.0)
COARSE_BAND_DEG = (56.0, -42.0)
COARSE_PIXELS_PER_RADIAN = 420.0
FINEST_PIXELS_PER_RADIAN = 1400.0
VIEW_WIDTH_PX = 1333
WIDEST_VIEW_DEG = 100.0
OVERLAP = 0.1
MAP_STEP_PX = 8


@dataclass(frozen=True)
class View:
    lens: Pinhole
    level_from_view: Floats  # the level frame has the panorama's heading, and no pitch or roll


@cache
def plan_views(camera: Equirectangular) -> tuple[View, ...]:
    # A small panorama is enlarged a little, as a small photo is.
    coarse = _ring(min(1.25 * camera.pixels_per_radian, COARSE_PIXELS_PER_RADIAN), COARSE_BAND_DEG)
    if camera.pixels_per_radian < 1.25 * COARSE_PIXELS_PER_RADIAN:
        return coarse
    return coarse + _ring(min(camera.pixels_per_radian, FINEST_PIXELS_PER_RADIAN), FINE_BAND_DEG)


def _ring(focal_px: float, band_deg: tuple[float, float]) -> tuple[View, ...]:
    """Upright views all the way round. Each looks at the horizon, so poles stay vertical."""
    widest = min(2 * np.arctan(VIEW_WIDTH_PX / 2 / focal_px), np.radians(WIDEST_VIEW_DEG))
    count = int(np.ceil(round(2 * np.pi / (widest * (1 - OVERLAP)), 6)))
    width = round(2 * focal_px * np.tan(np.pi / count / (1 - OVERLAP)))
    above, below = focal_px * np.tan(np.radians(band_deg))
    lens = Pinhole(width=width, height=round(above - below), fx=focal_px, fy=focal_px, cx=width / 2, cy=above)
    return tuple(View(lens, Rotation.from_euler("y", 2 * np.pi * turn / count).as_matrix()) for turn in range(count))


class Panorama:
    def __init__(self, image: Pixels, world_from_camera: Floats | None = None) -> None:
        self.camera = Equirectangular(width=image.shape[1], height=image.shape[0])
        self._pyramid = [image]
        down = np.array([0.0, 1, 0]) if world_from_camera is None else -world_from_camera[2]
        self._camera_from_level = Rotation.align_vectors([down], [[0.0, 1, 0]])[0].as_matrix()

    def render(self, view: View) -> Pixels:
        lens = view.lens
        source = self._source(lens.pixels_per_radian)
        # The mapping is smooth, so it is worked out on a sparse grid with a margin of one cell, and interpolated.
        columns, rows = (
            (np.arange(-1, size // MAP_STEP_PX + 2) + 0.5) * MAP_STEP_PX for size in (lens.width, lens.height)
        )
        grid = np.stack(np.meshgrid(columns, rows), axis=-1)
        sparse = self._pixels(view, grid.reshape(-1, 2)).reshape(grid.shape)
        sparse = sparse * (source.shape[1] / self.camera.width, source.shape[0] / self.camera.height) - 0.5
        dense = cv2.resize(sparse.astype(np.float32), None, fx=MAP_STEP_PX, fy=MAP_STEP_PX)
        dense = dense[MAP_STEP_PX : MAP_STEP_PX + lens.height, MAP_STEP_PX : MAP_STEP_PX + lens.width]
        return cv2.remap(source, dense[..., 0], dense[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    def boxes(self, view: View, xyxy: Floats) -> Floats:
        """A view's boxes in the panorama. x1 lies inside it; x2 exceeds its width where a box crosses the seam."""
        x1, y1, x2, y2 = xyxy.T
        middle_x, middle_y = (x1 + x2) / 2, (y1 + y2) / 2
        # The middles of the sides, since an object seldom fills its box's corners, and they would swell the box.
        sides = np.stack([x1, middle_y, x2, middle_y, middle_x, y1, middle_x, y2], axis=1)
        pixels = self._pixels(view, sides.reshape(-1, 2)).reshape(-1, 4, 2)
        boxes = np.column_stack([pixels.min(axis=1), pixels.max(axis=1)])
        boxes[:, ::2] -= np.floor(boxes[:, :1] / self.camera.width) * self.camera.width
        return boxes

    def _pixels(self, view: View, view_pixels: Floats) -> Floats:
        """Columns run on past the seam, so that they are continuous within a view."""
        camera_from_view = self._camera_from_level @ view.level_from_view
        pixels = self.camera.project(view.lens.rays(view_pixels) @ camera_from_view.T)
        left = self.camera.project(camera_from_view[None, :, 2])[0, 0] - self.camera.width / 2
        pixels[:, 0] = (pixels[:, 0] - left) % self.camera.width + left
        return pixels

    def _source(self, pixels_per_radian: float) -> Pixels:
        """The panorama, halved until sampling it no longer aliases thin poles."""
        halvings = max(int(np.log2(self.camera.pixels_per_radian / pixels_per_radian) + 0.25), 0)
        while len(self._pyramid) <= halvings:
            height, width = self._pyramid[-1].shape[:2]
            self._pyramid.append(cv2.resize(self._pyramid[-1], (width // 2, height // 2), interpolation=cv2.INTER_AREA))
        return self._pyramid[halvings]
