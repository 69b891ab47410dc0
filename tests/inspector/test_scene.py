import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wayside.inventory.query import Unanswerable
from wayside.inventory.query_engine import run_query
from wayside.inventory.scene import Scene
from wayside.inventory.store import Inventory
from wayside.simulation.questions import QUERY


def scene_of(street, route=((-10, 0), (100, 0)), xy=None):
    inventory = Inventory(street)
    table = inventory.table()
    if xy is not None:
        table[["x", "y"]] = xy
    return Scene(table, inventory.schema, inventory.crs, np.array(route, float).reshape(-1, 2))


def related(kind, asset_id):
    return QUERY.validate_python({"op": "list", "of": {"relations": [{"kind": kind, "to": {"ids": [asset_id]}}]}})


@pytest.mark.parametrize(
    ("kind", "asset_id", "expected"),
    [
        ("same_pole", "SL-1", ["TS-1", "TS-2"]),
        ("above", "TS-2", ["SL-1", "TS-1"]),
        ("below", "TS-1", ["TS-2"]),
        ("after", "SL-2", ["TB-2", "TC-1"]),
        ("before", "TB-1", ["SL-1", "TS-1", "TS-2"]),
        ("opposite_side", "SL-2", ["SL-1", "TS-1", "TS-2", "TB-1", "TB-2"]),
        ("north", "SL-1", ["TB-1"]),
        ("within", "TB-2", ["SL-2", "MH-1", "TC-1"]),
    ],
)
def test_links(street, kind, asset_id, expected):
    assert run_query(scene_of(street), related(kind, asset_id)).asset_ids == expected


def test_sides_follow_the_direction_of_the_drive(street):
    side = QUERY.validate_python({"op": "value", "of": {"ids": ["SL-1"]}, "field": "side"})
    assert run_query(scene_of(street), side).value == "left"
    assert run_query(scene_of(street, ((100, 0), (-10, 0))), side).value == "right"
    with pytest.raises(Unanswerable, match="no drive"):
        run_query(scene_of(street, ()), related("after", "SL-1"))


@given(
    xy=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=10, max_size=10),
    targets=st.sets(st.integers(0, 9), min_size=1),
    radius_m=st.integers(0, 5),
)
def test_neighbours_agree_with_brute_force_even_where_assets_coincide(street, xy, targets, radius_m):
    scene, rows, targets = scene_of(street, xy=np.array(xy, float)), np.arange(10), np.array(sorted(targets))
    gaps = np.linalg.norm(scene.xy[:, None] - scene.xy[targets], axis=2)
    gaps[rows[:, None] == targets] = np.inf
    distances_m, nearest = scene.nearest(rows, targets)
    np.testing.assert_allclose(distances_m, gaps.min(axis=1))
    assert (nearest != rows)[np.isfinite(distances_m)].all()
    assert (scene.neighbours(rows, targets, radius_m) == (gaps <= radius_m).sum(axis=1)).all()
    assert (scene.related(rows, "within", targets, radius_m, 2) == ((gaps <= radius_m).sum(axis=1) >= 2)).all()


def test_a_value_that_cannot_exist_is_refused_rather_than_counted_as_none(street):
    query = QUERY.validate_python({"op": "count", "of": {"where": [{"field": "fullness", "values": ["brimming"]}]}})
    with pytest.raises(Unanswerable, match="It can be"):
        run_query(scene_of(street), query)
