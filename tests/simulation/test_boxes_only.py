import inspect
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from wayside.core.errors import WaysideError
from wayside.knowledge_base.schema import load_schema
from wayside.simulation import boxes, layout
from wayside.simulation.scenario import Scenario
from wayside.simulation.things import place
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey

XYZ, XYXY = ["x", "y", "z"], ["x1", "y1", "x2", "y2"]
EXACT = {"position_noise_m": 0, "angle_noise_deg": 0, "box_noise_share": 0}


def street(folder, **options):
    simulate(folder, boxes_only=True, **{"length_m": 600} | options)
    return folder


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv")


@given(st.integers(0, 10**6))
def test_any_80_m_holds_all_ten_categories_within_the_schema(seed):
    categories, laid = load_schema().categories, layout.lay_out(Scenario(seed=seed, defect_share=0.5))
    assets = [thing for thing in laid.things if thing.is_asset]
    assert {asset.kind for asset in assets} == set(categories)
    for asset in assets:
        category = categories[asset.kind]
        assert category.height_m[0] <= asset.size_m[2] <= category.height_m[1]
        assert all(value in ("", *category.attributes[name].values) for name, value in asset.attributes.items())
        assert (asset.attributes.get("posture") == "tilted") == (asset.lean_deg >= 8)
    assert KDTree(place(assets, laid.road).centre).query_pairs(0.3) == set()


@pytest.mark.parametrize("options", [{}, {"camera": "forward", "second_pass": True}, {"later": True}])
def test_boxes_hold_their_assets_when_read_back(tmp_path, options):
    folder = street(tmp_path / "street", **EXACT, **options)
    survey = read_survey(folder)
    seen = table(folder, "truth/observations").merge(table(folder, "truth/assets"), on=["id", "category"])
    seen = seen[seen["category"] != "street_light"]  # whose position is on the pole, at the box's very edge
    pixels = survey.project(seen["image"].map(survey.frame_of).to_numpy(), seen[XYZ].to_numpy() - survey.origin)
    xyxy = seen[XYXY].to_numpy()
    if survey.is_panorama(0):
        assert (xyxy[:, 2] > survey.cameras[0].width).any()
        pixels[:, 0] += survey.cameras[0].width * (pixels[:, 0] < xyxy[:, 0])
    assert len(seen) > 500
    assert ((pixels >= xyxy[:, :2] - 1) & (pixels <= xyxy[:, 2:] + 1)).all()


def test_the_drive_bends_climbs_and_sways(tmp_path):
    poses = table(street(tmp_path / "street"), "poses")
    travel_deg = np.degrees(np.arctan2(np.gradient(poses["x"]), np.gradient(poses["y"])))
    assert np.abs((poses["heading"] - travel_deg + 180) % 360 - 180).max() < 5
    assert np.ptp(np.unwrap(poses["heading"], period=360)) > 20
    assert poses[["z", "pitch", "roll"]].std().min() > 0.4


def test_the_faults_come_at_the_stated_rates(tmp_path):
    exact = street(tmp_path / "exact", length_m=4000, **EXACT)
    rough = street(tmp_path / "rough", length_m=4000, missed_share=0.15, false_share=0.2, position_noise_m=1.5)
    both = table(rough, "detections").merge(table(rough, "truth/observations"), "outer", ["image", *XYXY])
    assert both["score"][both["id"].notna()].isna().mean() == pytest.approx(0.15, abs=0.015)
    assert both["id"][both["score"].notna()].isna().mean() == pytest.approx(0.2, abs=0.005)
    error_m = table(rough, "poses")[XYZ] - table(exact, "poses")[XYZ]
    assert error_m.to_numpy().std() == pytest.approx(1.5, rel=0.15)
    assert read_survey(rough).position_sigma_m == 1.5
    assert table(rough, "truth/assets").equals(table(exact, "truth/assets"))


def test_a_seed_gives_the_same_bytes_and_another_seed_does_not(tmp_path):
    def content(name, seed):
        folder = street(tmp_path / name, seed=seed, length_m=100, false_share=0.1, later=True, decoys=True)
        return {path.name: path.read_bytes() for path in folder.rglob("*.csv")}

    first, other = content("first", 4), content("other", 5)
    assert first == content("again", 4)
    assert all(first[name] != other[name] for name in first)


def test_the_changes_of_a_resurvey_are_those_between_the_two_registers(tmp_path):
    earlier, later = street(tmp_path / "earlier"), street(tmp_path / "later", later=True, worn_share=0.3)
    before, after = (table(folder, "truth/assets").set_index("id") for folder in (earlier, later))
    changes = table(later, "truth/changes").set_index("id")
    having = changes.groupby(changes["cause"].fillna(changes["change"])).groups
    assert set(having["new"]) == set(after.index) - set(before.index)
    assert set(having["missing"]) == set(before.index) - set(after.index)

    shift_m = after[XYZ] - before[XYZ]
    offset_m = shift_m.loc[having["unchanged"]].mean()
    assert np.linalg.norm(offset_m) == pytest.approx(0.5, abs=0.002)
    assert (shift_m.loc[having["unchanged"]] - offset_m).abs().max(axis=None) < 0.002
    assert (changes[XYZ] + offset_m - after[XYZ]).abs().max(axis=None) < 0.002
    assert np.linalg.norm(shift_m.loc[having["moved"]] - offset_m, axis=1).min() > 1.5
    assert (after["lean_deg"] - before["lean_deg"])[having["lean"]].min() > 6
    assert after["defects"][having["wear"]].str.contains("faded|damaged").all()

    views = table(later, "truth/observations")["id"].value_counts().reindex(after.index, fill_value=0)
    assert after["hidden"].sum() >= 5
    assert views[after["hidden"] == 1].mean() < views[after["hidden"] == 0].mean() / 3
    assert (views[after["ignore"] == 1] == 0).all()


def test_decoys_make_boxes_but_are_not_assets(tmp_path):
    folder = street(tmp_path / "street", decoys=True, **EXACT)
    decoys, observations = table(folder, "truth/decoys"), table(folder, "truth/observations")
    assert set(decoys["kind"]) == {"sign_picture", "business_board", "bare_pole", "tree_guard", "lorry_plate"}
    assert not decoys["id"].isin([*observations["id"], *table(folder, "truth/assets")["id"]]).any()
    both = table(folder, "detections").merge(observations, "left", ["image", "category", *XYXY])
    assert set(both["category"][both["id"].isna()]) == set(decoys["mimics"])


@pytest.mark.parametrize(
    ("eye", "target", "blocked"),
    [
        ((-4, 0, 1), (3, 0, 0.5), True),
        ((-4, 0, 1), (-2, 0, 0.5), False),  # in front of it
        ((2, 0, 1), (5, 0, 1), False),  # with it behind the eye
        ((-4, 0, 2.4), (3, 0, 2), False),  # over its roof
        ((-4, 3, 1), (3, 3, 0.5), False),  # past its nose
    ],
)
def test_a_car_blocks_only_the_lines_through_it(eye, target, blocked):
    car = place([layout.vehicle("car", 5, 2, 0)], layout.lay_out(Scenario(length_m=10)).road)
    eye, target = (car.foot + car.world_from_thing @ point for point in (eye, target))
    assert boxes.behind_vehicles(eye, target, car).tolist() == [blocked]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"length_m": -5}, "length_m"),
        ({"length_m": 50_000}, "boxes only"),
        ({"images": False, "cloud": False}, "empty"),
        ({"boxes_only": True, "length_m": 900_000, "spacing_m": 1}, "frames"),
        ({"whu": "east", "camera": "forward"}, "panoramas"),
    ],
)
def test_impossible_options_are_refused_in_one_line(tmp_path, options, named):
    with pytest.raises(WaysideError, match=named) as refusal:
        simulate(tmp_path / "street", **options)
    assert "\n" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "poses.csv").write_text("mine")
    with pytest.raises(WaysideError, match="not empty"):
        street(tmp_path)
    assert (tmp_path / "poses.csv").read_text() == "mine"


def test_without_open3d_boxes_work_and_rendering_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(WaysideError, match=r"wayside\[open3d\]"):
        simulate(tmp_path / "rendered", length_m=10)
    assert list(tmp_path.iterdir()) == []
    assert len(read_survey(street(tmp_path / "boxes", length_m=50)).detections) > 50


def test_the_command_has_the_scenarios_options_and_defaults(tmp_path):
    from wayside.cli.simulate import simulate as command

    defaults = {name: value.default for name, value in inspect.signature(command).parameters.items()}
    assert {name: defaults[name] for name in Scenario.model_fields} == Scenario().model_dump()
    arguments = ["simulate", "--out", tmp_path, "--boxes-only", "--seed", "3", "--json"]
    done = subprocess.run(
        [sys.executable, "-c", "from wayside.cli import main; main()", *arguments], capture_output=True
    )
    assert json.loads(done.stdout)["assets"] == len(table(tmp_path, "truth/assets"))
    assert json.loads((tmp_path / "truth" / "scenario.json").read_text())["seed"] == 3
