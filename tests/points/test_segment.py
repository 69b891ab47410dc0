from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from tests.points.scenery import (
    WIDTH_PX,
    block,
    box_of,
    boxed,
    cloud_of,
    draws,
    drive,
    iou,
    lamp,
    leaning,
    plate,
    tube,
)
from wayside.core.settings import Settings
from wayside.knowledge_base.schema import load_schema
from wayside.models.segmenter import Segmenter
from wayside.tools.ground import Ground
from wayside.tools.measure import measure
from wayside.tools.project import lift, lift_pole
from wayside.tools.propose import propose
from wayside.tools.segment import segment
from wayside.tools.segment_outlines import MaskOutliner
from wayside.tools.views import Frames

SCHEMA = load_schema()
SIGN, LIGHT = SCHEMA.categories["traffic_sign"], SCHEMA.categories["street_light"]


@pytest.mark.parametrize("heading_deg", [90, 243.4])  # the second puts the plate on the seam
def test_a_box_is_lifted_onto_its_plate_and_not_the_wall_behind_or_the_twig_before(heading_deg):
    survey, sign = drive(heading_deg), plate(0, 6, 2.5)
    cloud, _ = cloud_of(sign, block((4, 8, 2.5), (0, 4, 5), 20_000), block((-4, 4, 2.4), (0.05, 0.05, 0.1), 20))
    xyxy = box_of(survey, 0, sign)
    assert (xyxy[2] > WIDTH_PX) == (heading_deg != 90)
    lifted = lift(survey, 0, xyxy, cloud, Ground(cloud), SIGN)
    assert lifted.centre == pytest.approx((0, 6, 2.5), abs=0.03)
    assert lifted.size_m[1] == pytest.approx(0.6, abs=0.05)


def test_a_box_on_the_sky_lifts_to_nothing():
    cloud, _ = cloud_of()
    assert lift(drive(), 0, (2000, 500, 2040, 540), cloud, Ground(cloud), SIGN) is None


@pytest.mark.parametrize("hidden_m", [0, 3.5])
def test_a_lamps_box_is_lifted_onto_its_own_pole_and_not_others_in_line(hidden_m):
    survey, light = drive(), lamp(0, 6)
    cloud, _ = cloud_of(light, tube(-6, 3, 0.06, 5), tube(5, 8.5, 0.15, 9))
    poles = [shape for shape in propose(cloud, Ground(cloud), survey, SCHEMA) if shape.form == "pole"]
    xyxy = box_of(survey, 0, light[light[:, 2] > hidden_m])
    lifted = lift_pole(survey, 0, xyxy, poles, "street_light")
    assert len(poles) == 3
    assert (*lifted.centre, lifted.size_m[1]) == pytest.approx((0, 6, 4, 8), abs=0.15)


def test_a_lamp_and_two_touching_plates_share_no_point():
    survey, things = drive(), [lamp(0, 6), plate(-0.11, 6, 2.5), plate(-0.11, 6, 3.1), tube(3, 6, 0.07, 1)]
    cloud, owner = cloud_of(*things)
    names = ["street_light", "traffic_sign", "traffic_sign", "cylindrical_bollard"]
    assets = [boxed(survey, name, xyz) for name, xyz in zip(names, things, strict=True)]
    assets[0].position = tuple(survey.origin + np.array([0, 6, 4]))
    rows = segment(survey, cloud, Ground(cloud), assets, SCHEMA)
    assert min(iou(own, owner == number) for number, own in enumerate(rows)) > 0.8
    assert len(np.unique(np.concatenate(rows))) == sum(map(len, rows))


def test_boxes_cut_short_by_a_wall_do_not_cut_the_asset():
    survey, sign = drive(), plate(0, 6, 1.3, 0.8, 0.8)
    walls = [block((x, 4, 0.85), (0, 3, 1.7), 4000) for x in (-2, 2)]
    cloud, owner = cloud_of(sign, *walls)
    asset = boxed(survey, "traffic_sign", sign, frames=[0])
    asset.observations += boxed(survey, "traffic_sign", sign[sign[:, 2] > 1.45], frames=[1, 3]).observations
    cloud = cloud[np.flatnonzero((owner < 1) | (cloud.xyz[:, 1] < 4.6))]
    (rows,) = segment(survey, cloud, Ground(cloud), [asset], SCHEMA)
    assert iou(cloud.index[rows], owner == 0) > 0.9


def test_an_asset_where_the_cloud_has_nothing_gets_no_points():
    survey, (cloud, _) = drive(), cloud_of()
    assets = [boxed(survey, "traffic_sign", plate(0, 6, 2.5)), boxed(survey, "street_light", lamp(40, 6), [])]
    assert [len(rows) for rows in segment(survey, cloud, Ground(cloud), assets, SCHEMA)] == [0, 0]


def test_the_real_segmenter_takes_the_corners_off_a_round_plate(tmp_path):
    survey, square = replace(drive(), image_folder=tmp_path), plate(0, 1.5, 2.5, 0.9, 0.9)
    cloud, owner = cloud_of(square)
    asset = boxed(survey, "traffic_sign", square, frames=[1])
    picture = Image.new("RGB", (WIDTH_PX, WIDTH_PX // 2), "skyblue")
    ImageDraw.Draw(picture).ellipse(asset.observations[0].xyxy, "red")
    picture.save(tmp_path / "1.jpg")
    outliner = MaskOutliner(Frames(survey), Segmenter(Settings().model("segmenter")))
    (rows,) = segment(survey, cloud, Ground(cloud), [asset], SCHEMA, outliner)
    radius_m = np.linalg.norm(cloud.xyz - (0, 1.5, 2.5), axis=1)
    assert radius_m[rows].max() < 0.56 < radius_m[owner == 0].max()
    assert np.isin(np.flatnonzero(radius_m < 0.42), rows).all()


@settings(max_examples=12)
@given(st.floats(0, 15), st.floats(0, 360), st.sampled_from([150, 360]))
def test_the_lean_of_a_tapering_pole_scanned_from_one_side(lean_deg, towards_deg, arc_deg):
    pole = leaning(tube(0, 6, 0.12, 7, arc_deg, top_radius_m=0.05), (0, 6), lean_deg, towards_deg)
    cloud, owner = cloud_of(pole)
    centre, found = measure(cloud[np.flatnonzero(owner == 0)], Ground(cloud), LIGHT)
    assert found["lean_deg"].value == pytest.approx(lean_deg, abs=0.15)
    assert found["height_m"].value == pytest.approx(7, abs=0.05)
    assert centre == pytest.approx(leaning(np.array([0, 6, 3.5]), (0, 6), lean_deg, towards_deg), abs=0.04)


@pytest.mark.parametrize(("side", "facing_deg"), [(-1, 270), (1, 90)])
def test_a_plate_is_measured_and_leans_with_its_post(side, facing_deg):
    things = [plate(0.05 * side, 6, 2.5, 0.8, 0.5), tube(0, 6, 0.03, 2.7)]
    cloud, owner = cloud_of(*(leaning(thing, (0, 6), 5, 0) for thing in things))
    cloud = replace(cloud, intensity=np.where(owner == 0, 0.9, 0.1))
    own, ground = cloud[np.flatnonzero(owner == 0)], Ground(cloud)
    found = measure(own, ground, SIGN, cloud)[1]
    expected = {"width_m": 0.8, "height_m": 0.5, "mounting_height_m": 2.22, "reflectivity": 0.9}
    assert {name: found[name].value for name in expected} == pytest.approx(expected, abs=0.04)
    assert (found["facing_deg"].value, found["lean_deg"].value) == pytest.approx((facing_deg, 5), abs=0.3)
    assert "lean_deg" not in measure(own, ground, SIGN)[1]


def ball_on_plinth(plinth_m=0.17):
    turn, rise = draws(500, 2)
    ring_m = 0.25 * np.sqrt(1 - (2 * rise - 1) ** 2)
    ball = np.column_stack([ring_m * np.sin(2 * np.pi * turn), 6 + ring_m * np.cos(2 * np.pi * turn), 0.05 + rise / 2])
    return np.vstack([ball, tube(0, 6, plinth_m, 0.17) - (0, 0, 0.08)]) if plinth_m else ball


def measured_lean(xyz, category):
    cloud, owner = cloud_of(xyz[xyz[:, 2] > 0])
    return measure(cloud[np.flatnonzero(owner == 0)], Ground(cloud), SCHEMA.categories[category], cloud)[1].get(
        "lean_deg"
    )


@pytest.mark.parametrize(("lean_deg", "towards_deg"), [(0, 0), (22, 0), (28, 130)])
def test_a_ball_leans_with_its_plinth(lean_deg, towards_deg):
    lean = measured_lean(leaning(ball_on_plinth(), (0, 6), lean_deg, towards_deg), "spherical_bollard")
    assert lean.value == pytest.approx(lean_deg, abs=2.5)


def test_a_ball_with_no_plinth_and_a_squat_bin_have_no_lean():
    assert measured_lean(ball_on_plinth(0), "spherical_bollard") is None
    assert measured_lean(tube(0, 6, 0.3, 0.9), "trash_bin") is None


def test_a_cone_is_slender_however_far_it_leans():
    cone = leaning(tube(0, 6, 0.145, 0.7, top_radius_m=0.025), (0, 6), 34, 90)
    assert measured_lean(cone, "traffic_cone").value == pytest.approx(34, abs=2)


def test_noise_widens_the_uncertainty_of_a_lean():
    sigmas = []
    for noise_m in (0.003, 0.03):
        cloud, owner = cloud_of(tube(0, 6, 0.1, 5), noise_m=noise_m)
        found = measure(cloud[np.flatnonzero(owner == 0)], Ground(cloud), LIGHT)[1]
        assert found["lean_deg"].value < 3 * found["lean_deg"].sigma
        assert "reflectivity" not in found
        sigmas.append(found["lean_deg"].sigma)
    assert sigmas[1] > 4 * sigmas[0]


@pytest.mark.parametrize("category", SCHEMA.categories.values(), ids=SCHEMA.categories)
def test_a_single_point_gives_finite_measurements(category):
    cloud, _ = cloud_of(np.array([(0, 6, 1.0)]))
    centre, found = measure(cloud[np.array([-1])], Ground(cloud), category, cloud)
    assert np.isfinite([*centre, *(each.value for each in found.values())]).all()
