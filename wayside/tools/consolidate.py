"""Joins tracks that a detector's boxes never show apart.

A detector boxes one thing differently from each side, and poses drift between the approach and the look back, so the
rays of one asset can meet in two places a hand's breadth apart.
"""

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Ints
from wayside.core.detections import Detections, overlap
from wayside.survey.survey import Survey
from wayside.tools.triangulate import Tracks

NEAR_M = 1.0
SURE_SCORE = 0.5
SURE_RANGE_M = 30.0
APART_SHARE = 0.3  # of the frames that surely show the rarer of the two


def consolidate(survey: Survey, detections: Detections, tracks: Tracks, wanted: Ints) -> list[tuple[int, Ints]]:
    """For each asset among the `wanted` tracks: the track that stands for it, and the rows of all its boxes."""
    members = tracks.members()

    def sure(rows: Ints, track: int) -> Ints:
        range_m = np.linalg.norm(survey.positions[detections.frame[rows]] - tracks.centre[track], axis=1)
        return rows[(detections.score[rows] >= SURE_SCORE) & (range_m < SURE_RANGE_M)]

    tree, kept = KDTree(tracks.centre[wanted]), dict[int, Ints]()
    for track in sorted(wanted, key=lambda track: -detections.score[sure(members[track], track)].sum()):
        near = [other for other in wanted[tree.query_ball_point(tracks.centre[track], NEAR_M)] if other in kept]
        for other in sorted(near, key=lambda other: np.linalg.norm(tracks.centre[other] - tracks.centre[track])):
            level = abs(tracks.centre[track, 2] - tracks.centre[other, 2]) < 0.5 * tracks.size_m[other, 1]
            pair = detections[sure(members[track], track)], detections[sure(kept[other], other)]
            if tracks.category[other] == tracks.category[track] and level and not _seen_apart(*pair):
                rows = np.concatenate([kept[other], members[track]])
                rows = rows[np.argsort(-detections.score[rows], kind="stable")]
                kept[other] = rows[np.unique(detections.frame[rows], return_index=True)[1]]
                break
        else:
            kept[track] = members[track]
    return sorted(kept.items())


def _seen_apart(first: Detections, second: Detections) -> bool:
    together = first.frame[:, None] == second.frame
    apart = np.count_nonzero(together & (overlap(first.xyxy, second.xyxy, of_smaller=True) < 0.5))
    return int(apart) >= max(2, APART_SHARE * min(len(first), len(second)))
