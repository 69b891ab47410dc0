"""Tells by a segmenter's mask which points fall on the thing in a box."""

from typing import Protocol

import numpy as np
from scipy.ndimage import distance_transform_edt

from wayside.core.arrays import Floats, Mask, Pixels
from wayside.tools.project import place_in_box
from wayside.tools.views import Frames

SLACK = 0.05  # of the box's longer side: how far the cloud and the image may disagree
LEAST_KEPT = 0.3  # a mask that holds less of the points in its box is of something in front


class Masks(Protocol):
    def mask(self, image: Pixels, xyxy: Floats) -> Mask: ...


class MaskOutliner:
    """An outliner for `segment`."""

    def __init__(self, frames: Frames, segmenter: Masks) -> None:
        self._frames, self._segmenter = frames, segmenter

    def __call__(self, frame: int, xyxy: Floats, xyz: Floats) -> Mask | None:
        survey, middle, half = self._frames.survey, (xyxy[:2] + xyxy[2:]) / 2, (xyxy[2:] - xyxy[:2]) / 2
        # A square of its own shows a small asset at many times the size that the whole frame would.
        corner = np.floor(middle - 2 * half.max()).clip((-np.inf if survey.is_panorama(frame) else 0, 0))
        pixels = self._frames.crop(frame, np.concatenate([corner, middle + 2 * half.max()]), 0)
        if pixels is None:
            return None
        mask = self._segmenter.mask(pixels, xyxy - np.tile(corner, 2))
        near = (distance_transform_edt(~mask) <= 1 + 2 * SLACK * half.max()) & mask.any()
        place = middle - corner + place_in_box(survey, frame, xyxy, xyz) * half
        column, row = place.clip(0, np.array(mask.shape[::-1]) - 1).astype(int).T
        return near[row, column] if near[row, column].mean() >= LEAST_KEPT else None
