import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.inventory.streets import UTM, asset, changes, drive, record
from wayside.core.errors import WaysideError
from wayside.core.records import Measurement, Status
from wayside.inventory import review
from wayside.inventory.entries import HistoryEntry
from wayside.inventory.ledger import writing
from wayside.inventory.outputs import write_outputs
from wayside.inventory.store import Inventory


def street():
    return [
        asset("traffic_sign", 5, condition="intact"),
        asset("traffic_sign", 5.4),
        asset("cylindrical_bollard", 10, status=Status.REVIEW, color="red"),
        asset("trash_bin", 15, fullness="full"),
    ]


@pytest.fixture
def first(tmp_path):
    return drive(tmp_path / "first")


@pytest.fixture
def inventory(tmp_path, first):
    return record(tmp_path / "out", first, street())


def test_an_inventory_of_format_1_still_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "inventory.db")) as connection:
        connection.executescript(Path(__file__).with_name("format-1.sql").read_text(encoding="utf-8"))
    inventory = Inventory(tmp_path)
    sign = inventory.asset("TS-001")
    assert (sign.attributes["condition"].value, sign.change, len(sign.observations)) == ("damaged", "changed", 1)
    assert [entry.survey for entry in inventory.history("TS-001")] == [1, 2]
    assert [(each.kind, each.who) for each in inventory.corrections()] == [("accept", "depot"), ("add", "depot")]
    assert inventory.work_orders()[0].asset_id == "TS-001"
    write_outputs(inventory)
    assert changes(record(tmp_path, drive(tmp_path / "third"), [asset("traffic_sign", 5)]))["TS-001"] == "unchanged"


def test_a_newer_format_is_refused(inventory):
    with closing(sqlite3.connect(inventory.folder / "inventory.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(WaysideError, match=r"format 99.*Upgrade"):
        Inventory(inventory.folder)


@pytest.mark.parametrize("content", [b"", b"some other file" * 100])
def test_another_file_is_refused_and_left_alone(tmp_path, content):
    (tmp_path / "inventory.db").write_bytes(content)
    with pytest.raises(WaysideError, match="backup"):
        Inventory(tmp_path, create=True)
    assert (tmp_path / "inventory.db").read_bytes() == content


def test_readers_see_nothing_of_a_write_that_is_under_way_or_fails(inventory):
    before = changes(inventory)
    with pytest.raises(KeyboardInterrupt), writing(inventory) as ledger:
        ledger.put_history([HistoryEntry(survey=1, asset_id="TS-001", change="missing")])
        assert changes(ledger.inventory)["TS-001"] == "missing"
        assert changes(Inventory(inventory.folder)) == before
        raise KeyboardInterrupt
    assert changes(inventory) == before


def test_the_table_tells_unknown_from_not_applicable(tmp_path, first):
    unmeasurable = asset("manhole", 1, safety="?missing")
    unmeasurable.measurements["lean_deg"] = Measurement(value=float("nan"))
    inventory = record(tmp_path / "out", first, [unmeasurable, asset("traffic_sign", 5, surface="faded")])
    columns = inventory.table()[["safety", "surface", "defects", "suspected"]]
    assert columns.to_numpy().tolist() == [["unknown", "", "", "open"], ["", "faded", "faded", ""]]
    assert inventory.asset("MH-001").measured("lean_deg") is None


@pytest.mark.parametrize("how", ["rerun", "replace", "later"])
def test_corrections_survive(inventory, first, tmp_path, how):
    review.correct(inventory, "TS-001", "depot", {"condition": "Damaged"}, position=tuple(UTM))
    review.merge(inventory, "TS-002", "TS-001", "depot")
    review.correct(inventory, "B-001", "depot", category="hydrant")
    review.accept(inventory, "B-001", "depot")
    review.reject(inventory, "TB-001", "depot", "A private bin.")
    added = review.add(inventory, "manhole", tuple(UTM + 3), "depot", {"safety": "broken"})

    survey = first if how == "rerun" else drive(tmp_path / "second")
    record(inventory.folder, survey, street()[2::-1], replace=how == "replace")

    table = inventory.table().set_index("id")
    assert len(table) == 5
    assert table.loc["TS-001", ["condition", "x", "boxes"]].tolist() == ["damaged", UTM[0], 2]
    assert table.loc["B-001", ["category", "status"]].tolist() == ["fire_hydrant", "verified"]
    assert table.loc[["TS-002", "TB-001"], "status"].tolist() == ["rejected", "rejected"]
    assert table.loc[added, ["safety", "source"]].tolist() == ["broken", "person"]
    assert "changed" not in set(table["change"])
    assert inventory.history("TS-001")[-1].asset.attributes["condition"].value == "intact"


def test_a_correction_does_not_hide_what_happens_later(inventory, tmp_path):
    review.correct(inventory, "TS-001", "depot", {"condition": "intact"})
    review.correct(inventory, "TB-001", "depot", {"fullness": "empty"})
    later = [asset("traffic_sign", 5, condition="damaged"), asset("trash_bin", 15, fullness="full")]
    table = record(inventory.folder, drive(tmp_path / "second"), later).table().set_index("id")
    assert table.loc["TS-001", ["condition", "suspected", "change"]].tolist() == ["intact", "damaged", "changed"]
    assert table.loc["TB-001", "fullness"] == "full"


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda inventory: review.accept(inventory, "TS-404", "depot"), "no asset TS-404"),
        (lambda inventory: review.accept(inventory, "TS-001", " "), "Give a name"),
        (lambda inventory: review.correct(inventory, "TS-001", "depot", {"condition": "fine"}), "intact, damaged"),
        (lambda inventory: review.correct(inventory, "TS-001", "depot", {"lid": "open"}), "not an attribute"),
        (lambda inventory: review.merge(inventory, "TS-001", "TS-001", "depot"), "cannot be merged"),
        (lambda inventory: review.add(inventory, "manhole", (0, float("nan"), 0), "depot"), "not a position"),
    ],
)
def test_a_bad_correction_stores_nothing(inventory, act, message):
    with pytest.raises(WaysideError, match=message):
        act(inventory)
    assert inventory.corrections() == []
