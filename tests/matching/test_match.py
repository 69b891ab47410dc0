from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from wayside.core.detections import Detections
from wayside.evals.matching import evaluate_matching
from wayside.evals.matching_boxes import FAULTS
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey
from wayside.tools.match import match, search
from wayside.tools.match.affinity import visual
from wayside.tools.match.bearings import BearingNoise, match_bearings

PLATE, BOLLARD = (0.6, 0.02, 0.6), (0.15, 0.15, 0.9)


def assert_finds(tracks, centres, within_m=0.15):
    found = tracks.centre[tracks.confidence >= 0.5]
    assert len(found) == len(centres)
    assert KDTree(found).query(centres)[0].max() < within_m


@pytest.mark.parametrize("gap_m", [1.0, 1.25, 2.0])
def test_an_even_row_of_bollards_leaves_no_ghost_row(drive, observe, schema, gap_m):
    survey, centres = drive(np.arange(0, 90, 10)), [(5, 30 + gap_m * place, 0.45) for place in range(16)]
    assert_finds(match(survey, observe(survey, "cylindrical_bollard", centres, BOLLARD)[0], schema), centres)


@pytest.mark.parametrize(
    ("camera", "spacing_m", "roll_deg"), [("panorama", 10, 0), ("forward", 0.8, 0), ("forward", 2, 90)]
)
def test_stacked_plates_stay_apart(drive, observe, schema, camera, spacing_m, roll_deg):
    survey = drive(np.arange(0, 60, spacing_m), camera, roll_deg=roll_deg)
    centres = [(4, 35, 2.4), (4, 35, 2.85), (4, 35, 3.3)]
    tracks = match(survey, observe(survey, "traffic_sign", centres, (0.6, 0.02, 0.4))[0], schema)
    assert_finds(tracks, centres, 0.2)
    assert tracks.size_m[:, 1] == pytest.approx(0.4, abs=0.06)


def test_a_second_pass_with_drift_repeats_nothing(drive, observe, schema):
    along_m = np.concatenate([np.arange(0, 200, 4), np.arange(0, 200, 4)])
    survey, centres = drive(along_m, "forward"), [(4, 60, 2.5), (-5, 110, 3)]
    boxes, _ = observe(survey, "traffic_sign", centres, PLATE)
    survey.positions[50:] += (0.7, 0.3, 0.4)
    assert_finds(match(survey, boxes, schema), centres, 0.8)


def test_a_box_drawn_twice_is_one_asset(drive, observe, schema):
    survey = drive(np.arange(0, 50, 5))
    boxes, _ = observe(survey, "signal_light", [(5, 24, 4)], (0.35, 0.35, 1))
    wider, _ = observe(survey, "signal_light", [(5.1, 24, 4)], (0.9, 0.9, 1.1), seed=1)
    assert_finds(match(survey, Detections.join([boxes, wider]), schema), [(5, 24, 4)])


def test_weak_boxes_that_stop_up_close_are_not_believed(drive, observe, schema):
    survey = drive(np.arange(0, 60, 4))
    boxes, _ = observe(survey, "signal_light", [(5, 30, 4)], (0.35, 0.35, 1))
    boxes = replace(boxes, score=np.full(len(boxes), 0.5))
    assert match(survey, boxes, schema).confidence[0] > 0.5
    assert match(survey, boxes[np.abs(survey.positions[boxes.frame, 1] - 30) > 16], schema).confidence[0] < 0.5


def test_a_wait_at_a_light_places_nothing_and_outvotes_nothing(drive, observe, schema):
    survey = drive([*[0] * 200, 5, 10, 15])
    boxes, _ = observe(survey, "traffic_sign", [(5, 20, 3)], PLATE)
    assert len(match(survey, boxes[boxes.frame < 200], schema)) == 0
    boxes.xyxy[boxes.frame < 200, ::2] += 6
    tracks = match(survey, boxes, schema)
    assert_finds(tracks, [(5, 20, 3)])
    assert (tracks.label == 0).all()


def test_boxes_across_the_seam_and_of_a_new_category_are_matched(drive, observe, schema):
    survey = drive(np.arange(0, 40, 6))
    boxes, _ = observe(survey, "gantry_sensor", [(0.1, 3, 6)], (1, 0.1, 0.6))
    assert (boxes.xyxy[:, 2] > 8192).any()
    tracks = match(survey, boxes, schema)
    assert_finds(tracks, [(0.1, 3, 6)])
    assert tracks.category.tolist() == ["gantry_sensor"]


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_boxes_give_no_tracks(drive, observe, schema, count):
    survey = drive([0, 10])
    tracks = match(survey, observe(survey, "traffic_sign", [(5, 20, 3)], PLATE)[0][:count], schema)
    assert (len(tracks), tracks.label.tolist(), tracks.members()) == (0, [-1] * count, [])


def test_appearance_settles_what_rays_cannot(drive, observe, schema):
    """From two stops, two plates level with the camera and the two ghosts between them fit alike."""
    survey, centres = drive([0, 10]), [(8, 4.7, 2.2), (8, 5.3, 2.2)]
    boxes, asset = observe(survey, "traffic_sign", centres, (0.02, 0.4, 0.6), noise_px=0)
    boxes.xyxy[:, 1::2] = boxes.xyxy[:, 1::2].mean(axis=0)
    for looks in (asset, (asset + boxes.frame) % 2):
        label = match(survey, boxes, schema, np.eye(2)[looks.astype(int)], visual).label
        assert (label >= 0).all()
        assert ((label[:, None] == label) == (looks[:, None] == looks)).all()


def test_patches_and_row_order_do_not_change_the_result(tmp_path, schema, monkeypatch):
    survey = read_survey(simulate(tmp_path / "street", boxes_only=True, length_m=700, gap_m=10, **FAULTS).folder)
    whole = match(survey, survey.detections, schema)
    assert np.array_equal(whole.centre, match(survey, survey.detections, schema).centre)
    monkeypatch.setattr(search, "PATCH_BOXES", 200)
    assert_finds(match(survey, survey.detections[::-1], schema), whole.centre[whole.confidence >= 0.5], 0.05)


@pytest.mark.parametrize(
    ("options", "least_f1"),
    [({"length_m": 2000}, 0.97), ({"length_m": 400, "position_noise_m": 1.0, "angle_noise_deg": 1.0}, 0)],
    ids=["good poses", "metre-level GPS"],
)
def test_a_simulated_street_with_a_poor_detector(tmp_path, options, least_f1):
    street = simulate(tmp_path / "street", boxes_only=True, seed=3, **FAULTS | options)
    scores = evaluate_matching([street.folder]).rows["all"]
    assert scores["homogeneity"] >= 0.99
    assert scores["completeness"] >= 0.98
    assert scores["f1"] >= least_f1


def test_bearings_alone_place_assets():
    assets, cameras = np.array([(6, 4), (-5, 11), (7, 19)]), np.column_stack([np.zeros(5), np.arange(5) * 6])
    east, north = (assets[:, None] - cameras).reshape(-1, 2).T
    noise = BearingNoise(position_m=0.1, angle_deg=0.5)
    places = match_bearings(np.tile(cameras, (3, 1)), np.degrees(np.arctan2(east, north)), noise=noise)
    assert len(places.centre_xy) == 3
    assert np.abs(places.centre_xy[places.label] - np.repeat(assets, 5, axis=0)).max() < 0.3


@pytest.mark.parametrize(
    ("pattern", "measure", "least"),
    [("kitti-*", "recall", 0.88), ("argoverse-*", "f1", 0.95), ("london-*", "f1", 0.45)],
)
def test_real_drives(shared_data, pattern, measure, least):
    scores = evaluate_matching(sorted((shared_data / "surveys").glob(pattern))).rows["all"]
    assert scores[measure] >= least
    assert scores["repeats"] <= 0.1 * scores["hits"]
