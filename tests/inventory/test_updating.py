import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.inventory.streets import SCHEMA, UTM, asset, block, body, changes, drive, record
from wayside.agents.updating.pairing import Places, same_place, systematic_offsets
from wayside.core.errors import WaysideError
from wayside.core.records import Status
from wayside.inventory.register import import_register
from wayside.survey.coordinates import convert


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


def test_an_asset_that_was_never_verified_is_never_missing(out, first, tmp_path):
    record(out, first, [asset("fire_hydrant", 5, status=Status.REVIEW), asset("fire_hydrant", 15)])
    assert changes(record(out, drive(tmp_path / "later", points=[]), [])) == {"FH-001": "not_seen", "FH-002": "missing"}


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
