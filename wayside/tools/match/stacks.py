"""Finds the second plate on a post when the poses are too rough to tell the two apart.

A compass may be out by more than the angle between two plates, but within one picture their places are exact.
"""

from collections.abc import Iterator

import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.core.detections import Detections
from wayside.knowledge_base.schema import Schema
from wayside.tools.triangulate import Tracks

BELIEVED = 0.5
LEAST_SCORE = 0.5
STEP = (0.7, 1.6)  # between the middles of neighbours, in their mean height
MOST_HEIGHT_RATIO = 2.5


def with_stacked(tracks: Tracks, boxes: Detections, schema: Schema) -> Tracks:
    """Adds a track wherever boxes stand right above, or right below, a mounted track's own in two frames or more."""
    label, parents, rises_m, heights_m = tracks.label.copy(), list[int](), list[float](), list[float]()
    by_frame = np.argsort(boxes.frame, kind="stable")
    for track, own in enumerate(tracks.members()):
        if tracks.confidence[track] < BELIEVED or schema.categories[tracks.category[track]].form != "mounted":
            continue
        for side in (-1, 1):
            found = np.array(list(_neighbours(boxes, by_frame, own, side))).reshape(-1, 3)
            rows = found[:, 0].astype(int)
            owners = [
                one for one in label[rows] if one >= len(tracks) or (one >= 0 and tracks.confidence[one] >= BELIEVED)
            ]
            # Two of them in one track are a plate that has been found already.
            if len(rows) >= 2 and len(set(owners)) == len(owners) < len(rows):
                label[rows] = len(tracks) + len(parents)
                rise_m, height_m = np.median(found[:, 1:], axis=0) * tracks.size_m[track, 1]
                parents.append(track)
                rises_m.append(rise_m)
                heights_m.append(height_m)
    copied = np.array([*range(len(tracks)), *parents], int)
    grown = Tracks(label=label, **{name: values[copied] for name, values in vars(tracks).items() if name != "label"})
    grown.centre[len(tracks) :, 2] += rises_m
    grown.size_m[len(tracks) :, 1] = heights_m
    grown.confidence[np.bincount(label[label >= 0], minlength=len(grown)) < 2] = 0
    return grown


def _neighbours(boxes: Detections, by_frame: Ints, own: Ints, side: int) -> Iterator[tuple[float, ...]]:
    """For each own box with a neighbour on that side: its row, and its rise and height in heights of the own box."""
    for row in own:
        start, end = np.searchsorted(boxes.frame, [boxes.frame[row], boxes.frame[row] + 1], sorter=by_frame)
        rows = by_frame[start:end]
        near, mine = boxes[rows], boxes[row : row + 1]
        (across, down), (widths, heights), (width, height) = (
            (near.centres - mine.centres).T,
            _sizes(near).T,
            _sizes(mine)[0],
        )
        step = -side * down / ((heights + height) / 2)
        fits = (near.category == mine.category) & (near.score >= LEAST_SCORE) & (step > STEP[0]) & (step < STEP[1])
        fits &= (np.abs(across) < 0.4 * np.maximum(widths, width)) & (
            np.abs(np.log(heights / height)) < np.log(MOST_HEIGHT_RATIO)
        )
        if fits.any():
            best = (near.score * fits).argmax()
            yield rows[best], -down[best] / height, heights[best] / height


def _sizes(boxes: Detections) -> Floats:
    return boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]
