import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from scipy.spatial.transform import Rotation

from tests.survey.streets import PANORAMA
from wayside.core.cameras import Pinhole
from wayside.core.errors import WaysideError
from wayside.core.rotations import from_angles, from_quaternions
from wayside.survey.conventions import from_omega_phi_kappa, interpreted, to_angles
from wayside.survey.coordinates import WGS84, CoordinateSystem, convert
from wayside.survey.manifest import Convention
from wayside.survey.route import steady_heights, travel_heading_deg

angles = st.tuples(st.floats(-179, 179), st.floats(-85, 85), st.floats(-179, 179)).map(lambda row: np.array([row]))
lenses = st.tuples(*(st.floats(-most, most) for most in (0.2, 0.03, 0.003, 0.003, 0.005)))


@given(lenses, st.floats(0, 1200), st.floats(0, 800))
def test_a_pinhole_ray_returns_to_its_pixel_as_opencv_projects_it(lens, x, y):
    camera = Pinhole(width=1200, height=800, fx=1100, fy=1090, cx=610, cy=395, distortion=lens)
    ray = camera.rays(np.array([[x, y]]))
    matrix = np.array([[1100.0, 0, 610], [0, 1090, 395], [0, 0, 1]])
    np.testing.assert_allclose(camera.project(7 * ray), [[x, y]], atol=1e-3)
    by_opencv = cv2.projectPoints(ray, np.zeros(3), np.zeros(3), matrix, np.array(lens))[0]
    np.testing.assert_allclose(by_opencv.ravel(), [x, y], atol=1e-3)
    assert np.isnan(camera.project(-ray)).all()


def test_a_barrel_lens_does_not_fold_far_points_into_the_image():
    camera = Pinhole(width=1000, height=1000, fx=800, fy=800, cx=500, cy=500, distortion=(-0.3, 0, 0, 0, 0))
    assert np.isnan(camera.project(np.array([[1.8, 0, 1]]))).all()


@given(st.floats(1, 3999), st.floats(1, 1999), st.sampled_from([0, 4000]))
def test_a_panorama_ray_returns_to_its_pixel_across_the_seam(x, y, turn):
    np.testing.assert_allclose(PANORAMA.project(PANORAMA.rays(np.array([[x + turn, y]]))), [[x, y]], atol=1e-6)


def test_heading_is_clockwise_pitch_is_nose_up_and_roll_is_right_side_down():
    right, _, forward = from_angles(np.array([90]), 30, 0)[0].T
    np.testing.assert_allclose([right, forward], [[0, -1, 0], [0.75**0.5, 0, 0.5]], atol=1e-12)
    np.testing.assert_allclose(from_angles(np.array([0]), 0, 30)[0][:, 0], [0.75**0.5, 0, -0.5], atol=1e-12)


@given(angles)
def test_angles_quaternions_and_matrices_agree(written):
    matrix = from_angles(*written.T)
    np.testing.assert_allclose(to_angles(matrix), written, atol=1e-6)
    np.testing.assert_allclose(
        from_quaternions(Rotation.from_matrix(matrix).as_quat()[:, [3, 0, 1, 2]]), matrix, atol=1e-9
    )


def test_a_boresight_is_a_rotation_and_not_three_added_angles():
    """A camera that looks right on a vehicle climbing at 10 degrees has its left side raised, and looks level."""
    mount = Convention(boresight_deg=(90, 0, 0), lever_arm_m=(0, 0, 2))
    position, rotation = interpreted(np.zeros((1, 3)), from_angles(np.zeros(1), 10, 0), mount)
    np.testing.assert_allclose(to_angles(rotation), [[90, 0, 10]], atol=1e-9)
    np.testing.assert_allclose(position, [[0, -2 * np.sin(np.radians(10)), 2 * np.cos(np.radians(10))]], atol=1e-9)


@given(angles)
def test_yaw_from_east_becomes_a_heading(written):
    yaw = written * (-1, -1, 1) + (90, 0, 0)
    convention = Convention(reverse_heading=True, reverse_pitch=True, heading_offset_deg=90)
    np.testing.assert_allclose(
        interpreted(written, from_angles(*yaw.T), convention)[1], from_angles(*written.T), atol=1e-7
    )


def test_omega_of_90_degrees_is_a_level_camera_looking_north():
    np.testing.assert_allclose(from_omega_phi_kappa(np.array([[90, 0, 0]])), from_angles(np.zeros(1)), atol=1e-12)


@pytest.mark.parametrize(
    ("own", "longitude", "latitude", "z_m"),
    [
        (WGS84, 151.2, -33.9, 1),
        ("EPSG:4269", -122.1, 37.4, 1),
        ("EPSG:32610", -122.1, 37.4, 1),
        ("EPSG:2227", -122.1, 37.4, 1200 / 3937),
        ("EPSG:2227+5703", -122.1, 37.4, 1),
        ("EPSG:26910+6360", -122.1, 37.4, 1200 / 3937),
        ("EPSG:3857", 10.7, 59.9, 1),
        ("EPSG:31467", 9.2, 48.8, 1),
    ],
)
def test_the_metric_system_measures_true_metres_and_converts_back(own, longitude, latitude, z_m):
    further = Geod(ellps="WGS84").fwd(longitude, latitude, 0, 100)[:2]
    written = convert(np.array([[longitude, latitude, 0], [*further, 0]]), WGS84, own) + np.array([0, 0, 50])
    system = CoordinateSystem.model_validate_json(CoordinateSystem.around(own, written[0]).model_dump_json())
    first, second = metric = system.to_metric(written)
    assert np.linalg.norm(second - first) == pytest.approx(100, abs=0.1)
    assert first[2] == pytest.approx(50 * z_m)
    assert system.north_deg(first) == pytest.approx(np.degrees(np.arctan2(*(second - first)[:2])), abs=0.01)
    np.testing.assert_allclose(system.to_own(metric), written, rtol=1e-9)
    np.testing.assert_allclose(system.to_wgs84(first)[:2], [longitude, latitude], atol=1e-6)


def test_a_local_frame_has_no_place_on_earth():
    with pytest.raises(WaysideError, match="local frame"):
        CoordinateSystem().to_wgs84(np.zeros(3))


def test_the_track_keeps_its_heading_through_a_stop_and_breaks_at_a_gap():
    path = np.array([[0, 0], [5, 0], [5, 0.01], [5.01, 0], [10, 0], [900, 900], [900, 895]])
    np.testing.assert_allclose(travel_heading_deg(path), [90] * 5 + [180] * 2, atol=0.5)


def test_steady_heights_keep_a_hill_and_drop_a_jump():
    along = np.arange(0, 1000, 10.0)
    path = np.column_stack([along, 0 * along, 0.05 * along + 7 * (along == 500)])
    np.testing.assert_allclose(steady_heights(path)[10:-10], 0.05 * along[10:-10], atol=0.6)
