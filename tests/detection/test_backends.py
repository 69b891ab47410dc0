"""The real loading, inference and training code, on tiny models with random weights."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.knowledge_base.schema import load_schema
from wayside.models.detect_grounding import GroundingDino
from wayside.models.detect_yolo import import_ultralytics
from wayside.tools.detect.frames import detect_photo
from wayside.tools.detect.loading import load_detector
from wayside.training import detector as training
from wayside.training.detector_head import learn_boxes


def save_tiny_grounding_dino(folder, kind):
    import transformers

    # The model knows BERT's separators by their ids.
    vocabulary = [f"[unused{index}]" for index in range(1030)]
    for index, token in {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]", 1012: "."}.items():
        vocabulary[index] = token
    vocabulary += ["traffic", "street", "light", "cone", "man", "##hole"]
    tokenizer = transformers.BertTokenizer(vocab={token: index for index, token in enumerate(vocabulary)})
    layers = {"encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    config = transformers.AutoConfig.for_model(
        kind,
        backbone_config=transformers.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4]),
        text_config=transformers.BertConfig(
            vocab_size=len(vocabulary), hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
        ),
        d_model=32,
        num_queries=12,
        **layers,
    )
    torch.manual_seed(0)
    transformers.AutoModelForZeroShotObjectDetection.from_config(config).save_pretrained(folder)
    transformers.GroundingDinoProcessor(transformers.GroundingDinoImageProcessor(), tokenizer).save_pretrained(folder)
    return str(folder)


def test_each_phrase_is_scored_from_its_own_tokens(tmp_path, stop_sign):
    model = GroundingDino(save_tiny_grounding_dino(tmp_path, "grounding-dino"))
    phrases = ["street light", "Traffic. light", "manhole"]
    inputs, spans = model.inputs(stop_sign[0], phrases)

    scores, xyxy = model.look_for(stop_sign[0], phrases)

    tokens = np.array(model.processor.tokenizer.convert_ids_to_tokens(inputs["input_ids"][0]))
    assert [tokens[span].tolist() for span in spans.numpy()] == [
        ["street", "light"],
        ["traffic", "light"],
        ["man", "##hole"],
    ]
    beliefs = model.model(**inputs).logits[0].sigmoid().detach().numpy()
    assert scores[:, 1] == pytest.approx(beliefs[:, 4:6].mean(axis=1), abs=1e-5)
    assert xyxy.min() >= 0 and (xyxy <= (240, 200, 240, 200)).all()
    with pytest.raises(WaysideError, match="reads 256 tokens"):
        model.look_for(stop_sign[0], ["traffic cone"] * 100)


def test_a_grounding_dino_is_tuned_and_then_detects(tmp_path, write_cones, stop_sign, monkeypatch):
    kb, start = tmp_path / "kb", save_tiny_grounding_dino(tmp_path / "start", "mm-grounding-dino")
    settings = Settings(detector_model=start)
    with pytest.raises(WaysideError, match="holds no boxes"):
        training.train_detector(kb, tmp_path / "tuned", settings)
    assert "wayside train detector" in learn_boxes(write_cones(tmp_path / "coco.json", 2), kb, None, settings)

    tuned = training.train_detector(kb, tmp_path / "tuned", settings, epochs=1)

    before, after = (load_file(f"{folder}/model.safetensors") for folder in (start, tuned))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert any("decoder" in name for name in changed) and not any("backbone" in name for name in changed)
    monkeypatch.setattr("wayside.tools.detect.backends.LEAST_SCORE", 0)
    found = load_detector(Settings(detector_model=str(tuned))).find(stop_sign[0])
    assert len(found) == 12 * 10 and set(found.category) == set(load_schema().categories)
    with pytest.raises(WaysideError, match="already holds"):
        training.train_detector(kb, tuned, settings)


@pytest.fixture
def tiny_yolo(tmp_path):
    """Weights that see something everywhere."""
    try:
        import_ultralytics()
    except WaysideError:
        pytest.skip("the yolo extra is not installed")
    from ultralytics.nn.tasks import DetectionModel

    layers = [[-1, 1, "Conv", [16, 3, 2]] for _ in range(5)]
    network = DetectionModel({"nc": 2, "backbone": layers, "head": [[[3, 4], 1, "Detect", ["nc"]]]}, verbose=False)
    network.names = {0: "person", 1: "traffic light"}
    for branch in network.model[-1].cv3:
        torch.nn.init.constant_(branch[-1].bias, 1)
    torch.save({"model": network, "train_args": {"task": "detect"}}, tmp_path / "tiny.pt")
    return Settings(detector_model=str(tmp_path / "tiny.pt"))


def test_ultralytics_classes_are_matched_by_name_and_nothing_is_reported(tiny_yolo, stop_sign):
    import ultralytics.utils.events

    boxes = detect_photo(load_detector(tiny_yolo), stop_sign[0])
    assert set(boxes.category) == {"signal_light"}
    assert boxes.xyxy[:, 2].max() == pytest.approx(240, abs=1)
    assert not (ultralytics.utils.events.events.enabled or ultralytics.utils.AUTOINSTALL or ultralytics.utils.ONLINE)


def test_ultralytics_weights_are_tuned_to_the_taught_categories(tmp_path, tiny_yolo, write_cones, monkeypatch):
    monkeypatch.setattr(training, "YOLO_IMAGE_PX", 96)
    learn_boxes(write_cones(tmp_path / "coco.json"), tmp_path / "kb", None, tiny_yolo)
    tuned = training.train_detector(tmp_path / "kb", tmp_path / "tuned", tiny_yolo, epochs=1)
    assert training.load_yolo(str(tuned)).names == {0: "traffic_cone"}


@pytest.mark.usefixtures("tiny_yolo")
def test_weights_that_are_absent_or_broken_get_one_line(tmp_path):
    with pytest.raises(WaysideError, match="no such file"):
        load_detector(Settings(detector_model=str(tmp_path / "absent.pt")))
    (tmp_path / "broken.pt").write_text("not weights")
    with pytest.raises(WaysideError, match="cannot be loaded"):
        load_detector(Settings(detector_model=str(tmp_path / "broken.pt")))
