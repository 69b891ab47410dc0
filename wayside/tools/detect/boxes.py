"""Removing repeated boxes."""

import numpy as np

from wayside.core.arrays import Floats, Mask
from wayside.core.detections import Detections, overlap

SAME_IOU = 0.5
PART_SHARE = 0.7  # of a cut box that lies inside another


def suppress(boxes: Detections, seam_px: int | None = None, cut: Mask | None = None) -> Detections:
    """The best box of each object in one image, best first.

    `seam_px` is a panorama's width. A box that is `cut` by the edge of its view gives way to one that holds it.
    """
    cut = np.zeros(len(boxes), bool) if cut is None else cut
    rank = np.where(cut, boxes.score / 2, boxes.score)
    kept = np.ones(len(boxes), bool)
    for category in np.unique(boxes.category):
        rows = np.flatnonzero(boxes.category == category)
        rows = rows[np.argsort(-rank[rows], kind="stable")]
        repeats = _overlap(boxes.xyxy[rows], seam_px, of_smaller=False) > SAME_IOU
        if cut[rows].any():
            repeats |= cut[rows] & (_overlap(boxes.xyxy[rows], seam_px, of_smaller=True) > PART_SHARE)
        for place, row in enumerate(rows):
            if kept[row]:
                kept[rows[place + 1 :][repeats[place, place + 1 :]]] = False
    boxes = boxes[kept]
    return boxes[np.argsort(-boxes.score, kind="stable")]


def _overlap(xyxy: Floats, seam_px: int | None, *, of_smaller: bool) -> Floats:
    shifts = (-seam_px, 0, seam_px) if seam_px else (0,)
    return np.max([overlap(xyxy, xyxy + np.array([by, 0, by, 0]), of_smaller=of_smaller) for by in shifts], axis=0)
