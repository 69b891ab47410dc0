"""The road as seen from above, made from one frame and the height of the ground."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from wayside.core.arrays import Floats, Mask, Pixels
from wayside.survey.survey import Survey

CELL_M = 0.05
STRIDE = 5  # cells between the points that are projected; those between are interpolated
SHALLOWEST_DEG = 6.0  # flatter than this, an error in the ground's height smears everything
REACH_M = 18.0
WIDEST_HOLE_M = 1.75


@dataclass(frozen=True)
class TopDown:
    window: tuple[slice, slice]  # the part of the grid that it covers; rows run along y
    grey: Pixels
    seen: Mask


class GroundGrid:
    """A rectangle of ground in cells of CELL_M."""

    def __init__(self, low_xy: Floats, high_xy: Floats, height: Callable[[Floats], Floats]) -> None:
        self.low_xy = low_xy
        step_m = CELL_M * STRIDE
        x, y = np.meshgrid(
            *(np.arange(low + step_m / 2, high, step_m) for low, high in zip(low_xy, high_xy, strict=True))
        )
        plan = np.column_stack([x.ravel(), y.ravel()])
        # An open manhole is a pit in the cloud, but its rim lies level with the road.
        z = ndimage.grey_closing(height(plan).reshape(x.shape), round(WIDEST_HOLE_M / step_m), mode="nearest")
        self._nodes = np.dstack([x, y, z])
        self.shape = (x.shape[0] * STRIDE, x.shape[1] * STRIDE)

    def place(self, row: int, column: int) -> Floats:
        x, y = self.low_xy + (np.array([column, row]) + 0.5) * CELL_M
        return np.array([x, y, self._nodes[row // STRIDE, column // STRIDE, 2]])

    def view(self, survey: Survey, frame: int, read: Callable[[int], Pixels | None]) -> TopDown | None:
        camera, offset = survey.camera(frame), self._nodes - survey.positions[frame]
        distance_m = np.hypot(offset[..., 0], offset[..., 1])
        near = distance_m < np.minimum(REACH_M, -offset[..., 2] / np.tan(np.radians(SHALLOWEST_DEG)))
        pixels = np.full((*near.shape, 2), -1, np.float32)
        pixels[near] = np.nan_to_num(survey.project(frame, self._nodes[near]), nan=-1)
        seen = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=2)
        if not seen.any() or (image := read(frame)) is None:
            return None
        left, top, width, height = cv2.boundingRect(np.array(seen, np.uint8))
        nodes = np.s_[top : top + height, left : left + width]
        # Interpolating past the edge of what is seen would give wrong pixels.
        sound = cv2.erode(np.array(seen, np.uint8), np.ones((3, 3)))[nodes]
        columns, rows = cv2.split(_interpolated(pixels[nodes]))
        if survey.is_panorama(frame):  # the seam runs down the road behind, so columns are interpolated as angles
            turn = pixels[nodes][..., 0] * (2 * np.pi / camera.width)
            columns = np.arctan2(_interpolated(np.sin(turn)), _interpolated(np.cos(turn))) * (camera.width / 2 / np.pi)
        colours = cv2.remap(image, columns - 0.5, rows - 0.5, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return TopDown(
            window=np.s_[top * STRIDE : (top + height) * STRIDE, left * STRIDE : (left + width) * STRIDE],
            grey=cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY),
            seen=sound.repeat(STRIDE, axis=0).repeat(STRIDE, axis=1) > 0,
        )


def _interpolated(at_nodes: Floats) -> Floats:
    return cv2.resize(at_nodes, None, fx=STRIDE, fy=STRIDE)
