import csv
import json
from xml.etree import ElementTree

import laspy
import numpy as np
import pyogrio
import pytest
import shapely
from pycocotools.coco import COCO

from tests.inventory.streets import UTM, asset, body, drive, record, with_crop
from wayside.core.errors import WaysideError
from wayside.core.images import read_image
from wayside.core.records import Observation, Status
from wayside.inventory.exports import export
from wayside.inventory.outputs import write_outputs
from wayside.inventory.privacy import shareable_crop, shareable_frame


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    hydrant = asset("fire_hydrant", 0, 0, note='=HYPERLINK("x")', depth="-1.5")
    sign = asset("traffic_sign", 10, note="-2+3")
    sign.observations = [Observation(image="3.jpg", xyxy=(390, 50, 415, 70))]
    survey = drive(folder / "first", points=[body(sign)])
    count = len(laspy.read(survey.cloud_files[0]))
    (folder / "out").mkdir()
    np.save(folder / "out" / "sign.index.npy", np.arange(count - len(body(sign)), count))
    sign.points = "sign.npy"
    others = [asset("traffic_cone", 20), asset("trash_bin", 30, status=Status.REJECTED)]
    return record(folder / "out", survey, [hydrant, sign, *others])


def test_csv_is_safe_in_a_spreadsheet_and_takes_other_field_names(inventory):
    with export(inventory, "csv", fields={"id": "ASSET_NO", "crop": ""}).open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["ASSET_NO"] for row in rows] == ["FH-001", "TS-001", "TC-001"]
    assert (rows[0]["note"], rows[0]["depth"], rows[1]["note"]) == ('\'=HYPERLINK("x")', "-1.5", "'-2+3")
    assert "crop" not in rows[0]


def test_geopackage_is_in_the_survey_s_system_or_a_chosen_one(inventory):
    write_outputs(inventory)
    meta, _, points, _ = pyogrio.raw.read(inventory.folder / "inventory.gpkg")
    assert (meta["crs"], len(points)) == ("EPSG:32610", 4)
    assert shapely.from_wkb(points[1]).coords[0] == pytest.approx(UTM + np.array([10, 6, 2.6]))
    meta, _, points, _ = pyogrio.raw.read(export(inventory, "GeoPackage", crs="4326"))
    assert meta["crs"] == "EPSG:4326"
    assert shapely.from_wkb(points[0]).x == pytest.approx(-123)  # the zone's central meridian


def test_equal_inventories_give_equal_files(inventory):
    def contents():
        write_outputs(inventory)
        return [(inventory.folder / name).read_bytes() for name in ("inventory.gpkg", "report.html", "assets.csv")]

    assert contents() == contents()


def test_geojson_and_osm_are_in_wgs84(inventory):
    feature = json.loads(export(inventory, "geojson").read_text())["features"][0]
    assert feature["geometry"]["coordinates"][:2] == pytest.approx([-123, 36.144718], abs=1e-6)
    osm = ElementTree.parse(export(inventory, "osm")).getroot()
    assert osm.get("upload") == "never"
    assert [(node.get("id"), node[0].get("k")) for node in osm] == [("-1", "emergency"), ("-2", "traffic_sign")]
    assert (osm[0].get("lon"), osm[0].get("lat")) == ("-123.0000000", "36.1447181")


@pytest.mark.parametrize("format", ["geojson", "osm"])
def test_a_local_frame_has_no_place_on_earth(tmp_path, format):
    local = record(tmp_path / "out", drive(tmp_path / "first", crs=None), [asset("manhole", 1)])
    with pytest.raises(WaysideError, match="local frame"):
        export(local, format)


def test_coco_splits_a_box_at_the_seam(inventory):
    coco = COCO(export(inventory, "coco"))
    boxes = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(catNms=["traffic_sign"])))
    assert [box["bbox"] for box in boxes] == [[390, 50, 10, 20], [0, 50, 15, 20]]
    assert coco.imgs[boxes[0]["image_id"]]["file_name"] == "3.jpg"


def test_laz_labels_exactly_the_asset_s_points(inventory):
    path = export(inventory, "laz")
    cloud = laspy.read(path)
    assert cloud.header.parse_crs().to_epsg() == 32610
    labelled = cloud.xyz[cloud["Instance"] == 1] - UTM
    assert labelled == pytest.approx(body(asset("traffic_sign", 10)), abs=0.002)
    assert np.array_equal(cloud["Semantic"], cloud["Instance"])
    assert path.with_suffix(".instances.csv").read_text().splitlines()[1] == "1,1,TS-001,traffic_sign"


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("dxf", {}, "Choose from"),
        ("csv", {"fields": {"id": "X"}}, "Two fields"),
        ("csv", {"fields": {"colour": "c"}}, "No field"),
        ("gpkg", {"crs": "EPSG:0"}, "not a coordinate system"),
        ("gpkg", {"crs": "EPSG:27700"}, "not made for"),
        ("geojson", {"crs": "EPSG:32610"}, "applies only"),
        ("coco", {"images": True}, "no images"),
    ],
)
def test_a_bad_request_is_refused(inventory, format, options, message):
    with pytest.raises(WaysideError, match=message):
        export(inventory, format, **options)


def test_an_export_cannot_take_the_database_s_place(inventory):
    with pytest.raises(WaysideError, match=r"End it with \.csv"):
        export(inventory, "csv", inventory.folder / "inventory.db")


def test_a_crop_keeps_only_the_asset_sharp(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (240, 120, 3), np.uint8)
    (view,) = with_crop(asset("traffic_sign", 1), tmp_path, noise).views
    plate, pole = (np.asarray(shareable_crop(tmp_path, view, height_m)) for height_m in (None, 8))
    assert np.array_equal(plate[40:200, 20:100], noise[40:200, 20:100])
    assert max(plate[:38].std(), plate[:, 102:].std(), pole[150:].std()) < noise.std() / 8
    assert np.array_equal(pole[40:145, 20:100], noise[40:145, 20:100])


def test_a_frame_loses_its_vehicles_and_keeps_its_signs(shared_data):
    image = read_image(sorted((shared_data / "surveys" / "palo-alto" / "images").rglob("*.jpg"))[0])
    # The first frame has a white car ahead, a dark one on the right, and sky above.
    altered = (np.asarray(shareable_frame(image, np.array([[1000, 500, 1100, 600]]))) != image).any(axis=2)
    assert altered[550:630, 560:700].mean() > 0.9
    assert altered[610:680, 1000:1100].mean() > 0.9
    assert not altered[500:600, 1000:1100].any()
    assert not altered[:300].any()


def test_a_file_of_the_users_own_is_replaced_only_when_asked(inventory, tmp_path):
    own = tmp_path / "register.csv"
    own.write_text("years of work")
    with pytest.raises(WaysideError, match="--overwrite"):
        export(inventory, "csv", own)
    assert own.read_text() == "years of work"
    assert "FH-001" in export(inventory, "csv", own, overwrite=True).read_text()
    assert export(inventory, "csv") == export(inventory, "csv")
