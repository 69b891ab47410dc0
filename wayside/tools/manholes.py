"""Proposes flat things: patches of ground that differ from all around them, and look alike from two stations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.survey.survey import Survey
from wayside.tools.topdown import CELL_M, REACH_M, GroundGrid, TopDown
from wayside.tools.views import Frames

INNER_M = 0.24  # inside the smallest cover
OUTER_M = 0.65  # outside the largest
DIRECTIONS = 8
SLACK_M = 0.15  # how far an error in the ground's height may shift a patch between stations
LEAST_CONTRAST = 0.06  # in log brightness
TEXTURE_WORTH = 3.0  # a cast pattern shows in fine detail, which is fainter than a change of shade
BLACK = 12  # added to grey levels, so that noise in shadows is no contrast
LEAST_LIKENESS = 0.5


@dataclass(frozen=True)
class Patch:
    centre: Floats
    strength: float
    frames: Ints  # the two that show it best


def find_patches(frames: Frames, grid: GroundGrid) -> list[Patch]:
    """Strongest first."""
    # Only the two best stations count, so the survey vehicle and passing traffic hide a patch without erasing it.
    best, seen_in = np.zeros((2, *grid.shape), np.float32), np.zeros((2, *grid.shape), np.int32)
    views: dict[int, TopDown] = {}
    for rig in _stations(frames.survey, grid):
        contrast, source = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, np.int32)
        for frame in rig:
            if view := grid.view(frames.survey, frame, frames.image):
                views[frame], own = view, contrast_of(view)
                source[view.window][own > contrast[view.window]] = frame
                contrast[view.window] = np.maximum(contrast[view.window], own)
        rows, columns = (contrast > np.maximum(best[1], LEAST_CONTRAST / 2)).nonzero()
        rank = (contrast[rows, columns] <= best[0, rows, columns]).astype(int)
        for kept, new in ((best, contrast), (seen_in, source)):
            kept[1, rows, columns] = kept[0, rows, columns]
            kept[rank, rows, columns] = new[rows, columns]
    agreed = cv2.GaussianBlur(np.minimum(np.sqrt(best[0] * best[1]), 2 * best[1]), (0, 0), SLACK_M / CELL_M)
    patches = []
    peaks = (agreed > LEAST_CONTRAST) & (best[1] > 0) & (agreed == cv2.dilate(agreed, _disc(OUTER_M)))
    for row, column in np.argwhere(peaks):
        pair = seen_in[:, row, column]
        likeness = _likeness(views[pair[0]], views[pair[1]], row, column)
        if likeness > LEAST_LIKENESS:
            patches.append(Patch(grid.place(row, column), float(agreed[row, column] * likeness**2), pair))
    return sorted(patches, key=lambda patch: -patch.strength)


def _stations(survey: Survey, grid: GroundGrid) -> Iterator[list[int]]:
    half_m = np.array(grid.shape[::-1]) * CELL_M / 2
    near = survey.frames_near(grid.low_xy + half_m, float(np.linalg.norm(half_m)) + REACH_M)
    last_position = np.full(3, np.inf)
    for _, station in groupby(near[np.argsort(survey.station[near], kind="stable")], survey.station.__getitem__):
        rig = list(station)
        if np.linalg.norm(survey.positions[rig[0]] - last_position) > 1.5:  # a standing vehicle sees nothing new
            last_position = survey.positions[rig[0]]
            yield rig


def contrast_of(view: TopDown) -> Floats:
    # Medians as wide as a cover, so that a stud or a crack, however bright, counts for nothing.
    side = 2 * int(INNER_M / CELL_M) + 1
    shade = cv2.medianBlur(view.grey, side).astype(np.float32) + BLACK
    detail = cv2.morphologyEx(view.grey, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    darker, brighter = _stands_out(np.log(shade))
    _, rougher = _stands_out(np.sqrt(cv2.medianBlur(detail, side) / shade))
    contrast = np.maximum(darker, brighter / 2).clip(0) + TEXTURE_WORTH * rougher.clip(0)
    whole = cv2.erode(view.seen.astype(np.uint8), np.ones((2 * round(INNER_M / CELL_M) + 1,) * 2))
    return cv2.dilate(contrast * whole, _disc(SLACK_M))


def _stands_out(values: Floats) -> tuple[Floats, Floats]:
    """How far the middle lies below, and above, its surroundings in every direction: a stripe or an edge does not."""
    disc = _disc(INNER_M).astype(np.float32)
    middle = cv2.filter2D(values, -1, disc / disc.sum())
    radius = round(OUTER_M / CELL_M)
    ring = np.zeros((2 * radius + 1,) * 2, np.uint8)
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    ring[tuple(np.rint(radius * (1 + np.array([np.sin(angles), np.cos(angles)]))).astype(int))] = 1
    around = cv2.blur(values, (7, 7))
    least, most = (extreme(around, ring, borderType=cv2.BORDER_REPLICATE) for extreme in (cv2.erode, cv2.dilate))
    return least - middle, middle - most


def _likeness(first: TopDown, second: TopDown, row: int, column: int) -> float:
    """Only what lies on the ground falls in the same place from two stations."""

    def square(view: TopDown, reach_m: float) -> Floats:
        middle = (float(column - view.window[1].start), float(row - view.window[0].start))
        side = 2 * round(reach_m / CELL_M) + 1
        return cv2.GaussianBlur(cv2.getRectSubPix(view.grey, (side, side), middle, patchType=cv2.CV_32F), (0, 0), 1)

    wide, narrow = square(first, OUTER_M + 2 * SLACK_M), square(second, OUTER_M)
    return float(cv2.matchTemplate(wide, narrow, cv2.TM_CCOEFF_NORMED).max())


def _disc(radius_m: float) -> Floats:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius_m / CELL_M) + 1,) * 2)
