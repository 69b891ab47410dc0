import json
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import pytest
import rasterio
from pycocotools.coco import COCO

from wayside import simulation
from wayside.core.images import crop, read_image
from wayside.knowledge_base.schema import load_schema
from wayside.simulation import layout
from wayside.simulation.drive import ORIGIN, drive
from wayside.simulation.figures.ground import ground
from wayside.simulation.render import Viewpoint, every_pixel, render, sun_direction
from wayside.simulation.scenario import Scenario
from wayside.simulation.scene import Scene, figures
from wayside.simulation.things import place
from wayside.simulation.whu import CONVENTIONS, write_whu
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey
from wayside.survey.whu_labels import CLASSES, read_whu_assets, read_whu_attributes

DEMO = Path(simulation.__file__).with_name("demo")
XYZ = ["x", "y", "z"]


def table(folder, name):
    return pd.read_csv(folder / "truth" / f"{name}.csv")


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered") / "street"
    simulate(folder, seed=816, length_m=30, image_width_px=2048, later=True, orthophoto=True, covered_share=0.5)
    return folder


@pytest.fixture(params=["fresh", "shipped"])
def either(request, street):
    return street if request.param == "fresh" else DEMO


def test_labelled_points_lie_on_their_assets_and_in_their_boxes(either):
    survey, cloud = read_survey(either), laspy.read(either / "clouds" / "000.laz")
    assets, xyz, instance = table(either, "assets").set_index("id"), cloud.xyz, np.array(cloud["Instance"])
    scanned = np.bincount(instance, minlength=assets.index.max() + 1)[assets.index] > 20
    assert scanned[assets["hidden"] == 0].mean() > 0.9  # a lorry may leave only a sliver of one
    for asset in assets[scanned].itertuples():
        own = instance == asset.Index
        assert set(cloud["Semantic"][own]) == {CLASSES.index(asset.category) + 1}
        top_m = xyz[own, 2].max() - asset.z
        assert top_m == pytest.approx(asset.height_m / 2, abs=0.7 if asset.category == "trash_bin" else 0.25)
    shares = []
    for box in table(either, "observations").itertuples():
        frame = survey.frame_of[box.image]
        column, row = survey.project(frame, xyz[instance == box.id] - survey.origin).T
        across = (column - box.x1 + 8) % survey.camera(frame).width < box.x2 - box.x1 + 16
        shares.append(np.mean(across & (row > box.y1 - 8) & (row < box.y2 + 8)))
    assert np.quantile(shares, 0.25) > 0.9


def test_sheeting_is_brighter_than_the_street_and_fades(either):
    cloud, assets = laspy.read(either / "clouds" / "000.laz"), table(either, "assets")
    signs = assets[assets["category"] == "traffic_sign"]
    brightest = signs["id"].map(lambda number: np.quantile(cloud.intensity[cloud["Instance"] == number], 0.85))
    assert brightest[signs["surface"] == "clear"].min() > 2 * np.quantile(cloud.intensity, 0.8)
    assert (brightest[signs["surface"] == "faded"] < 150).all()


def test_crops_and_coco_boxes_show_what_their_labels_say(either):
    labels, schema = table(either, "labels"), load_schema()
    assert list(labels)[:4] == ["image", "category", "group", "split"]
    assert labels.groupby("group")["split"].nunique().max() == 1
    assert set(labels["category"]) <= set(schema.categories)
    plain = labels[labels["category"].isin(["fire_hydrant", "traffic_cone", "traffic_sign"])]
    reddish = plain[plain["color"].isin(["red", "orange"]) & (plain["surface"] != "faded")]
    redness = [(read_image(either / "truth" / name) @ (1, -1, 0) > 70).mean() for name in reddish["image"]]
    assert np.median(redness) > 0.05

    coco = COCO(either / "truth" / "coco.json")
    assert len(coco.anns) == len(table(either, "observations"))
    largest = max(coco.anns.values(), key=lambda box: box["area"])
    x, y, width, height = largest["bbox"]
    image = read_image(either / "truth" / coco.imgs[largest["image_id"]]["file_name"])
    assert crop(image, (x, y, x + width, y + height), 0, wraps=True).shape[0] == pytest.approx(height, abs=2)


def test_the_orthophoto_shows_manholes_that_cars_hide_from_the_street(street):
    manholes = table(street, "assets").query("category == 'manhole' and safety == 'intact'")
    with rasterio.open(street / "orthophoto.tif") as raster:
        assert raster.crs.to_string() == read_survey(street).crs.own
        grey = raster.read(2)
        rows, columns = rasterio.transform.rowcol(raster.transform, manholes["x"], manholes["y"])
    assert len(manholes)
    for row, column in zip(rows, columns, strict=True):
        assert grey[row - 8 : row + 8, column - 8 : column + 8].std() > 6  # asphalt has about 2


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_the_whu_layout_reads_back_as_the_same_street(street, tmp_path, convention):
    write_whu(street, tmp_path, convention)
    plain, city = read_survey(street), read_survey(tmp_path)
    # Angles this small hardly tell one order of rotations from another; a wrong sign would be ten times as far out.
    assert np.abs(city.world_from_camera - plain.world_from_camera).max() < 0.005
    assets = read_whu_assets(city).astype({"id": int}).merge(table(street, "assets"), on=["id", "category"])
    assert len(assets) == table(street, "observations")["id"].nunique()
    assert np.allclose(assets[["x_x", "y_x", "z_x"]] + ORIGIN, assets[["x_y", "y_y", "z_y"]], rtol=0, atol=0.002)
    assert {"intact", "upright"} <= {
        value for one in read_whu_attributes(tmp_path) for value in one.attributes.values()
    }
    assert np.allclose(laspy.read(city.cloud_files[0]).xyz + ORIGIN, laspy.read(plain.cloud_files[0]).xyz, 0, 0.003)


@pytest.fixture(scope="module")
def busy():
    scenario = Scenario(seed=5, length_m=150, defect_share=0.6, decoys=True, drone=True, image_width_px=1536)
    laid = layout.lay_out(scenario)
    return scenario, laid, Scene([*figures(laid.things, laid.road), ground(laid.road, scenario.seed)])


def test_sound_figures_have_the_size_that_truth_states(busy):
    _, laid, scene = busy
    placed, checked = place(laid.things, laid.road), set()
    for owner, thing in enumerate(laid.things):
        if thing.is_asset and {"damaged", "full", "open", "not_working"}.isdisjoint(thing.attributes.values()):
            own = (scene.triangles[scene.owner == owner].reshape(-1, 3) - placed.foot[owner]) @ placed.world_from_thing[
                owner
            ]
            assert own[:, 2].max() == pytest.approx(thing.lift_m + thing.size_m[2], abs=0.15)
            assert own[:, 2].min() == pytest.approx(thing.lift_m, abs=0.15)
            checked.add(thing.kind)
    assert checked == set(CLASSES)


@pytest.mark.parametrize("frame", [3, -4], ids=["panorama", "drone"])
def test_refining_edges_gives_the_picture_that_every_ray_would(busy, frame):
    scenario, laid, scene = busy
    view = Viewpoint.of_frame(drive(laid.road, scenario, Path()).survey, frame)
    view = Viewpoint(
        1024, 512, lambda pixels, whole=view: whole.rays(np.add(pixels, (400, 200))), view.pixels_per_radian
    )
    sun = sun_direction(scenario.generator("sun"))
    quick, full = render(scene, view, sun, np.empty((0, 4))), every_pixel(scene, view, sun)
    assert full.std() > 15
    assert (np.abs(quick.astype(int) - full).max(axis=2) > 30).mean() < 0.003


def test_the_shipped_street_is_small_complete_and_what_its_scenario_gives():
    assert sum(path.stat().st_size for path in DEMO.rglob("*") if path.is_file()) < 8e6
    assets = table(DEMO, "assets")
    assert set(assets["category"]) == set(CLASSES)
    assert {"tilted", "faded", "damaged", "open", "overflowing"} <= set(assets["defects"].str.split(";").explode())
    laid = layout.lay_out(Scenario(**json.loads((DEMO / "truth" / "scenario.json").read_text())))
    centres = place([thing for thing in laid.things if thing.is_asset], laid.road).centre
    assert np.allclose(centres + ORIGIN, assets[XYZ], rtol=0, atol=0.002)
