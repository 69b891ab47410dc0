import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from wayside.core.cameras import Equirectangular
from wayside.core.detections import Detections
from wayside.core.rotations import from_angles
from wayside.tools.detect.boxes import suppress
from wayside.tools.detect.frames import detect_panorama, detect_photo
from wayside.tools.detect.panorama import plan_views

CAMERA = Equirectangular(width=3584, height=1792)


def panorama_with_disc(direction, radius_deg):
    image = np.zeros((CAMERA.height, CAMERA.width, 3), np.uint8)
    centre = CAMERA.project(direction[None])[0]
    near = np.stack(np.meshgrid(*(int(middle) + np.arange(-110, 110) for middle in centre)), axis=-1).reshape(-1, 2)
    inside = near[CAMERA.rays(near + 0.5) @ direction > np.cos(np.radians(radius_deg))]
    image[inside[:, 1], inside[:, 0] % CAMERA.width, 0] = 255
    return image


@settings(max_examples=12)
@given(st.floats(0, 360), st.floats(-30, 40), st.floats(1, 4), st.floats(-12, 12), st.floats(-12, 12))
@example(210, 0, 3, 0, 0)  # on the seam
@example(75, 20, 4, 0, 0)  # where two coarse views and the fine band meet
def test_a_thing_anywhere_is_boxed_once_and_in_place(red_things, bearing_deg, elevation_deg, radius_deg, pitch, roll):
    world_from_camera = from_angles(np.array([30.0]), pitch, roll)[0]
    direction = from_angles(np.array([bearing_deg]), elevation_deg)[0][:, 2] @ world_from_camera

    boxes = detect_panorama(red_things, panorama_with_disc(direction, radius_deg), world_from_camera)

    assert len(boxes) == 1
    assert 0 <= boxes.xyxy[0, 0] < CAMERA.width
    assert np.degrees(np.arccos(CAMERA.rays(boxes.centres)[0] @ direction)) < 0.15 + 0.05 * radius_deg
    height_deg = np.degrees((boxes.xyxy[0, 3] - boxes.xyxy[0, 1]) / CAMERA.pixels_per_radian)
    assert height_deg == pytest.approx(2 * radius_deg, rel=0.25)


def test_the_vehicle_roof_is_not_looked_at(red_things):
    image = np.zeros((CAMERA.height, CAMERA.width, 3), np.uint8)
    image[CAMERA.height * 3 // 4 :, :, 0] = 255
    assert len(detect_panorama(red_things, image)) == 0


def test_a_large_panorama_costs_under_half_of_its_pixels():
    views = plan_views(Equirectangular(width=8192, height=4096))
    assert sum(view.lens.width * view.lens.height for view in views) < 0.4 * 8192 * 4096
    assert max(view.lens.pixels_per_radian for view in views) == pytest.approx(4096 / np.pi)


@pytest.mark.parametrize("size", [(100, 300), (3000, 2000)])
def test_a_photo_s_boxes_are_in_its_own_pixels(red_things, size):
    image = np.zeros((*size, 3), np.uint8)
    image[20:80, 150:250, 0] = 255
    assert detect_photo(red_things, image).xyxy == pytest.approx(np.array([[150, 20, 250, 80]]), abs=3)


def test_repeats_merge_across_the_seam_but_not_across_categories():
    xyxy = [[995, 0, 1030, 30], [0, 0, 30, 30], [0, 0, 30, 30]]
    kept = suppress(Detections([0, 0, 0], ["sign", "sign", "signal"], xyxy, [0.9, 0.8, 0.7]), seam_px=1000)
    assert kept.score.tolist() == [0.9, 0.7]
