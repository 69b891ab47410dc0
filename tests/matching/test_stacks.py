import numpy as np

from wayside.core.detections import Detections
from wayside.knowledge_base.schema import load_schema
from wayside.tools.match.stacks import with_stacked
from wayside.tools.triangulate import Tracks

LOWER = [[100, 200, 140, 240], [300, 210, 320, 230], [50, 100, 130, 180]]
UPPER = [[100, 158, 140, 198], [300, 189, 320, 209]]


def stacked(upper, labels):
    boxes = Detections(
        [0, 1, 2, 0, 1][: len(labels)], ["traffic_sign"] * len(labels), LOWER + upper, [0.9] * len(labels)
    )
    count = max(labels) + 1
    centre, ones = np.tile([5.0, 6, 2], (count, 1)), np.ones(count)
    names, covariance = np.full(count, "traffic_sign"), np.tile(np.eye(3), (count, 1, 1))
    tracks = Tracks(np.array(labels), names, centre, covariance, np.full((count, 2), 0.8), ones, ones, ones)
    return with_stacked(tracks, boxes, load_schema())


def test_a_plate_seen_above_another_twice_is_placed_above_it():
    tracks = stacked(UPPER, [0, 0, 0, -1, -1])
    assert tracks.label.tolist() == [0, 0, 0, 1, 1]
    assert np.allclose(tracks.centre[1], [5, 6, 2.84])


def test_one_sighting_or_a_plate_already_found_adds_nothing():
    assert len(stacked(UPPER[:1], [0, 0, 0, -1])) == 1
    assert len(stacked(UPPER, [0, 0, 0, 1, 1])) == 2
