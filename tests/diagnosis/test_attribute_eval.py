import json

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score

from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.evals.attributes import Selection, compare_attributes, evaluate_attributes
from wayside.evals.attributes_metrics import Sample, accuracy_by_coverage, scores
from wayside.training.learn import learn


def sample(truth, guess, group, confidence=0.9):
    return Sample(
        method="default", task="set/lid", category="manhole", image="", picture=f"{group}", group=f"{group}",
        truth=truth, best_guess=guess, confidence=confidence, answered=confidence > 0.8,
        is_defect=truth == "a", guessed_defect=guess == "a", asked_vlm=False,
    )  # fmt: skip


def test_scores_agree_with_scikit_learn():
    truths, guesses = np.random.default_rng(0).choice(["a", "b", "c"], (2, 90), p=[0.1, 0.3, 0.6])
    row = scores([sample(*pair, group) for group, pair in enumerate(zip(truths, guesses, strict=True))])
    assert row["balanced"] == pytest.approx(balanced_accuracy_score(truths, guesses))
    assert row["macro_f1"] == pytest.approx(f1_score(truths, guesses, average="macro"))
    assert row["defect_recall"] == pytest.approx((guesses[truths == "a"] == "a").mean())
    assert row["calibration_error"] == pytest.approx(0.9 - (truths == guesses).mean())


def test_copies_within_a_group_do_not_narrow_the_interval():
    few = [sample("ab"[group % 2], "a" if group % 3 else "b", group) for group in range(20)]
    once, ten_times = scores(few), scores(few * 10)
    assert once["low_95"] < once["balanced"] < once["high_95"]
    assert ten_times["low_95"] == pytest.approx(once["low_95"])


def test_coverage_keeps_the_surest_and_an_empty_measure_is_not_zero():
    samples = [sample("b", "c", 0, 0.5), sample("b", "b", 1, 0.7)]
    assert [accuracy_by_coverage(samples)[percent] for percent in (50, 100)] == [1, 0.5]
    assert scores(samples)["answered_accuracy"] is None is scores(samples)["defect_recall"]


def test_a_run_leaves_a_page_and_can_be_compared(taught, labels, tiny_qwen, tmp_path):
    settings = Settings(kb=taught.kb, vlm_model=tiny_qwen)
    report = evaluate_attributes([labels], settings, Selection("test"), out=tmp_path / "after")
    assert list(report.details["accuracy_by_category"]) == ["zero_shot", "retrieval", "untaught", "default"]
    assert (report.rows["default"]["n"], report.rows["default"]["balanced"]) == (4, 1)
    assert "data:image/jpeg" in (tmp_path / "after/attributes.html").read_text()
    saved = json.loads((tmp_path / "after/scores.json").read_text())
    for entry in saved["details"]["samples"]:
        entry["best_guess"] = "open"
    (tmp_path / "before.json").write_text(json.dumps(saved))
    change = compare_attributes(tmp_path / "before.json", tmp_path / "after").rows["default"]
    assert (change["before"], change["after"], change["mended"], change["spoilt"]) == (0.5, 1, 2, 0)


@pytest.mark.parametrize(
    ("picture", "group", "message"), [(13, "g1", "group g1 is also in"), (1, "other", r"1\.png is also in")]
)
def test_a_taught_group_or_picture_is_refused(taught, labels, tmp_path, picture, group, message):
    (tmp_path / "test.csv").write_text(f"image,category,group,lid\n{labels.parent}/{picture}.png,manhole,{group},open")
    with pytest.raises(WaysideError, match=message):
        evaluate_attributes([tmp_path / "test.csv"], taught)


def test_a_method_that_needs_an_adapter_says_so(taught, labels):
    with pytest.raises(WaysideError, match=r"--method lora: .*need --adapter"):
        evaluate_attributes([labels], taught, methods=["lora"])


def test_real_covers_are_told_apart_once_taught(shared_data, tmp_path):
    labels, settings = shared_data / "attributes/manhole_damage_web/labels.csv", Settings(kb=tmp_path / "kb")
    learn(labels, settings, "train")
    row = evaluate_attributes([labels], settings, Selection("test"), ["default"]).rows["default"]
    assert row["balanced"] >= 0.85 and row["answered"] >= 0.75 and row["answered_accuracy"] >= 0.9
