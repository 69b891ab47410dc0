import json
import shutil
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from wayside.agents.updating import record_survey
from wayside.cli import app
from wayside.core.errors import WaysideError
from wayside.evals.segmentation import evaluate_segmentation
from wayside.evals.segmentation_scores import Instance, match_instances, tabulate
from wayside.inventory.store import Inventory
from wayside.inventory.view3d import coloured_cloud
from wayside.knowledge_base.schema import load_schema
from wayside.simulation.drive import ORIGIN
from wayside.simulation.whu import write_whu
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey


def instance(category, start, stop, **more):
    return Instance(f"{category}-{start}", category, np.arange(start, stop), **more)


def test_the_metrics_on_a_worked_example():
    true = [instance("a", 0, 10, lean_deg=2), instance("a", 10, 20), instance("b", 20, 30)]
    true.append(instance("b", 30, 40, scored=False))
    found = [instance("a", 0, 8, lean_deg=2.5), instance("a", 10, 14), instance("a", 20, 30), instance("b", 30, 40)]
    rows = tabulate(match_instances(found, true))
    wanted = {"true": 2, "predicted": 3, "hits": 1, "precision": 1 / 3, "recall": 0.5, "f1": 0.4, "iou": 0.8}
    assert rows["a"] == pytest.approx(wanted | {"iou_all": 0.6, "leans": 1, "lean_error_deg": 0.5, "worst_deg": 0.5})
    assert (rows["b"]["predicted"], rows["b"]["iou"], rows["b"]["f1"]) == (0, None, 0)
    assert (rows["mean"]["f1"], rows["mean"]["iou"]) == pytest.approx((0.2, 0.8))
    assert tabulate(match_instances(found, true), exhaustive=False)["all"]["precision"] is None


def test_nothing_found_scores_no_recall():
    assert tabulate(match_instances([], [instance("a", 0, 10)]))["all"]["recall"] == 0


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("points")
    street = simulate(folder / "street", seed=5, length_m=30, images=False, boxes=True).folder
    result = CliRunner().invoke(app, ["run", str(street), "--out", str(folder / "out"), "--until", "perception"])
    assert result.exit_code == 0, result.exception
    return folder / "out", street


def test_a_run_is_scored_from_the_command_line(run, tmp_path):
    result = CliRunner().invoke(app, ["eval", "segmentation", *map(str, run), "--out", str(tmp_path), "--json"])
    pooled = json.loads(result.stdout)["rows"]["all"]
    assert pooled["true"] >= 10 and pooled["f1"] >= 0.87 and pooled["lean_error_deg"] < 1
    assert (tmp_path / "worst.png").stat().st_size > 10_000


def test_another_survey_is_refused(run, tmp_path):
    other = tmp_path / "other"
    shutil.copytree(run[1], other)
    shutil.rmtree(other / "clouds")
    with pytest.raises(WaysideError, match="has no cloud"):
        evaluate_segmentation(run[0], other)
    shutil.copytree(simulate(tmp_path / "short", seed=6, length_m=10, images=False).folder / "clouds", other / "clouds")
    with pytest.raises(WaysideError, match="does not hold"):
        evaluate_segmentation(run[0], other)


def test_the_view_thins_only_the_background(run):
    whole, thinned = coloured_cloud(run[0]), coloured_cloud(run[0], most_points=5000)
    (whole_grey, whole_coloured), (grey, coloured) = (np.bincount(np.ptp(c.rgb, axis=1) > 0) for c in (whole, thinned))
    assert grey == 5000 < whole_grey
    assert coloured == whole_coloured > 1000
    assert "traffic_sign" in thinned.legend


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_the_view_says_when_there_is_no_display(run):
    result = CliRunner().invoke(app, ["view", str(run[0])], env={"DISPLAY": None, "WAYLAND_DISPLAY": None})
    assert isinstance(result.exception, WaysideError) and "no display" in str(result.exception)


def test_a_city_in_the_whu_layout_is_scored(run, tmp_path):
    write_whu(run[1], tmp_path / "city")
    out = shutil.copytree(run[0] / "evidence", tmp_path / "out" / "evidence").parent
    assets = [
        asset.model_copy(update={"position": tuple(np.subtract(asset.position, ORIGIN))})
        for asset in Inventory(run[0]).assets()
    ]
    record_survey(out, read_survey(tmp_path / "city"), "city", assets, None, load_schema(), {})
    city, plain = evaluate_segmentation(out, tmp_path / "city").rows["all"], evaluate_segmentation(*run).rows["all"]
    assert city["hits"] >= plain["hits"] >= 10
    assert city["iou"] == pytest.approx(plain["iou"], abs=0.02)
