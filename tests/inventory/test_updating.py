import dataclasses
import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.inventory.streets import SCHEMA, UTM, asset, block, body, changes, drive, record
from wayside.agents.perception.candidates import save_candidates
from wayside.agents.updating.pairing import Places, same_place, systematic_offsets
from wayside.core.errors import WaysideError
from wayside.core.records import Check, Measurement, Status, Support
from wayside.inventory.register import import_register
from wayside.survey.coordinates import convert
from wayside.survey.fingerprint import fingerprint


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def first(tmp_path):
    return drive(tmp_path / "first")


@pytest.fixture
def second(tmp_path):
    return drive(tmp_path / "second")


def test_a_first_survey_numbers_believed_assets_first_and_states_no_change(out, first):
    ghost = asset("street_light", 1, status=Status.REJECTED)
    inventory = record(out, first, [ghost, asset("street_light", 9), asset("fire_hydrant", 5)])
    assert changes(inventory) == {"SL-002": "", "SL-001": "", "FH-001": ""}
    assert inventory.asset("SL-002").status == Status.REJECTED
    assert inventory.route()[-1] == pytest.approx(UTM + np.array([40, 0, 2.4]))


def test_a_stored_survey_changes_nothing_when_fed_again(out, first, second):
    record(out, first, [asset("fire_hydrant", 5)])
    revision = record(out, second, [asset("fire_hydrant", 5)]).revision
    assert record(out, second, [asset("fire_hydrant", 5)]).revision == revision
    assert record(out, first, [asset("trash_bin", 9)]).revision == revision


def test_each_kind_of_change_is_told_apart(out, first, tmp_path):
    kept, overlooked = asset("fire_hydrant", 2), asset("cylindrical_bollard", 6)
    gone, hidden, plate = asset("cylindrical_bollard", 10), asset("fire_hydrant", 34), asset("traffic_sign", 14)
    before = [kept, overlooked, gone, hidden, plate, asset("trash_bin", 18), asset("street_light", 22, lean=0.5)]
    record(out, first, [*before, asset("street_light", 400), asset("manhole", 8, 2)])

    found = [kept, asset("trash_bin", 18, 8), asset("street_light", 23.2, lean=17), asset("traffic_sign", 2, 10)]
    post, lorry = block((14, 6.05, 0), (14, 6.05, 3)), block((27, 5, 0.3), (41, 5, 3.5))
    later = drive(tmp_path / "later", points=[*map(body, [*found, overlooked]), post, lorry])
    inventory = record(out, later, found)

    assert changes(inventory) == {
        "FH-001": "unchanged",
        "B-001": "not_seen",  # the detector missed it, but its points are there
        "B-002": "missing",
        "FH-002": "not_seen",  # behind the lorry
        "TS-001": "missing",  # its post is left
        "TB-001": "moved",
        "SL-001": "changed",  # the lean carried its centre more than a metre
        "SL-002": "not_seen",  # off the route
        "MH-001": "not_seen",
        "TS-002": "new",
    }
    assert "hidden" in inventory.history("FH-002")[-1].reasons[0]

    assert changes(record(out, drive(tmp_path / "third"), found))["B-002"] == "missing"
    assert changes(record(out, drive(tmp_path / "fourth"), [*found, gone]))["B-002"] == "new"


def test_a_plate_that_was_overlooked_on_a_wall_or_over_another_is_not_missing(out, first, tmp_path):
    on_wall, lower, upper = asset("traffic_sign", 5), asset("traffic_sign", 20, z=2), asset("traffic_sign", 20, z=2.75)
    record(out, first, [on_wall, lower, upper])
    wall, post = block((3, 6, 0), (8, 6, 4)), block((20, 6.05, 0), (20, 6.05, 3))
    inventory = record(out, drive(tmp_path / "later", points=[wall, post, body(lower), body(upper)]), [lower])
    assert changes(inventory) == {"TS-001": "not_seen", "TS-002": "unchanged", "TS-003": "not_seen"}


def test_nothing_is_missing_without_a_cloud(out, first, second):
    record(out, first, [asset("fire_hydrant", 5)])
    assert changes(record(out, second, [])) == {"FH-001": "not_seen"}


@pytest.mark.parametrize(
    ("before", "after", "model", "expected"),
    [
        ({"condition": "intact"}, {"condition": "damaged"}, "first", "changed"),
        ({"condition": "intact"}, {"condition": "damaged"}, "second", "unchanged"),
        ({"condition": "intact"}, {"condition": "damaged", "confidence": 0.7}, "first", "unchanged"),
        ({"condition": "intact"}, {"condition": "?damaged"}, "first", "unchanged"),
        ({"condition": "?intact"}, {"condition": "damaged"}, "first", "unchanged"),
        ({"state": "on"}, {"state": "off"}, "first", "unchanged"),
        ({"posture": "upright", "lean": 4.6}, {"posture": "tilted", "lean": 5.4}, "first", "unchanged"),
        ({"lean": 1}, {"lean": 9}, "second", "changed"),
    ],
)
def test_what_counts_as_changed(out, first, second, before, after, model, expected):
    record(out, first, [asset("street_light", 5, **before)])
    assert changes(record(out, second, [asset("street_light", 5, **after)], models={"vlm": model})) == {
        "SL-001": expected
    }


def test_a_lasting_finding_outlives_a_survey_that_cannot_tell(out, first, second):
    record(out, first, [asset("street_light", 5, condition="damaged", state="on")])
    attributes = record(out, second, [asset("street_light", 5, condition="?intact")]).asset("SL-001").attributes
    assert (attributes["condition"].value, attributes["condition"].sources) == ("damaged", ["survey 1"])
    assert "state" not in attributes


def test_a_doubtful_newcomer_is_rejected_only_where_an_earlier_drive_found_the_rest(out, first, second):
    def doubtful(category, x, confidence):
        return asset(category, x, -6, status=Status.REVIEW).model_copy(update={"confidence": confidence})

    row = [asset("fire_hydrant", 2 * number) for number in range(20)]
    record(out, first, row)
    newcomers = [("fire_hydrant", 5, 0.6), ("fire_hydrant", 9, 0.97), ("fire_hydrant", 900, 0.6), ("trash_bin", 5, 0.6)]
    table = record(out, second, [*row, *(doubtful(*each) for each in newcomers)]).table()
    assert table["status"].tolist()[20:] == ["rejected", "review", "review", "review"]


def in_review(found, doubts=(), **support):
    checks = [Check(name=name, outcome="doubt", reason="") for name in doubts]
    return found.model_copy(update={"status": Status.REVIEW, "checks": checks, "support": Support(**support)})


def scanned(found, width_m, height_m):
    sizes = {"width_m": Measurement(value=width_m, sigma=0.05), "height_m": Measurement(value=height_m, sigma=0.05)}
    return found.model_copy(update={"measurements": found.measurements | sizes})


@pytest.mark.parametrize(
    ("doubts", "support", "expected"),
    [
        (["evidence"], {"boxes": 0.7, "ray_misfit": 1}, "missing"),
        (["rays"], {"boxes": 0.7, "shape": 0.9}, "missing"),
        (["rays"], {"boxes": 0.7, "shape": 0}, "not_seen"),  # one box, which may have landed on a parked car
        (["state"], {"boxes": 0.99}, "missing"),  # a doubt about an attribute
        (["evidence", "size"], {"boxes": 0.7, "ray_misfit": 1}, "not_seen"),
    ],
)
def test_an_asset_in_review_is_missing_only_if_the_cloud_had_shown_it(out, first, tmp_path, doubts, support, expected):
    record(out, first, [in_review(asset("fire_hydrant", 15, state="in_use"), doubts, **support)])
    assert changes(record(out, drive(tmp_path / "later", points=[]), [])) == {"FH-001": expected}


@pytest.mark.parametrize("imported", [False, True])
def test_a_newcomer_with_one_box_is_kept_only_if_the_cloud_shows_its_shape(out, first, second, tmp_path, imported):
    row = [asset("fire_hydrant", 2 * number) for number in range(20)]
    if imported:
        import_rows(out, tmp_path, row)
    else:
        record(out, first, row)
    lone = [in_review(asset("fire_hydrant", x, -6), boxes=0.9, shape=shape) for x, shape in ((5, 0), (15, 0.8))]
    table = record(out, second, [*row, *lone]).table()
    assert table["status"].tolist()[20:] == ["rejected", "review"]


def test_what_an_earlier_survey_saw_but_overlooked_is_not_new(out, first, second):
    save_candidates(out, fingerprint(first).whole, "0_0", [asset("trash_bin", 10), asset("cylindrical_bollard", 20)])
    record(out, first, [])
    found = [scanned(asset("trash_bin", x), 0.6, 1) for x in (10.1, 20, 30)]
    assert list(changes(record(out, second, found)).values()) == ["unchanged", "new", "new"]


def test_one_box_on_nothing_is_not_where_an_asset_moved_to(out, first, tmp_path):
    record(out, first, [asset("fire_hydrant", 15)])
    ghost = in_review(asset("fire_hydrant", 18), boxes=0.9, shape=0)
    assert changes(record(out, drive(tmp_path / "later", points=[]), [ghost]))["FH-001"] == "missing"


@pytest.mark.parametrize(
    ("newcomers", "expected"),
    [
        ([(2.4, 0.6)], ["moved"]),
        ([(2.4, 0.75)], ["missing", "new"]),
        ([(1.8, 0.75), (-2.4, 0.6)], ["moved", "new"]),
    ],
)
def test_sizes_tell_a_moved_sign_from_a_new_one_beside_its_place(out, first, tmp_path, newcomers, expected):
    rest = [scanned(asset("traffic_sign", 3 * n, -1), 0.5 + n / 30, 0.5 + n / 30) for n in range(12)]
    record(out, first, [*rest, scanned(asset("traffic_sign", 20, 8), 0.6, 0.6)])
    found = [scanned(asset("traffic_sign", 20 + dx, 8), side_m, side_m) for dx, side_m in newcomers]
    inventory = record(out, drive(tmp_path / "later", points=[*map(body, found)]), [*rest, *found])
    assert list(changes(inventory).values())[12:] == expected
    assert inventory.asset("TS-013").measured("width_m") == 0.6


def test_a_leaning_column_that_moved_is_not_taken_to_have_stayed(out, first, tmp_path):
    record(out, first, [asset("street_light", 20, lean=12)])
    over_old_place = block((20.3, 6, 1), (20.3, 6, 3))
    later = drive(tmp_path / "later", points=[over_old_place])
    assert changes(record(out, later, [asset("street_light", 21.7, lean=12)])) == {"SL-001": "moved"}


def test_a_car_beside_a_lamps_place_does_not_hide_that_it_is_gone(out, first, tmp_path):
    record(out, first, [asset("street_light", 20)])
    car = block((18, 4, 0.3), (22, 5.7, 1.4))
    assert changes(record(out, drive(tmp_path / "later", points=[car]), [])) == {"SL-001": "missing"}


def test_a_place_on_the_edge_of_the_scanners_shadow_is_not_seen(out, first, tmp_path):
    record(out, first, [asset("fire_hydrant", 15, 12.05), asset("fire_hydrant", 25, 11)])  # the cloud ends at 12
    inventory = record(out, drive(tmp_path / "later", points=[]), [])
    assert changes(inventory) == {"FH-001": "not_seen", "FH-002": "missing"}


def test_a_plate_behind_a_lorry_is_not_missing_though_far_stations_see_past_it(out, first, tmp_path):
    record(out, first, [asset("traffic_sign", 20, 13), asset("traffic_sign", 5, 13)])  # over unscanned ground
    lorry = block((18, 10, 0.3), (22, 10, 3.5))
    inventory = record(out, drive(tmp_path / "later", points=[lorry]), [])
    assert changes(inventory) == {"TS-001": "not_seen", "TS-002": "missing"}
    assert "shadow" in inventory.history("TS-001")[-1].reasons[0]


def import_rows(out, folder, assets, scatter_m=0.0):
    xyz = [np.add(each.position, (0, scatter_m * (-1) ** number, 0)) for number, each in enumerate(assets)]
    rows = ["R{},{},{},{},{}".format(number, each.category, *xyz[number]) for number, each in enumerate(assets)]
    (folder / "register.csv").write_text("\n".join(["id,category,x,y,z", *rows]))
    import_register(folder / "register.csv", out, SCHEMA)


@pytest.mark.parametrize(("scatter_m", "expected"), [(0, "missing"), (0.5, "not_seen")])
def test_a_listed_place_is_searched_as_widely_as_the_register_scatters(out, tmp_path, scatter_m, expected):
    row = [asset("fire_hydrant", 5 * number, 3) for number in range(8)]
    import_rows(out, tmp_path, [*row, asset("cylindrical_bollard", 22, 8)], scatter_m)
    something = block((21.8, 8.8, 0.2), (22.2, 8.8, 2))
    assert changes(record(out, drive(tmp_path / "later", points=[something]), row))["R8"] == expected


def test_a_listed_posture_is_set_against_the_measured_lean(out, first, tmp_path):
    register = tmp_path / "register.csv"
    register.write_text(f"id,category,x,y,posture\nL1,street_light,{UTM[0] + 5},{UTM[1] + 6},upright\n")
    import_register(register, out, SCHEMA)
    inventory = record(out, first, [asset("street_light", 5, lean=9, posture="tilted")])
    assert inventory.change_reasons() == {"L1": ["Its posture went from upright to tilted: its lean is 9.0°."]}


def test_an_offset_larger_than_the_gap_between_bollards_is_removed(out, first, second):
    def street(dx, dy):
        row = [asset("cylindrical_bollard", x + dx, 6 + dy) for x in np.arange(0, 15, 1.5)]
        return row + [asset(name, 20 + dx, 6 + dy) for name in ("fire_hydrant", "trash_bin", "street_light")]

    before = record(out, first, street(0, 0)).table()
    inventory = record(out, second, street(1.7, -0.4))
    assert set(changes(inventory).values()) == {"unchanged"}
    assert inventory.surveys()[-1].offset_m == pytest.approx((1.7, -0.4, 0))
    assert inventory.table()["x"].to_numpy() == pytest.approx(before["x"].to_numpy(), abs=1e-6)


@given(seed=st.integers(0, 10**6), drift_m=st.floats(0, 3))
def test_assets_pair_up_under_an_offset_that_drifts_along_the_drive(seed, drift_m):
    random = np.random.default_rng(seed)
    x = np.cumsum(random.uniform(9, 20, 150))
    shift = random.uniform(-1, 1) + drift_m * x / x[-1] + random.normal(0, 0.05, len(x))
    old, new = (Places.of_survey(asset("fire_hydrant", each) for each in along) for along in (x, x + shift))
    assert same_place(old, new.less(systematic_offsets(old, new))) == {number: number for number in range(len(x))}


def test_replacing_a_survey_keeps_its_ids_and_never_reuses_a_dropped_one(out, first, second, tmp_path):
    record(out, first, [asset("fire_hydrant", 5)])
    record(out, second, [asset("trash_bin", 10), asset("trash_bin", 20)])
    mended = [asset("trash_bin", 35), asset("trash_bin", 10.2), asset("fire_hydrant", 5)]
    inventory = record(out, drive(tmp_path / "mended"), mended, replace=True)
    assert [entry.name for entry in inventory.surveys()] == ["first", "mended"]
    assert changes(inventory) == {"FH-001": "unchanged", "TB-001": "new", "TB-003": "new"}


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
def test_a_survey_takes_over_a_register_with_its_ids_and_columns(out, tmp_path, crs):
    x, y, _ = convert(UTM + np.array([5.3, 6, 0]), "EPSG:32610", crs or "EPSG:32610")
    register = tmp_path / "register.csv"
    register.write_text(f"id,category,x,y,owner\nTS-007,Traffic Sign,{x},{y},county\n")
    import_register(register, out, SCHEMA, crs=crs)
    # The same projection on another datum.
    survey = drive(tmp_path / "first", crs="EPSG:26910")
    inventory = record(out, survey, [asset("traffic_sign", 5), asset("traffic_sign", 30)], replace=True)
    assert changes(inventory) == {"TS-007": "unchanged", "TS-008": "new"}
    assert inventory.asset("TS-007").attributes["owner"].value == "county"
    assert inventory.crs.own == "EPSG:26910"


def test_a_survey_in_an_unrelated_frame_is_refused_and_nothing_is_stored(out, first, tmp_path):
    inventory = record(out, first, [asset("fire_hydrant", 5)])
    with pytest.raises(WaysideError, match="local frame"):
        record(out, drive(tmp_path / "local", crs=None, origin=np.zeros(3)), [])
    assert len(inventory.surveys()) == 1


def test_an_older_survey_of_the_same_street_is_refused(out, first, second):
    revision = record(out, first, [asset("fire_hydrant", 5)]).revision
    older = dataclasses.replace(second, date=first.date - datetime.timedelta(days=1))
    with pytest.raises(WaysideError, match="before the inventory's last survey"):
        record(out, older, [asset("fire_hydrant", 5)])
    assert record(out, older, [asset("trash_bin", 900)]).revision == revision + 1
