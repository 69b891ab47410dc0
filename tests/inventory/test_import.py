import json

import numpy as np
import pyogrio
import pytest
import shapely
from typer.testing import CliRunner

from tests.inventory.streets import SCHEMA, asset, drive, record
from wayside.cli import app
from wayside.core.errors import WaysideError
from wayside.core.tables import read_table
from wayside.inventory.register import import_register
from wayside.inventory.store import Inventory


def test_the_command_maps_columns_and_categories_and_keeps_the_rest(tmp_path):
    register = tmp_path / "register.csv"
    register.write_text(
        "Asset No;Kind;Easting;Northing;Height_m;Condition;Owner;Status\n"
        "007;LC;500000,5;4000000;8,5;Intact;county;in use\n"
        "8;Bench;500010;4000000;;;;\n"
    )
    options = ["--column", "id=Asset No", "--column", "category=kind", "--category", "LC=lamp post", "--crs", "32610"]
    result = CliRunner().invoke(app, ["import", str(register), "--out", str(tmp_path / "out"), *options])
    assert result.exit_code == 0, result.exception
    table = read_table(tmp_path / "out" / "assets.csv")
    assert list(table)[:7] == ["id", "category", "x", "y", "z", "status", "change"]
    wanted = ["id", "category", "x", "height_m", "condition", "owner", "register_status", "change"]
    assert table[wanted].to_numpy().tolist() == [
        ["007", "street_light", "500000.5", "8.5", "intact", "county", "in use", ""],
        ["8", "bench", "500010.0", "", "", "", "", ""],
    ]


def test_a_value_that_the_schema_lacks_is_kept_and_pointed_out(tmp_path):
    (tmp_path / "r.csv").write_text("id,category,x,y,z,condition\n1,sign,0,0,2,Poor\n2,sign,9,0,2,INTACT")
    inventory = import_register(tmp_path / "r.csv", tmp_path / "out", SCHEMA)
    assert inventory.table()["condition"].tolist() == ["Poor", "intact"]
    (note,) = inventory.surveys()[0].notes
    assert "'Poor'" in note


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson"])
def test_gis_layers_bring_their_coordinate_system(tmp_path, suffix):
    path = tmp_path / f"hydrants{suffix}"
    points = shapely.to_wkb(shapely.points([[1.44, 43.6], [1.441, 43.6]]))
    fields = [np.array([17.0, 18.0]), np.array(["Red", None], object)]
    pyogrio.raw.write(str(path), points, fields, ["REF", "COLOUR"], geometry_type="Point", crs="EPSG:4326")
    inventory = import_register(path, tmp_path / "out", SCHEMA, {"id": "REF"}, {"*": "hydrant"})
    table = inventory.table()
    assert table[["id", "category", "color"]].to_numpy().tolist() == [
        ["17", "fire_hydrant", "red"],
        ["18", "fire_hydrant", ""],
    ]
    assert np.diff(table["x"])[0] == pytest.approx(80.7, abs=0.2)
    assert inventory.crs.to_own(np.array(inventory.asset("17").position))[:2] == pytest.approx([1.44, 43.6])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,category,x,y\n1,manhole,0,0\n1,manhole,5,5", "line 3 repeats the id 1"),
        ("a.csv", "id,category,x,y\n1,manhole,0,0\n,manhole,5,5", "line 3 has no id"),
        ("a.csv", "id,category,x,y\n1,manhole,east,0", "line 2 has 'east' under x"),
        ("a.csv", "id,category,x,y\n1,manhole,1e300,0", "nowhere on Earth"),
        ("a.csv", "id,kind,x,y\n1,manhole,0,0", "--column category=NAME"),
        ("a.csv", "id,category,lon,lat\n1,manhole,500000,4000000", "--crs"),
        ("a.csv", "id,category,x,y\n", "no assets"),
        ("a.gpkg", "not a database", "cannot be read"),
        ("a.geojson", json.dumps({"type": "Feature", "properties": {"id": "1"}, "geometry": None}), "no position"),
    ],
)
def test_a_bad_register_is_named_and_makes_no_inventory(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(WaysideError, match=message):
        import_register(tmp_path / name, tmp_path / "out", SCHEMA)
    assert not Inventory.exists(tmp_path / "out")


def test_registers_add_up_until_the_first_survey(tmp_path):
    def register(asset_id, x=500_000):
        (tmp_path / "r.csv").write_text(f"id,category,x,y\n{asset_id},manhole,{x},4000000")
        return import_register(tmp_path / "r.csv", tmp_path / "out", SCHEMA)

    assert register("a").revision == register("a").revision
    assert register("b").ids() == ["a", "b"]
    with pytest.raises(WaysideError, match="has an asset b already"):
        register("b", 500_009)
    record(tmp_path / "out", drive(tmp_path / "first"), [asset("trash_bin", 5)])
    with pytest.raises(WaysideError, match="holds surveys"):
        register("c")
