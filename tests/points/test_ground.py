import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.points.scenery import block, cloud_of, road
from wayside.survey.tiles import Points
from wayside.tools.ground import Ground
from wayside.tools.visibility import Occluders


def points_of(xyz):
    return Points(xyz, np.zeros(len(xyz)), np.arange(len(xyz)))


@given(st.floats(-0.18, 0.18), st.floats(-0.18, 0.18), st.floats(-50, 50))
def test_ground_follows_a_slope(along, across, level_m):
    xyz = road()
    xyz[:, 2] = level_m + xyz[:, :2] @ (along, across)
    inner = (np.abs(xyz[:, :2] - (0, 4)) < (7, 5)).all(axis=1)
    assert np.abs(Ground(points_of(xyz)).over(xyz[inner])).max() < 0.05


def test_ground_passes_under_a_lorry_and_over_a_reflection():
    xyz = road()
    xyz[(np.abs(xyz[:, :2] - (0, 4)) < (4, 1.2)).all(axis=1), 2] = 3
    ground = Ground(points_of(np.vstack([xyz, [(6, 7, -2.5)]])))
    assert ground.height(np.array([(0, 4), (6, 7), (5, 7), (100, 100)])) == pytest.approx(0, abs=0.01)


def test_a_wall_hides_what_is_behind_it_from_one_side_only():
    cloud, _ = cloud_of(block((0, 3, 1.5), (3, 0, 3), 4000), block((0, 6, 1), (0.4, 0.4, 0.4)))
    viewpoints = np.array([(0, 0, 2), (10, 0, 2), (0, 9, 2)])
    assert Occluders(cloud).clear_share(viewpoints, np.array([0, 6, 1]), 0.3).tolist() == [0, 1, 1]
