import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from wayside import simulation
from wayside.agents.comprehension import Comprehension
from wayside.agents.comprehension.fusion import fusion_path
from wayside.core.errors import WaysideError
from wayside.core.records import Asset, Finding
from wayside.core.settings import Settings
from wayside.evals import fusion as evaluation
from wayside.evals.benchmarks.random_qwen import random_qwen
from wayside.knowledge_base.index import Features
from wayside.models.fusion import load_net, save_net
from wayside.models.fusion_vlm import FusedVlm
from wayside.tools.point_descriptor import DESCRIPTOR_SIZE, describe_points
from wayside.training import fusion, fusion_fit
from wayside.training.fusion_fit import fit
from wayside.training.fusion_samples import Sample, read_samples
from wayside.training.fusion_vlm import lesson_about, train_soft_tokens

DEMO = Path(simulation.__file__).with_name("demo")
EMBEDDER = Settings().model("embedder")


@pytest.fixture(autouse=True)
def short_fits(monkeypatch):
    monkeypatch.setattr(fusion_fit, "LEAST_STEPS", 60)


def bollards(count, seed):
    """Only the image shows the colour, and only the points show the sheeting."""
    random, samples = np.random.default_rng(seed), []
    for number, (red, shiny) in enumerate(random.integers(2, size=(count, 2))):
        truth = {"color": ["black", "red"][red], "reflective": ["no", "yes"][shiny]}
        attributes = {name: Finding(value=value, confidence=1, best_guess=value) for name, value in truth.items()}
        asset = Asset(id=str(number), category="cylindrical_bollard", position=(0, 0, 0), attributes=attributes)
        points = random.uniform(0, (0.15, 0.15, 0.9, 0.3 + 0.6 * shiny), (60, 4))
        samples.append(Sample(asset, Features(*random.normal(2 * red, 1, (3, 2, 8))), points))
    return samples


def accuracy(net, samples, name, inputs="both"):
    task = f"cylindrical_bollard/{name}"
    guesses = [net.predict(one.images, one.descriptor)[task].argmax() for one in (s.having(inputs) for s in samples)]
    return np.mean([net.card.tasks[task][guess] == s.labels[task] for guess, s in zip(guesses, samples, strict=True)])


@given(st.integers(0, 999), st.floats(0, 360), st.integers(8, 200))
def test_the_descriptor_ignores_place_facing_and_order(seed, turn_deg, count):
    points = np.random.default_rng(seed).uniform(0, (0.6, 0.1, 1, 1), (count, 4))
    moved = np.column_stack([Rotation.from_euler("z", turn_deg, degrees=True).apply(points[:, :3]) + 5, points[:, 3]])
    assert describe_points(points, {}).shape == (DESCRIPTOR_SIZE,)
    assert np.allclose(describe_points(points, {}), describe_points(moved[::-1], {}), atol=1e-3)
    assert np.isfinite(describe_points(points * (1, 0, 0, 1), {})).all()
    assert describe_points(points[:7], {}) is None


@pytest.mark.parametrize("variant", ["gaussian", "mlp", "attention"])
def test_each_input_answers_what_it_can_with_the_other_absent(variant):
    net, unseen = fit(bollards(60, 0), EMBEDDER, variant), bollards(40, 1)
    assert min(accuracy(net, unseen, "color"), accuracy(net, unseen, "reflective")) >= 0.95
    assert min(accuracy(net, unseen, "color", "image"), accuracy(net, unseen, "reflective", "points")) >= 0.95
    assert max(accuracy(net, unseen, "color", "points"), accuracy(net, unseen, "reflective", "image")) < 0.8


def test_the_embedding_is_sampled_in_training_and_is_the_mean_once_stored(tmp_path):
    (sample, *_) = samples = bollards(20, 0)
    net = fit(samples, EMBEDDER)
    save_net(net, tmp_path / "model.safetensors")
    assert torch.equal(
        net.embed(sample.images, None), load_net(tmp_path / "model.safetensors").embed(sample.images, None)
    )
    absent = torch.full((500, 16), torch.nan), torch.full((500, DESCRIPTOR_SIZE), torch.nan)
    joint, divergence = net.train().joint(*absent)
    assert joint.std(dim=0).min() > 0.1
    assert divergence > 0


@pytest.mark.parametrize(("others", "fused", "on"), [(0, 2, True), (2, 2, False), (0, -2, False), (-1, 3, True)])
def test_it_is_switched_on_only_where_it_removes_errors(others, fused, on):
    trials = [(others * np.eye(2)[right], fused * np.eye(2)[right], right) for right in [0, 1] * 10]
    assert (fusion.best_say(trials) > 0) == on


def test_a_trained_model_answers_for_an_asset_without_views(tmp_path, monkeypatch):
    settings, samples = Settings(kb=tmp_path), [sample.having("points") for sample in bollards(60, 0)]
    for sample in samples:  # a colour that the points give away, and no measurement can
        shiny = sample.labels["cylindrical_bollard/reflective"] == "yes"
        sample.asset.attributes["color"].best_guess = "yellow" if shiny else "black"
    monkeypatch.setattr(fusion, "read_samples", lambda *_: samples)
    trained = fusion.train_fusion([tmp_path], settings)
    assert "cylindrical_bollard/color" in trained.switched_on["points"]
    assert trained.switched_on["both"] == []

    np.save(tmp_path / "points.npy", np.random.default_rng(5).uniform(0, (0.15, 0.15, 0.9, 0.9), (60, 4)))
    sizes = {"height_m": {"value": 0.9}}
    asset = Asset(id="1", category="cylindrical_bollard", position=(0, 0, 0), points="points.npy", measurements=sizes)
    colour = Comprehension(settings).describe([asset], tmp_path)[0].attributes["color"]
    assert (colour.best_guess, colour.sources) == ("yellow", ["fusion"])
    assert "color" not in Comprehension(Settings()).describe([asset], tmp_path)[0].attributes

    with pytest.raises(WaysideError, match="was trained on"):
        Comprehension(Settings(kb=tmp_path, embedder_model="another"))
    fusion_path(tmp_path).write_bytes(b"half a file")
    with pytest.raises(WaysideError, match="wayside train fusion"):
        Comprehension(settings)


def test_the_evaluation_compares_every_variant_and_refuses_a_leak(monkeypatch):
    monkeypatch.setattr(evaluation, "read_samples", lambda folders, _: bollards(40, len(folders[0].name)))
    rows = evaluation.evaluate_fusion([Path("train")], [Path("test")], Settings(), seeds=1).rows
    assert len(rows) == 11
    assert (
        rows["gaussian, given both"]["errors"] < min(rows["image alone"]["errors"], rows["points alone"]["errors"]) / 2
    )
    with pytest.raises(WaysideError, match="share assets"):
        evaluation.evaluate_fusion([Path("train")], [Path("train")], Settings())


def test_samples_of_a_street_have_its_labels_and_points_and_are_cached(tmp_path):
    street = shutil.copytree(DEMO, tmp_path / "street", ignore=shutil.ignore_patterns("images", "crops"))
    settings = Settings(kb=tmp_path / "kb")
    samples = read_samples([street], settings)
    assert sum(sample.descriptor is not None for sample in samples) >= 24
    assert "missing" in {sample.labels.get("manhole/safety") for sample in samples}
    assert all(np.ptp(s.points[:, 2]) > 5 for s in samples if s.asset.category == "street_light")
    (cached,) = (settings.kb / "cache").iterdir()
    written = cached.stat().st_mtime_ns
    assert [sample.asset for sample in read_samples([street], settings)] == [sample.asset for sample in samples]
    assert cached.stat().st_mtime_ns == written


def test_tuned_soft_tokens_load_again_and_sway_a_vlm_that_sees_no_picture(tmp_path):
    tiny, samples, model = random_qwen("tiny"), bollards(40, 0), tmp_path / "model.safetensors"
    tiny.model.save_pretrained(tmp_path / "vlm")
    tiny.processor.save_pretrained(tmp_path / "vlm")
    save_net(fit(samples, EMBEDDER), model)
    adapter = train_soft_tokens(model, samples, Settings(vlm_model=str(tmp_path / "vlm")), 10)
    net, vlm = load_net(model), FusedVlm(str(tmp_path / "vlm"), str(adapter))
    replies = vlm.score([lesson_about(sample, net).enquiry() for sample in [samples[0], *samples[:4]]])
    colours = np.array([reply[1] for reply in replies])
    assert np.allclose(colours[0], colours[1], atol=1e-3)
    assert np.ptp(colours[:, 0]) > 1e-3  # the words of every question are the same
