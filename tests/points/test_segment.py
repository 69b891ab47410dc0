from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from tests.points.scenery import WIDTH_PX, block, box_of, boxed, cloud_of, drive, iou, lamp, leaning, plate, tube
from wayside.core.settings import Settings
from wayside.knowledge_base.schema import load_schema
from wayside.models.segmenter import Segmenter
from wayside.tools.ground import Ground
from wayside.tools.measure import measure
from wayside.tools.project import lift
from wayside.tools.segment import segment
from wayside.tools.segment_outlines import MaskOutliner
from wayside.tools.views import Frames

SCHEMA = load_schema()
SIGN, LIGHT = SCHEMA.categories["traffic_sign"], SCHEMA.categories["street_light"]


@pytest.mark.parametrize("heading_deg", [90, 243.4])  # the second puts the plate on the seam
def test_a_box_is_lifted_onto_its_plate_and_not_the_wall_behind_or_the_twig_before(heading_deg):
    survey, sign = drive(heading_deg), plate(0, 6, 2.5)
    cloud, owner = cloud_of(sign, block((4, 8, 2.5), (0, 4, 5), 20_000), block((-4, 4, 2.4), (0.05, 0.05, 0.1), 20))
    xyxy = box_of(survey, 0, sign)
    assert (xyxy[2] > WIDTH_PX) == (heading_deg != 90)
    lifted = lift(survey, 0, xyxy, cloud, Ground(cloud), SIGN)
    assert lifted.centre == pytest.approx((0, 6, 2.5), abs=0.03)
    assert iou(lifted.rows, owner == 0) > 0.95


def test_a_box_on_the_sky_lifts_to_nothing():
    cloud, _ = cloud_of()
    assert lift(drive(), 0, (2000, 500, 2040, 540), cloud, Ground(cloud), SIGN) is None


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
