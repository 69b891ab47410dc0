import json
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import shapely
from typer.testing import CliRunner

from wayside.cli import app
from wayside.core.errors import WaysideError
from wayside.evals import inventory, matching_boxes, matching_protocols
from wayside.evals.detection_protocol import Protocol
from wayside.evals.inventory import evaluate_inventory, score_assets, tabulate
from wayside.evals.matching import evaluate_matching
from wayside.evals.matching_boxes import FAULTS, training_scenes
from wayside.evals.truth import Truth, read_truth
from wayside.models.matcher import save_matcher
from wayside.simulation.whu import write_whu
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey
from wayside.tools.match.affinity import load_affinity
from wayside.training.matcher import train_matcher


def scores(found_x, true_x, ignore=(), category="sign", **scope):
    def on_a_line(xs):
        return np.outer(xs, [1.0, 0, 0])

    rows = np.arange(len(true_x))
    truth = Truth(rows.astype(str), np.full(len(rows), "sign"), on_a_line(true_x), np.isin(rows, ignore), **scope)
    return tabulate([score_assets(np.full(len(found_x), category), on_a_line(found_x), truth)])["all"]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (scores([0.99, 11.01], [0, 10]), {"hits": 1, "precision": 0.5, "recall": 0.5, "error_m": 0.99}),
        (scores([0.1, -0.9], [0, 1]), {"hits": 2}),  # nearest first would make one
        (scores([0.1, 0.2], [0]), {"hits": 1, "repeats": 1, "error_m": 0.1}),
        (scores([0], [0], category="bin"), {"hits": 0, "f1": 0, "error_m": None}),
        (scores([0, 10], [0, 10, 20], ignore=[1, 2]), {"true": 1, "predicted": 1, "f1": 1}),
        (scores([0.5], [0, 0.5], ignore=[1]), {"hits": 1}),
        (scores([0, 30], [0, 20], region=shapely.box(-5, -5, 5, 5)), {"true": 1, "predicted": 1}),
        (scores([0, 30], [0], exhaustive=False), {"recall": 1, "precision": None, "f1": None}),
        (scores([], [0]), {"precision": None, "recall": 0}),
        (scores([], []), {"f1": None}),
    ],
)
def test_the_scoring_rule(row, expected):
    assert {name: row[name] for name in expected} == pytest.approx(expected)


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    root = tmp_path_factory.mktemp("streets")
    return [
        simulate(root / str(seed), boxes_only=True, length_m=120, seed=seed, image_width_px=8192, **FAULTS).folder
        for seed in (1, 2)
    ]


@pytest.fixture(scope="module")
def cities(streets, tmp_path_factory):
    root = tmp_path_factory.mktemp("whu")
    for street, name, convention in zip(streets, ("Wuhan", "Nanjing"), ("compass", "rear"), strict=True):
        write_whu(street, root / name, convention)
    # Working out a city's rotation convention takes a while, so each is read once.
    with pytest.MonkeyPatch.context() as patch:
        read_once = cache(read_survey)
        for module in (inventory, matching_boxes):
            patch.setattr(module, "read_survey", read_once)
        yield root


def write_true_inventory(survey_folder, out, rejected):
    survey = inventory.read_survey(survey_folder)
    truth = read_truth(survey)
    table = pd.DataFrame(truth.position + survey.origin, columns=["x", "y", "z"])
    table = table.assign(id=truth.ids, category=truth.category, status="review")[~truth.ignore]
    table.loc[table.index[:rejected], "status"] = "rejected"
    out.mkdir(exist_ok=True)
    table.to_csv(out / "assets.csv", index=False)
    return len(table)


def test_eval_inventory_writes_json_and_pictures(streets, tmp_path):
    count = write_true_inventory(streets[0], tmp_path, rejected=3)
    result = CliRunner().invoke(app, ["eval", "inventory", str(tmp_path), str(streets[0]), "--json", "--out", tmp_path])
    report = json.loads(result.stdout)
    assert (report["rows"]["all"]["hits"], report["rows"]["all"]["true"]) == (count - 3, count)
    assert report == json.loads((tmp_path / "scores.json").read_text())
    assert (tmp_path / "worst.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_inventory_and_a_wrong_matcher_are_named(streets, tmp_path):
    with pytest.raises(WaysideError, match=r"assets\.csv: no such file"):
        evaluate_inventory(tmp_path, streets[0])
    with pytest.raises(WaysideError, match="no such matcher"):
        load_affinity("ray")
    with pytest.raises(WaysideError, match="cannot be read as a matcher"):
        load_affinity(str(streets[0] / "poses.csv"))
    with pytest.raises(WaysideError, match="has no images"):
        evaluate_matching(streets, matcher="visual")


def test_a_trained_matcher_beats_the_geometry_cue_on_another_street(streets, schema, tmp_path):
    weights = tmp_path / "matcher.safetensors"
    save_matcher(train_matcher(training_scenes(streets[:1], schema), steps=60), weights)
    learned, geometry, refined = (
        evaluate_matching(streets[1:], matcher=matcher, refine=refine).rows["all"]["f1"]
        for matcher, refine in ((str(weights), False), ("geometry", False), ("geometry", True))
    )
    assert min(learned, refined) > geometry + 0.05


def test_whu_inventories_are_scored_by_city(cities, tmp_path):
    for name, rejected in (("Wuhan", 0), ("Nanjing", 5)):
        write_true_inventory(cities / name, tmp_path / name, rejected)
    rows = evaluate_inventory(tmp_path, cities, protocol=Protocol.LEAVE_ONE_CITY_OUT).rows
    assert [rows[name]["true"] - rows[name]["hits"] for name in ("Wuhan", "Nanjing", "all")] == [0, 5, 5]


@pytest.mark.parametrize(("protocol", "row"), [(Protocol.IN_DOMAIN, "manhole"), (Protocol.LEAVE_ONE_CITY_OUT, "Wuhan")])
def test_whu_protocols_train_on_each_box_in_one_fold_only(cities, monkeypatch, protocol, row):
    taught = []

    def train(labelled, steps):
        taught.append({box for scene, _ in labelled for box in scene.boxes.azimuth.tolist()})
        return train_matcher(labelled, steps)

    monkeypatch.setattr(matching_protocols, "train_matcher", partial(train, steps=5))
    assert evaluate_matching([cities], matcher="learned", protocol=protocol).rows[row]["completeness"] > 0.97
    assert len(taught) == 2
    assert taught[0].isdisjoint(taught[1])
