"""Supplied boxes, placed by the cloud."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import wayside
from wayside.agents.perception.recognition import belief
from wayside.agents.perception.subjects import is_same_thing, sized
from wayside.core.records import Asset, Observation, Status, Support


def lamps(table):
    return table.loc[table["category"] == "street_light", ["x", "y", "z"]].to_numpy()


def test_every_lamp_is_one_record_on_its_own_pole_even_behind_a_lorry_and_with_boxes_repeated(tmp_path):
    pytest.importorskip("open3d", exc_type=ImportError)
    street = tmp_path / "street"
    wayside.simulate(street, seed=41, length_m=70, images=False, boxes=True, later=True)
    true = lamps(pd.read_csv(street / "truth" / "assets.csv"))
    shutil.rmtree(street / "truth")
    boxes = pd.read_csv(street / "detections.csv")
    again = boxes[boxes["category"] == "street_light"].iloc[::5].assign(x1=lambda box: (box["x1"] - 20).clip(0))
    pd.concat([boxes, again]).to_csv(street / "detections.csv", index=False)

    table = wayside.run(street, tmp_path / "out").table()
    miss_m, nearest = KDTree(true).query(lamps(table[table["status"] != Status.REJECTED]))
    assert sorted(nearest) == list(range(len(true)))
    assert miss_m.max() < 0.3


@pytest.mark.parametrize(("misfit", "apart_m", "same"), [(None, 0.05, True), (None, 0.35, False), (1.0, 0.05, False)])
def test_two_boxes_of_one_image_are_one_thing_only_if_the_cloud_puts_them_in_one_place(misfit, apart_m, same):
    first, second = (
        Asset(
            id="",
            category="traffic_sign",
            position=(x, 0, 2.5),
            observations=[Observation(image="0.jpg", xyxy=(0, 0, 9, 9))],
            measurements=sized(0.6, 0.6),
            support=Support(boxes=0.9, ray_misfit=ray_misfit),
        )
        for x, ray_misfit in ((0, 1.0), (apart_m, misfit))
    )
    assert is_same_thing(first, second) == same


def test_a_shape_in_the_cloud_speaks_for_a_box_and_its_absence_does_not_speak_against():
    none, faint, plain = (belief(Support(boxes=0.5, shape=shape), "trash_bin", "upright") for shape in (None, 0.1, 0.9))
    assert np.allclose([none, faint], 0.5)
    assert plain > 0.8
