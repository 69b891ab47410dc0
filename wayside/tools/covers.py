"""Proposes covers in an orthophoto: patches that differ from all around them, inside a round or square outline."""

from dataclasses import dataclass

import cv2
import numpy as np

from wayside.core.arrays import Floats, Pixels
from wayside.core.orthographic import Orthographic
from wayside.survey.orthophoto import Orthophoto
from wayside.tools.manholes import BLACK, INNER_M, OUTER_M, contrast_of
from wayside.tools.topdown import CELL_M, TopDown

LEAST_CONTRAST = 0.12
LEAST_OUTLINE = 0.06  # the step in log brightness along four fifths of the outline, above the clutter around it
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_STEP_M = CELL_M / 2
_RADII_M = np.arange(0, 1.5 * OUTER_M, _STEP_M)
_HALF_WIDTHS_M = np.arange(INNER_M, OUTER_M, _STEP_M)
# How far the outline lies along each ray, for a half-width of 1: a circle, and a square at eight turns.
_SHAPES = np.array(
    [np.ones(len(_ANGLES)), *(1 / np.cos((_ANGLES - turn) % (np.pi / 2) - np.pi / 4) for turn in _ANGLES[:8])]
)
_OUTLINES = np.rint(_HALF_WIDTHS_M[:, None, None] * _SHAPES / _STEP_M).astype(int)


@dataclass(frozen=True)
class Cover:
    xy: Floats
    width_m: float
    strength: float


def find_covers(photo: Orthophoto, centre: Floats, width_m: float) -> list[Cover]:
    """Those in a square about `centre`, strongest first."""
    padded_m = width_m + 4 * OUTER_M
    camera = Orthographic.around(centre, padded_m, round(padded_m / CELL_M))
    grey = cv2.cvtColor(photo.picture(camera), cv2.COLOR_RGB2GRAY)
    if not grey.any():
        return []
    contrast = cv2.GaussianBlur(contrast_of(TopDown(np.s_[:, :], grey, grey > 0)), (0, 0), 3)
    around = np.ones((2 * round(OUTER_M / CELL_M) + 1,) * 2, np.uint8)
    covers = []
    for row, column in np.argwhere((contrast > LEAST_CONTRAST) & (contrast == cv2.dilate(contrast, around))):
        xy = camera.places(np.array([column, row]) + 0.5)
        sharpness, cover_m = _outline(grey, row, column)
        if sharpness >= LEAST_OUTLINE and np.abs(xy - centre[:2]).max() <= width_m / 2:
            covers.append(Cover(xy, cover_m, float(contrast[row, column])))
    return sorted(covers, key=lambda cover: -cover.strength)


def _outline(grey: Pixels, row: int, column: int) -> tuple[float, float]:
    """How plainly the best circle or square about a pixel is drawn, and its width. Lines and foliage draw none."""
    x, y = (middle + np.outer(along(_ANGLES), _RADII_M) / CELL_M for middle, along in ((column, np.cos), (row, np.sin)))
    rays = cv2.remap(
        grey, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    # The range over a few steps, since the middle is known only to a pixel.
    steps = cv2.morphologyEx(np.log(rays.astype(np.float32) + BLACK), cv2.MORPH_GRADIENT, np.ones((1, 5), np.uint8))
    drawn = np.quantile(steps[np.arange(len(_ANGLES)), _OUTLINES], 0.2, axis=2).max(axis=1)
    return float(drawn.max() - np.median(steps[:, _RADII_M > OUTER_M])), 2 * float(_HALF_WIDTHS_M[drawn.argmax()])
