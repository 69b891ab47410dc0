from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wayside.core.detections import Detections
from wayside.tools.triangulate import triangulate

PLATE = (0.6, 0.02, 0.6)


@given(st.floats(3, 15), st.sampled_from([-1, 1]), st.floats(1, 6), st.floats(-5, 5), st.floats(-5, 5))
def test_a_plate_is_placed_and_sized_whatever_the_tilt(drive, observe, schema, across, side, height, pitch, roll):
    survey, centre = drive(np.arange(0, 40, 5), pitch_deg=pitch, roll_deg=roll), (side * across, 18, height)
    tracks = triangulate(survey, observe(survey, "traffic_sign", [centre], PLATE, noise_px=0)[0], schema)
    assert np.linalg.norm(tracks.centre[0] - centre) < 0.08
    assert tracks.size_m[0, 1] == pytest.approx(0.6, rel=0.2)


@pytest.mark.parametrize("wrong", range(5))
def test_one_wrong_box_does_not_move_the_asset(drive, observe, schema, wrong):
    survey = drive(np.arange(0, 50, 10))
    boxes, _ = observe(survey, "traffic_sign", [(6, 22, 3)], PLATE)
    boxes.xyxy[wrong] += (400, -90, 400, -90)
    tracks = triangulate(survey, boxes, schema)
    assert np.linalg.norm(tracks.centre[0] - (6, 22, 3)) < 0.1
    assert tracks.misfit[0] > 5


def test_the_covariance_matches_the_scatter(drive, observe, schema):
    survey, centre, random = drive([0, 5, 10, 15]), np.array([4, 30, 3]), np.random.default_rng(0)
    boxes, _ = observe(survey, "traffic_sign", [centre], PLATE, noise_px=0)
    repeats = 300
    many = Detections.join([boxes] * repeats)
    sides = many.xyxy[:, 2:] - many.xyxy[:, :2]
    turn_px = survey.angle_sigma_deg / 360 * 8192
    many.xyxy[:] += np.tile(random.normal(0, np.hypot(0.05 * sides, turn_px)), 2) + random.normal(
        0, 1.5, (len(many), 4)
    )
    tracks = triangulate(survey, many, schema, np.repeat(np.arange(repeats), len(boxes)))
    assert np.sqrt(tracks.covariance[:, 1, 1].mean()) == pytest.approx(tracks.centre[:, 1].std(), rel=0.35)
    assert tracks.covariance[0, 1, 1] > 10 * tracks.covariance[0, 2, 2]


def test_one_box_gives_a_position_that_is_not_believed(drive, observe, schema):
    survey = drive([0])
    tracks = triangulate(survey, observe(survey, "traffic_sign", [(5, 20, 3)], PLATE)[0], schema)
    assert tracks.confidence[0] < 0.5
    assert tracks.parallax_deg[0] < 0.01


@pytest.mark.parametrize(("arm_ends_m", "tolerance_m"), [((-2.4, 0.1), 0.4), ((-1.3, 1.3), 0.7)])
def test_a_street_light_is_placed_on_its_pole(drive, observe, schema, arm_ends_m, tolerance_m):
    survey, (inner, outer) = drive(np.arange(0, 50, 5)), arm_ends_m
    pole, _ = observe(survey, "street_light", [(6, 22, 4)], (0.2, 0.2, 8))
    arm, _ = observe(survey, "street_light", [(6 + (inner + outer) / 2, 22, 7.9)], (outer - inner, 0.2, 0.2))
    both = np.hstack([np.minimum(pole.xyxy, arm.xyxy)[:, :2], np.maximum(pole.xyxy, arm.xyxy)[:, 2:]])
    tracks = triangulate(survey, replace(pole, xyxy=both), schema)
    assert np.linalg.norm(tracks.centre[0, :2] - (6, 22)) < tolerance_m
