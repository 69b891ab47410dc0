"""An inventory and the knowledge base that it was made with."""

import shutil

import pytest
from typer.testing import CliRunner

import wayside
from wayside.agents.decision.policy import copy_policy
from wayside.cli import app
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings, Stage
from wayside.inventory.store import Inventory
from wayside.knowledge_base.teaching import extend_schema


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.exception
    return result.stdout


@pytest.fixture
def kb(tmp_path):
    extend_schema(tmp_path / "kb", {"manhole": {"lid": ["Closed", "Open"]}, "traffic_sign": {"wear": ["good", "poor"]}})
    policy = copy_policy(tmp_path / "kb")
    policy.write_text(policy.read_text().replace('name = "', 'name = "County ', 1))
    return tmp_path / "kb"


@pytest.fixture
def town(tmp_path, kb):
    register = tmp_path / "register.csv"
    register.write_text("id,category,x,y,lid,wear\nM1,manhole,500004,6099980,open,\nS1,sign,500004,6099970,,poor\n")
    command("import", register, "--out", tmp_path / "town", "--crs", "EPSG:32631", "--kb", kb)
    return Inventory(tmp_path / "town")


def ordered(town):
    return [(order.asset_id, order.finding, order.deadline_basis.split()[0]) for order in town.work_orders()]


def test_a_command_that_forgets_the_knowledge_base_loses_no_order_and_no_policy(town, tmp_path):
    assert ordered(town) == [("M1", "open", "County")]
    command("decide", town.folder)
    assert ordered(town) == [("M1", "open", "County")]
    wayside.simulate(tmp_path / "street", seed=1, length_m=20, images=False, boxes=True, cloud=False)
    wayside.run(tmp_path / "street", town.folder, until=Stage.PERCEPTION)
    assert ("M1", "open", "County") in ordered(town)
    command("policy", town.folder)
    assert "County" in (town.folder / "policy.toml").read_text()


def test_a_knowledge_base_that_has_gone_is_asked_for_and_another_keeps_the_taught_defects(town, kb, tmp_path):
    shutil.rmtree(kb)
    with pytest.raises(WaysideError, match="which is gone"):
        wayside.run(tmp_path / "street", town.folder)
    (tmp_path / "empty").mkdir()
    wayside.simulate(tmp_path / "street", seed=1, length_m=20, images=False, boxes=True, cloud=False)
    wayside.run(tmp_path / "street", town.folder, Settings(kb=tmp_path / "empty"), until=Stage.PERCEPTION)
    assert ("M1", "open") in [order[:2] for order in ordered(town)]


def test_a_defect_that_is_mapped_later_reaches_the_stored_assets(town, kb):
    extend_schema(kb, {"traffic_sign": {"wear": []}}, {("wear", "poor"): "faded"})
    command("decide", town.folder)
    assert [order[:2] for order in ordered(town)] == [("M1", "open"), ("S1", "faded")]
