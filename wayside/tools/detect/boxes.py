"""Gathering boxes, and removing repeated ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wayside.core.arrays import Floats, Mask
from wayside.core.detections import Detections, overlap

SAME_IOU = 0.5
EDGE_PX = 3
PART_SHARE = 0.7  # of a cut box that lies inside another


def from_scores(scores: Floats, xyxy: Floats, categories: Sequence[str], least: float) -> Detections:
    """A detection for each box and category in `scores` (boxes, categories) that reaches `least`."""
    box, category = np.nonzero(scores >= least)
    return Detections(np.zeros(len(box)), np.array(categories)[category], xyxy[box], scores[box, category])


def in_frame(boxes: Detections, frame: int) -> Detections:
    return replace(boxes, frame=np.full(len(boxes), frame))


def touches_edge(xyxy: Floats, width: int, height: int) -> Mask:
    return np.hstack([xyxy[:, :2], (width, height) - xyxy[:, 2:]]).min(axis=1) < EDGE_PX


def support(xyxy: Floats, boxes: Detections) -> Floats:
    """For each of `xyxy`, the best score among the `boxes` on the same object, or 0."""
    return ((overlap(xyxy, boxes.xyxy) > SAME_IOU) * boxes.score).max(axis=1, initial=0)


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


def vote(boxes: Detections) -> Detections:
    """The best box of each object, moved to the weighted mean of all its boxes."""
    kept = suppress(boxes)
    alike = (overlap(kept.xyxy, boxes.xyxy) > SAME_IOU) & (kept.category[:, None] == boxes.category)
    weights = alike * boxes.score**2
    xyxy = weights @ boxes.xyxy / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    return replace(kept, xyxy=xyxy)


def _overlap(xyxy: Floats, seam_px: int | None, *, of_smaller: bool) -> Floats:
    shifts = (-seam_px, 0, seam_px) if seam_px else (0,)
    return np.max([overlap(xyxy, xyxy + np.array([by, 0, by, 0]), of_smaller=of_smaller) for by in shifts], axis=0)
