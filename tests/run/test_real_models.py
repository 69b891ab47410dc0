"""The whole job, with the `lite` models."""

import math
import shutil
import subprocess
import sys

import pytest

import wayside
from wayside.core.settings import Stage
from wayside.evals.benchmarks.whole_run import DEMO, contents


def test_the_demo_street_is_found_from_pixels_and_points(tmp_path):
    street = shutil.copytree(DEMO, tmp_path / "street", ignore=shutil.ignore_patterns("truth"))
    broken = sorted((street / "images").iterdir())[0]
    broken.write_bytes(b"not a picture")
    inventory = wayside.run(street, tmp_path / "out")

    scores = wayside.evaluate_inventory(tmp_path / "out", DEMO).rows["all"]
    assert scores["recall"] >= 0.7
    assert scores["precision"] >= 0.8
    notes = inventory.surveys()[-1].notes
    assert any(note.startswith("Skipped 1 of") for note in notes)
    assert any(broken.name in note for note in notes)
    assets = [asset for asset in inventory.assets() if asset.status != "rejected"]
    assert all(
        asset.checks and asset.attributes and (tmp_path / "out" / asset.views[0].crop).exists() for asset in assets
    )
    assert all(request.reply for asset in inventory.assets() for request in asset.requests)

    before = contents(tmp_path / "out")
    wayside.run(street, tmp_path / "out", until=Stage.PERCEPTION)
    assert contents(tmp_path / "out") == before


def test_palo_alto(shared_data, tmp_path):
    survey = shared_data / "surveys" / "palo-alto"
    wayside.run(survey, tmp_path, until=Stage.PERCEPTION)
    rows = wayside.evaluate_inventory(tmp_path, survey).rows
    assert rows["all"]["f1"] >= 0.75
    assert all(rows[category]["hits"] for category in ("traffic_sign", "signal_light", "fire_hydrant"))


@pytest.mark.parametrize("name", ["kitti-00", "pandaset-001"])
def test_real_boxes(shared_data, tmp_path, name):
    wayside.run(shared_data / "surveys" / name, tmp_path, until=Stage.PERCEPTION)
    assert wayside.evaluate_inventory(tmp_path, shared_data / "surveys" / name).rows["all"]["recall"] >= 0.7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "no such folder"),
        ([DEMO, "--kb", "nowhere"], "knowledge base"),
        ([DEMO, "--detector", "./nowhere"], "nowhere"),
    ],
)
def test_faults_get_one_line(tmp_path, arguments, cause):
    command = [sys.executable, "-m", "wayside", "run", *arguments, "--out", "out"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_help_imports_nothing_heavy():
    code = "import sys, wayside.cli; print(sorted({'numpy', 'torch', 'pandas', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "[]"


def test_toulouse_has_two_stacked_plates(shared_data, tmp_path):
    inventory = wayside.run(shared_data / "surveys" / "toulouse-360", tmp_path, until=Stage.PERCEPTION)
    signs = [one.position for one in inventory.assets() if one.category == "traffic_sign" and one.status != "rejected"]
    assert any(math.dist(a[:2], b[:2]) < 1 and 0.4 < a[2] - b[2] < 1.3 for a in signs for b in signs)
    assert inventory.crs.own == "EPSG:4326"
