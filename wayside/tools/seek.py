"""Seeks a thing that was boxed only once in the frames beside it, along the line where geometry allows it."""

import cv2
import numpy as np

from wayside.core.arrays import Floats, Pixels
from wayside.core.detections import Detections
from wayside.knowledge_base.schema import Schema
from wayside.tools.project import size_at
from wayside.tools.views import Frames, Target, sights_of

LEAST_SCORE = 0.5
RANGES_M = np.geomspace(2, 30, 28)
BASELINE_M = 1.5
SIDE_PX = 24
SLACK = 0.5  # of the box, on each side: covers the step between ranges and a good pose's error
LEAST_LIKENESS = 0.8


def seek_again(frames: Frames, boxes: Detections, schema: Schema) -> Detections:
    """For each confident box, the one box in another station that looks most like it, if any does."""
    boxes = boxes[boxes.score >= LEAST_SCORE]
    return Detections.join(
        [_seek(frames, boxes[row : row + 1], schema) for row in np.argsort(boxes.frame, kind="stable")]
    )


def _seek(frames: Frames, box: Detections, schema: Schema) -> Detections:
    survey, frame, category = frames.survey, box.frame[0], schema.categories[box.category[0]]
    own = frames.crop(frame, box.xyxy[0], 0.15)
    best, found = LEAST_LIKENESS, Detections.empty()
    if own is None:
        return found
    (ray,) = survey.rays(box.frame, box.centres)
    for range_m in RANGES_M:
        width_m, height_m = size_at(survey, frame, box.xyxy[0], range_m)
        size_m, (least_m, most_m) = (
            (width_m, category.width_m) if category.form == "flat" else (height_m, category.height_m)
        )
        if not least_m <= size_m <= most_m:
            continue
        target = Target(survey.positions[frame] + range_m * ray, width_m, height_m, flat=category.form == "flat")
        sights = sights_of(survey, target)
        apart = np.linalg.norm(survey.positions[sights.frame] - survey.positions[frame], axis=1) > BASELINE_M
        for row in np.flatnonzero(apart)[:2]:
            xyxy = sights.xyxy[row]
            around = frames.crop(sights.frame[row], xyxy, 0.15 + 1.3 * SLACK)
            likeness, shift = _best_fit(own, around) if around is not None else (0, np.zeros(2))
            if likeness > best:
                moved = xyxy + np.tile(1.3 * shift * (xyxy[2:] - xyxy[:2]), 2)
                best, found = likeness, Detections(sights.frame[[row]], box.category, moved, box.score * likeness)
    return found


def _best_fit(own: Pixels, around: Pixels) -> tuple[float, Floats]:
    """The best correlation, and where it lies from the middle, in sides of `own`."""
    wide_px = round(SIDE_PX * (1 + 2 * SLACK))
    small, wide = (
        cv2.resize(np.ascontiguousarray(pixels), (side, side), interpolation=cv2.INTER_AREA)
        for pixels, side in ((own, SIDE_PX), (around, wide_px))
    )
    _, likeness, _, corner = cv2.minMaxLoc(cv2.matchTemplate(wide, small, cv2.TM_CCOEFF_NORMED))
    return likeness, np.array(corner) / SIDE_PX - SLACK
