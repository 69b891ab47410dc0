import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from wayside.agents.comprehension import Comprehension, Subject
from wayside.cli import app
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.knowledge_base.effects import EFFECTS, WEAR, object_mask, tilt
from wayside.knowledge_base.exemplars import ExemplarStore, add_exemplar, category_embeddings
from wayside.knowledge_base.index import Index
from wayside.knowledge_base.labels import read_labels
from wayside.knowledge_base.schema import load_schema
from wayside.training.learn import learn
from wayside.training.synth import synthesize


@pytest.fixture
def settings(taught, tmp_path):
    return Settings(kb=shutil.copytree(taught.kb, tmp_path / "kb"))


def test_learning_again_changes_nothing(settings, labels):
    before = [(settings.kb / name).read_bytes() for name in ("exemplars.json", "schema.toml")]
    assert learn(labels, settings, "Train").summary == "Pictures read: 12. New exemplars: 0. Relabelled: 0."
    assert [(settings.kb / name).read_bytes() for name in ("exemplars.json", "schema.toml")] == before


def test_a_correction_relabels_the_same_picture_and_changes_the_fingerprint(settings, manhole):
    before = Comprehension(settings).fingerprint
    exemplar = add_exemplar(settings, manhole(False, 0), "manhole", {"shape": "Circle"})
    assert exemplar.labels == {"lid": "closed", "shape": "circle"}
    assert (exemplar.group, len(ExemplarStore(settings).read())) == ("g0", 12)
    assert Comprehension(settings).fingerprint != before


def test_exemplars_are_listed_and_removed(settings):
    def listed():
        result = CliRunner().invoke(app, ["exemplars", "list", "--kb", str(settings.kb), "--json"])
        return [json.loads(line)["id"] for line in result.stdout.splitlines()]

    first, *others = listed()
    with pytest.raises(WaysideError, match="no exemplar 'typo'"):
        ExemplarStore(settings).remove([first, "typo"])
    assert CliRunner().invoke(app, ["exemplars", "remove", first, "--kb", str(settings.kb)]).exit_code == 0
    assert listed() == others and len(list((settings.kb / "images").iterdir())) == 11


def test_removing_an_exemplar_does_not_stop_a_job_that_had_it(settings, manhole):
    running = Comprehension(settings)
    removed = running.knowledge.exemplars[0].id
    ExemplarStore(settings).remove([removed])
    (beliefs,) = running.weigh([Subject("manhole", {"crop": manhole(False, 0)})])
    assert beliefs["lid"].value == "closed" and removed not in beliefs["lid"].finding().exemplars


def test_a_deleted_index_is_made_again(settings):
    store = ExemplarStore(settings)
    before = store.features(store.read()[:2]).embeddings
    shutil.rmtree(settings.kb / "index")
    assert store.features(store.read()[:2]).embeddings == pytest.approx(before, abs=0.01)


def test_two_processes_write_one_index_and_each_sees_the_others_rows(tmp_path):
    script = """
import sys, pathlib, numpy as np
from wayside.knowledge_base.index import Features, Index
for n in range(5):
    features = Features(np.full((1, 4), n + 1.0), np.ones((1, 2)), np.ones((1, 3, 2)))
    Index(pathlib.Path(sys.argv[1]), "any").put([f"{sys.argv[2]}{n}"], features)
"""
    index = Index(tmp_path, "any")
    ids = [f"{name}{n}" for name in "ab" for n in range(5)]
    assert index.get(ids) == {}
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert [index.get(ids)[name][0][0] for name in ids[3:7]] == [4, 5, 1, 2]


def test_a_listing_cannot_name_a_file_outside_the_knowledge_base(tmp_path):
    entry = {"id": "../../photo", "category": "manhole", "labels": {}, "group": ""}
    (tmp_path / "exemplars.json").write_text(json.dumps({"version": 1, "exemplars": [entry]}))
    with pytest.raises(WaysideError, match=r"exemplars\.json: damaged"):
        ExemplarStore(Settings(kb=tmp_path)).remove(["../../photo"])


@pytest.mark.parametrize(
    ("folder", "options", "label"),
    [
        ("Manhole Cover/lid/open", {}, {"lid": "open"}),
        ("open", {"category": "manhole", "attribute": "lid"}, {"lid": "open"}),
        ("manhole/broken", {}, {"safety": "broken"}),
    ],
)
def test_folders_name_the_labels(tmp_path, manhole, folder, options, label):
    (tmp_path / folder).mkdir(parents=True)
    Image.fromarray(manhole(True, 0)).save(tmp_path / folder / "one.JPG")
    (tmp_path / folder / "._one.JPG").write_text("a file manager's notes")
    (item,) = read_labels(tmp_path, load_schema(), **options)
    assert (item.category, item.labels) == ("manhole", label)


def test_whu_attributes_are_translated_and_strange_ones_kept(tmp_path, manhole):
    for name in ("Attributes", "PanoImages"):
        (tmp_path / "CoreSet" / name).mkdir(parents=True)
    Image.fromarray(manhole(True, 0)).save(tmp_path / "CoreSet/PanoImages/0001.jpg")
    found = {
        "id": 1,
        "label_id": 3,
        "bbox": [20, 20, 40, 40],
        "category": "信号灯",
        "attributes": {"颜色": ["红"], "朝向": "北"},
    }
    (tmp_path / "CoreSet/Attributes/0001.json").write_text(json.dumps({"detected_objects": [found]}))
    store = ExemplarStore(Settings(kb=tmp_path / "kb"))
    learn(tmp_path / "CoreSet/Attributes", Settings(kb=store.kb))
    (exemplar,) = store.read()
    assert (exemplar.category, exemplar.labels) == ("signal_light", {"color": "red", "朝向": "北"})
    assert Image.open(store.image_path(exemplar)).size == (60, 60)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,category,split\ngone.png,manhole,train", r"line 2 names .*gone\.png"),
        ("image,category,split\nlabels.csv,manhole,train", "cannot be read as an image"),
        ("image,category,split\na.png,manhole,test", "no row has the split 'train'. It has: test"),
        ("image,split\na.png,train", "no column named category"),
    ],
)
def test_bad_labels_are_refused_and_teach_nothing(tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(WaysideError, match=message):
        learn(tmp_path / "labels.csv", Settings(kb=tmp_path / "kb"), "train")
    assert not (tmp_path / "kb").exists()


@pytest.mark.parametrize(
    "effect", [effect for effect in dict.fromkeys([*EFFECTS.values(), *WEAR]) if effect is not tilt]
)
def test_an_effect_changes_the_object_and_nothing_else(manhole, effect):
    image = manhole(False, 0)
    mask = object_mask(image)
    changed = (effect(image, mask, np.random.default_rng(0)) != image).any(axis=2)
    assert mask[48, 48] and not mask[18, 18]
    assert changed[mask].mean() > 0.02 and not changed[~mask].any()


def test_synthetic_variants_come_from_intact_crops_and_never_reach_an_answer(settings):
    added = synthesize(settings)
    real = {exemplar.id: exemplar for exemplar in ExemplarStore(settings).read() if not exemplar.synthetic}
    sources = [real[exemplar.source.split()[-1]] for exemplar in added.exemplars]
    assert added.new == 12 and {source.labels["lid"] for source in sources} == {"closed"}
    assert [exemplar.group for exemplar in added.exemplars] == [source.group for source in sources]
    assert {"safety": "broken"} in [exemplar.labels for exemplar in added.exemplars]
    assert load_schema(settings.kb).defect("manhole", "graffiti", "yes") == "graffiti"
    assert len(Comprehension(settings).knowledge.exemplars) == len(category_embeddings(settings)[0]) == 12
    assert synthesize(settings).new == 0


def test_a_spreadsheets_blanks_and_decimals_make_no_new_values(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "labels.csv").write_text("Image;Category;Arms;Solar;State;Rust\na.png;Lamp Post;2.0;#N/A;unknown;none")
    (item,) = read_labels(tmp_path, load_schema())
    assert (item.category, item.labels) == ("street_light", {"arms": "2", "rust": "none"})


def test_a_folder_of_splits_is_not_taken_for_labels(tmp_path, manhole):
    (folder := tmp_path / "photos/Train/manhole/lid/open").mkdir(parents=True)
    Image.fromarray(manhole(True, 0)).save(folder / "0.png")
    with pytest.raises(WaysideError, match="is a split"):
        read_labels(tmp_path / "photos", load_schema())
    assert read_labels(tmp_path / "photos", load_schema(), "Train")[0].labels == {"lid": "open"}


def test_a_knowledge_base_of_format_1_opens_whole(tmp_path, manhole):
    entry = {"id": "3fa2c0d19e7b4a58", "category": "manhole", "labels": {"lid": "open"}, "group": "g1"}
    entry |= {"source": "photos", "synthetic": False}
    (tmp_path / "exemplars.json").write_text(json.dumps({"version": 1, "exemplars": [entry]}))
    (tmp_path / "schema.toml").write_text(
        '[manhole.attributes.lid]\nvalues = ["closed", "open"]\ndefects = { open = "open" }\nsubtle = true\n'
    )
    (tmp_path / "images").mkdir()
    Image.fromarray(manhole(True, 1)).save(tmp_path / "images" / f"{entry['id']}.png")
    agent = Comprehension(Settings(kb=tmp_path))
    assert [exemplar.model_dump() for exemplar in agent.knowledge.exemplars] == [entry]
    (beliefs,) = agent.weigh([Subject("manhole", {"crop": manhole(True, 1)})])
    assert agent.schema.defect("manhole", "lid", beliefs["lid"].value) == "open"


def test_a_category_typed_in_wide_letters_is_the_same_category(labels, tmp_path):
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "manhole")
    (tmp_path / "labels.csv").write_text(f"image,category,lid\n{labels.with_name('0.png')},{wide},open", "utf-8")
    assert read_labels(tmp_path / "labels.csv", load_schema())[0].category == "manhole"
