import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from wayside.agents.comprehension import Comprehension, Subject, diagnose
from wayside.agents.comprehension.belief import Belief
from wayside.cli import app
from wayside.core.errors import WaysideError
from wayside.core.records import Asset, Finding, Measurement, View
from wayside.core.settings import Settings
from wayside.knowledge_base.exemplars import add_exemplar
from wayside.models.vlm import Vlm


class LastOption(Vlm):
    """Sure of the last option of every question, which for `condition` is `damaged`."""

    adapter = None

    def __init__(self, name="SmolVLM-256M"):
        self.name, self.asked = name, []

    def score(self, enquiries):
        self.asked += [question.text for enquiry in enquiries for question in enquiry.questions]
        return [[np.eye(len(question.options))[-1] for question in enquiry.questions] for enquiry in enquiries]

    def write(self, images, prompt, max_tokens=48):
        raise AssertionError("no text was asked for")


def test_diagnose_writes_one_json_line_an_image(taught, labels):
    images = [f"{labels.parent}/./{seed}.png" for seed in (12, 13)]
    result = CliRunner().invoke(app, ["diagnose", *images, "--category", "Manhole", "--kb", str(taught.kb), "--json"])
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["image"], line["attributes"]["lid"]["value"]) for line in lines] == list(
        zip(images, ["closed", "open"], strict=True)
    )
    pattern = lines[0]["attributes"]["pattern"]
    assert list(pattern) == ["value", "confidence", "best_guess"] and pattern["value"] is None and pattern["best_guess"]


def test_a_wrong_category_or_knowledge_base_is_refused(labels, tmp_path):
    with pytest.raises(WaysideError, match="No category is named 'bench'"):
        next(diagnose([labels], "bench"))
    with pytest.raises(WaysideError, match="no such knowledge base"):
        next(diagnose([labels], "manhole", Settings(kb=tmp_path / "typo")))


@pytest.mark.parametrize(("lean_deg", "sigma", "posture"), [(1, 0.5, "upright"), (12, 0.5, "tilted"), (6, 4, None)])
def test_measured_lean_gives_posture_without_any_picture(lean_deg, sigma, posture, tmp_path):
    lean = {"lean_deg": Measurement(value=lean_deg, sigma=sigma)}
    asset = Asset(id="1", category="street_light", position=(0, 0, 0), measurements=lean)
    (described,) = Comprehension(Settings(), vlm=LastOption()).describe([asset], tmp_path)
    assert {name: (found.value, found.sources) for name, found in described.attributes.items()} == {
        "posture": (posture, ["measurement"])
    }


def test_an_answer_records_its_views_and_exemplars_and_a_persons_stands(taught, labels):
    views = [View(image="", xyxy=(0, 0, 1, 1), range_m=5, bearing_deg=0, crop=f"{seed}.png") for seed in (13, 15)]
    told = Finding(value="square", confidence=1, best_guess="square", sources=["person"])
    asset = Asset(id="1", category="manhole", position=(0, 0, 0), views=views, attributes={"shape": told})
    vlm = LastOption()
    agent = Comprehension(taught, vlm=vlm)
    found = agent.describe([asset], labels.parent)[0].attributes
    values = {exemplar.id: exemplar.labels["lid"] for exemplar in agent.knowledge.exemplars}
    assert (found["lid"].value, found["lid"].views, found["shape"]) == ("open", ["13.png", "15.png"], told)
    assert [values[name] for name in found["lid"].exemplars] == ["open", "closed"]
    assert not any("lid" in question for question in vlm.asked)


def test_the_small_vlm_cannot_talk_an_untaught_asset_into_a_defect(manhole):
    subject = Subject("fire_hydrant", {"crop": manhole(True, 0)})
    condition = Comprehension(Settings(), vlm=LastOption()).examine([subject], thorough=True)[0]["condition"]
    assert "vlm" in condition.sources and condition.value is None


def test_a_large_vlm_decides_what_phrases_cannot(taught, manhole):
    vlm = LastOption("Qwen3-VL-8B")
    found = Comprehension(taught, vlm=vlm).examine([Subject("manhole", {"crop": manhole(True, 20)})])[0]
    assert (found["pattern"].value, found["pattern"].sources) == ("other", ["zero_shot", "vlm"])


def test_the_vlm_is_skipped_only_where_no_reply_would_change_the_answer():
    evidence = Comprehension(Settings()).knowledge.about("manhole")["safety"]
    random, skipped = np.random.default_rng(0), 0
    for logits, reply in zip(random.normal(0, 3, (300, 3)), random.dirichlet([0.2] * 3, 300), strict=True):
        belief = Belief(evidence)
        belief.logits = logits
        if not belief.could_be_swayed(1.5):
            before, skipped = belief.value, skipped + 1
            belief.hear(reply, 1.5)
            assert belief.value == before
    assert 30 < skipped < 270


def test_one_correction_holds_for_its_picture_and_not_for_others(tmp_path, manhole):
    settings = Settings(kb=tmp_path)
    add_exemplar(settings, manhole(False, 0), "manhole", {"pattern": "power"})
    crops = [manhole(False, 0), np.full((64, 64, 3), (40, 90, 200), np.uint8)]
    found = Comprehension(settings, vlm=LastOption()).examine([Subject("manhole", {"crop": crop}) for crop in crops])
    assert [own["pattern"].value for own in found] == ["power", None]


def test_a_picture_unlike_every_exemplar_goes_to_the_vlm_with_the_nearest(taught):
    stripes = np.tile(np.array([[255, 0, 0]] * 8 + [[255, 255, 0]] * 8, np.uint8), (64, 4, 1))
    vlm = LastOption("Qwen3-VL-8B")
    found = Comprehension(taught, vlm=vlm).examine([Subject("manhole", {"crop": stripes})])[0]
    assert found["lid"].sources == ["zero_shot", "vlm"]
    assert any("nearest first:" in question and "Open (0." in question for question in vlm.asked)


def test_assets_without_pictures_need_no_model():
    script = """
import pathlib, sys
from wayside.agents.comprehension import Comprehension
from wayside.core.records import Asset
from wayside.core.settings import Settings
asset = Asset(id="1", category="traffic_cone", position=(0, 0, 0), measurements={"lean_deg": {"value": 40}})
(asset,) = Comprehension(Settings()).describe([asset], pathlib.Path())
print(asset.attributes["posture"].value, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["tilted", "False"]


def test_an_unreadable_image_does_not_cost_the_others_their_answers(taught, labels):
    answers = diagnose([labels, labels.with_name("13.png")], "manhole", taught)
    assert next(answers).attributes["lid"].value == "open"
    with pytest.raises(WaysideError, match=r"labels\.csv: cannot be read.*skipped: 1 of 2"):
        next(answers)
