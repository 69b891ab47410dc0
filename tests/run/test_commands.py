import json
from importlib import import_module

import pytest
from typer.testing import CliRunner

import wayside
from wayside.cli.app import app
from wayside.evals.benchmarks import BENCHMARKS


@pytest.mark.parametrize("name", wayside.__all__)
def test_every_job_can_be_imported(name):
    assert callable(getattr(wayside, name))


def test_every_benchmark_exists_and_one_reports_its_baseline():
    for module, function, *_ in BENCHMARKS.values():
        assert callable(getattr(import_module(f"wayside.evals.benchmarks.{module}"), function))
    timing = json.loads(CliRunner().invoke(app, ["bench", "reading", "--json"]).stdout)
    assert timing["baseline"].startswith("pandas")


def test_verification_removes_decoys(cloud_street, cloud_inventory):
    arguments = ["eval", "verification", str(cloud_inventory.folder), str(cloud_street), "--json"]
    rows = json.loads(CliRunner().invoke(app, arguments).stdout)["rows"]
    assert rows["false"]["kept"] < rows["false"]["offered"]
    assert rows["true"]["removed_share"] < 0.05
