import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

import wayside
from wayside.agents import perception
from wayside.evals.benchmarks.whole_run import contents, run_with_kills


def steps(out):
    with closing(sqlite3.connect(out / "work" / "pieces.db")) as db:
        return {step.split("-")[0]: step for (step,) in db.execute("SELECT DISTINCT step FROM pieces")}


def test_boxes_alone_give_an_inventory_without_the_truth(boxes_street, tmp_path):
    blind = shutil.copytree(boxes_street, tmp_path / "blind", ignore=shutil.ignore_patterns("truth"))
    wayside.run(blind, tmp_path / "out")
    assert wayside.evaluate_inventory(tmp_path / "out", boxes_street).rows["all"]["f1"] > 0.9
    assert list(pd.read_csv(tmp_path / "out" / "assets.csv"))[:7] == "id category x y z status change".split()  # noqa: SIM905


def test_the_same_content_at_another_path_changes_nothing(boxes_street, tmp_path):
    wayside.run(boxes_street, tmp_path / "out")
    before = contents(tmp_path / "out")
    inventory = wayside.run(shutil.copytree(boxes_street, tmp_path / "copy"), tmp_path / "out")
    assert contents(tmp_path / "out") == before
    assert len(inventory.surveys()) == 1


def test_an_interrupted_run_redoes_no_finished_tile(boxes_street, tmp_path, monkeypatch):
    located, locate = [], perception.locate

    def failing_once(job, tile, piece):
        located.append(tile)
        if len(located) == 4:
            raise OSError("No space left on device")
        return locate(job, tile, piece)

    monkeypatch.setattr(perception, "locate", failing_once)
    with pytest.raises(OSError, match="No space"):
        wayside.run(boxes_street, tmp_path / "out")
    wayside.run(boxes_street, tmp_path / "out")
    assert len(located) == len(set(located)) + 1
    wayside.run(boxes_street, tmp_path / "whole")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_killed_runs_end_as_an_uninterrupted_one_does(cloud_street, cloud_inventory, tmp_path):
    assert run_with_kills(cloud_street, tmp_path, kills=3, whole_s=3) >= 1
    assert contents(tmp_path) == contents(cloud_inventory.folder)


def test_a_new_attribute_redoes_comprehension_but_not_perception(boxes_street, tmp_path):
    from wayside.knowledge_base.schema import SHIPPED_SCHEMA

    kb = tmp_path / "kb"
    kb.mkdir()
    wayside.run(boxes_street, tmp_path / "out")
    before = steps(tmp_path / "out")
    (kb / "schema.toml").write_text(SHIPPED_SCHEMA.read_text() + '\n[manhole.attributes.owner]\nvalues = ["a", "b"]\n')
    wayside.run(boxes_street, tmp_path / "out", wayside.Settings(kb=kb))
    after = steps(tmp_path / "out")
    assert after["locate"] == before["locate"]
    assert after["describe"] != before["describe"]


def test_a_second_run_in_the_same_folder_is_refused(boxes_street, tmp_path):
    (tmp_path / "work").mkdir()
    with FileLock(tmp_path / "work" / "run.lock"), pytest.raises(wayside.WaysideError, match="another run"):
        wayside.run(boxes_street, tmp_path)


def test_moving_a_survey_moves_its_assets_and_nothing_else(boxes_street, tmp_path):
    shift = np.array([-12_345.678, 2_345.001, 17.0])
    moved = shutil.copytree(boxes_street, tmp_path / "moved")
    poses = pd.read_csv(moved / "poses.csv")
    poses[["x", "y", "z"]] += shift
    poses.to_csv(moved / "poses.csv", index=False)
    here, there = (wayside.run(street, tmp_path / f"{street.name}-out").table() for street in (boxes_street, moved))
    assert here["id"].tolist() == there["id"].tolist()
    assert np.abs(there[["x", "y", "z"]] - here[["x", "y", "z"]] - shift).max(axis=None) < 0.01


def test_an_unknown_category_is_named(boxes_street, tmp_path):
    street = shutil.copytree(boxes_street, tmp_path / "street")
    path = street / "detections.csv"
    path.write_text(path.read_text().replace("trash_bin", "bench").replace("street_light", "Lamp Post"))
    with pytest.raises(wayside.WaysideError, match=r"detections\.csv.*'bench'"):
        wayside.run(street, tmp_path / "out")


def test_a_full_disk_gets_one_line_and_loses_nothing(boxes_street, tmp_path):
    def fill_up():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    command = [sys.executable, "-m", "wayside", "run", boxes_street, "--out", tmp_path / "out"]
    result = subprocess.run(command, preexec_fn=fill_up, capture_output=True, text=True)
    assert result.returncode == 1
    assert "repeat the command" in result.stderr and len(result.stderr.splitlines()) == 1
    for name in ("out", "whole"):
        wayside.run(boxes_street, tmp_path / name)
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")
