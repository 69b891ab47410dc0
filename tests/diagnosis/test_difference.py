import json

import pandas as pd
import pytest
from PIL import Image

import wayside
from wayside.agents.comprehension.difference import trusted_categories
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.evals.change import Protocol
from wayside.knowledge_base.pairs import read_pairs
from wayside.knowledge_base.schema import load_schema
from wayside.training.lora_pairs import with_references_as_sound
from wayside.training.lora_steps import Recipe
from wayside.training.pairs import make_pairs

SCHEMA = load_schema()


@pytest.fixture(scope="module")
def pairs(manhole, tmp_path_factory):
    """Sixty covers, of which every other one has since gone."""
    folder, rows = tmp_path_factory.mktemp("pairs"), ["Reference;Image;Category;Conditions"]
    for seed in range(60):
        Image.fromarray(manhole(False, seed)).save(folder / f"{seed}-before.png")
        Image.fromarray(manhole(seed % 2, seed + 100)).save(folder / f"{seed}.png")
        rows.append(f"{seed}-before.png;{seed}.png;Manhole;{'Cover gone' if seed % 2 else 'no_defect'}")
    (folder / "pairs.csv").write_text("\n".join(rows))
    return folder / "pairs.csv"


def test_a_sign_has_the_nine_conditions_and_every_category_has_some():
    assert len(SCHEMA.categories["traffic_sign"].conditions) == 9
    assert all(len(category.conditions) > 2 for category in SCHEMA.categories.values())
    assert SCHEMA.defect("traffic_sign", "face_aged", "yes") == "faded"
    assert SCHEMA.defect("traffic_sign", "no_defect", "yes") is None


def test_references_become_examples_of_no_defect(pairs):
    extra = with_references_as_sound(read_pairs(pairs, SCHEMA)[:2])[2:]
    assert [(pair.image.name, set(pair.conditions)) for pair in extra] == [
        ("0-before.png", {"no_defect"}),
        ("1-before.png", {"no_defect"}),
    ]


@pytest.mark.parametrize(
    ("written", "cause"), [("melted", "'melted'"), ("", "must name"), ("no_defect+cover_gone", "must name")]
)
def test_a_wrong_condition_is_named(pairs, written, cause):
    path = pairs.with_name("wrong.csv")
    path.write_text(f"reference,image,category,conditions\n0.png,1.png,manhole,{written}\n")
    with pytest.raises(WaysideError, match=f"line 2 .*{cause}"):
        read_pairs(path, SCHEMA)


def test_only_a_tuned_model_is_believed(pairs, tiny_qwen, tmp_path):
    def judge(settings):
        images = [pairs.with_name("0.png"), pairs.with_name("1.png")]
        found = wayside.diagnose(images, "manhole", settings, reference=pairs.with_name("0-before.png"))
        return [diagnosis.attributes["cover_gone"] for diagnosis in found]

    settings = Settings(kb=tmp_path / "kb", vlm_model=tiny_qwen)
    tuned = wayside.train_lora(settings, recipe=Recipe(steps=60, batch=4, learning_rate=3e-3), pairs=pairs)
    assert tuned.compared == ["manhole"]
    assert [finding.value for finding in judge(settings)] == [None, None]

    settings = Settings(kb=tmp_path / "kb", vlm_model=tiny_qwen, adapter="tuned")
    assert trusted_categories(settings, SCHEMA) == {"manhole"}
    assert [finding.best_guess for finding in judge(settings)] == ["no", "yes"]


def test_the_protocol_scores_each_pipeline_with_and_without_the_reference(pairs, tiny_qwen):
    protocol = Protocol(shots=(0, 4), splits=2, steps=2, most_tested=8, category="manhole")
    few = pairs.with_name("few.csv")
    few.write_text("\n".join(pairs.read_text().splitlines()[:17]))
    report = wayside.evaluate_change(few, Settings(vlm_model=tiny_qwen), protocol)
    rows = json.loads(report.as_json())["rows"]
    assert [name for name in rows if "0-shot" in name] == ["instruction, 0-shot", "difference, 0-shot"]
    for pipeline in ("linear", "attention", "text_attention", "difference"):
        assert min(rows[f"{pipeline}, 4-shot"][name] for name in ("presence_f1", "macro_f1_alone")) > 0.7


def test_pairs_are_made_from_sound_crops_only(labels, taught, tmp_path):
    schema = load_schema(taught.kb)
    painted = read_pairs(make_pairs(labels, tmp_path / "painted", schema), schema)
    assert {pair.group for pair in painted} == {f"g{seed}" for seed in range(0, 16, 2)}

    later = pd.read_csv(labels).assign(image=lambda table: [labels.parent / name for name in table["image"]])
    later.loc[later["group"] == "g2", "lid"] = "open"
    later.to_csv(tmp_path / "later.csv", index=False)
    seen = read_pairs(make_pairs(labels, tmp_path / "seen", schema, tmp_path / "later.csv"), schema)
    assert {pair.group: set(pair.conditions) for pair in seen if "no_defect" not in pair.conditions} == {
        "g2": {"cover_gone"}
    }
