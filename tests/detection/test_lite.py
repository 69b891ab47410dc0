"""The real DETR and SigLIP, on drawn pictures."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from wayside.cli import app
from wayside.core.detections import overlap
from wayside.core.errors import UnreadableImage, WaysideError
from wayside.core.settings import Settings
from wayside.evals import detection as evaluation
from wayside.evals.detection_protocol import Protocol
from wayside.knowledge_base.schema import SHIPPED_SCHEMA
from wayside.models.detect_detr import corners, load_detr
from wayside.tools.detect.files import detect_images
from wayside.tools.detect.frames import detect_photo
from wayside.tools.detect.loading import detector_fingerprint, head_files, load_detector
from wayside.training import detector_head


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(detector_head, "MOST_WINDOWS_PER_IMAGE", 1)
    monkeypatch.setattr("wayside.tools.detect.lite.PROPOSALS_PER_PHOTO", 2)
    monkeypatch.setattr("wayside.tools.detect.lite.SECOND_OPINIONS_PER_PHOTO", 2)


def test_the_quick_detr_agrees_with_the_library_s(stop_sign):
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    name, image = Settings().model("detector"), stop_sign[0]
    inputs = AutoImageProcessor.from_pretrained(name)(Image.fromarray(image), do_resize=False, return_tensors="pt")
    with torch.no_grad():
        plain = AutoModelForObjectDetection.from_pretrained(name)(**inputs)
    probabilities = plain.logits[0].softmax(1)[:, :-1].numpy()
    best = probabilities.max(axis=1).argmax()

    sight = load_detr(name).see(image)

    assert sight.probabilities[best] == pytest.approx(probabilities[best], abs=0.02)
    assert sight.xyxy[best] == pytest.approx(corners(plain.pred_boxes[0], image)[best], abs=1)


def test_detect_writes_the_survey_format_and_skips_a_broken_image(tmp_path, monkeypatch, stop_sign):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(stop_sign[0]).save("stop, near.png")
    (tmp_path / "broken.jpg").write_text("no picture")

    result = CliRunner().invoke(app, ["detect", "broken.jpg", "./stop, near.png", "--out", "boxes.csv"])

    assert "1 skipped" in result.stdout
    best = next(csv.DictReader((tmp_path / "boxes.csv").read_text().splitlines()))
    assert (best["image"], best["category"]) == ("./stop, near.png", "traffic_sign")
    assert overlap(np.array([[float(best[edge]) for edge in ("x1", "y1", "x2", "y2")]]), stop_sign[1]) > 0.8
    with pytest.raises(UnreadableImage, match=r"broken\.jpg"):
        detect_images(["broken.jpg"])


def test_a_category_added_by_name_is_found_untaught(tmp_path):
    (tmp_path / "schema.toml").write_text(SHIPPED_SCHEMA.read_text() + "\n[french_flag]\n")
    image = np.full((200, 260, 3), (150, 190, 235), np.uint8)
    image[40:, 76:80] = 90
    image[40:110, 80:185] = np.repeat([(0, 40, 150), (255, 255, 255), (230, 30, 45)], 35, axis=0)
    detector = load_detector(Settings(kb=tmp_path))

    boxes = detect_photo(detector, image)

    flags = boxes[boxes.category == "french_flag"]
    assert overlap(flags.xyxy, np.array([[80, 40, 185, 110]])).max() > 0.5
    assert "french_flag" not in detect_photo(detector, image, name_proposals=False).category


def test_teaching_adds_a_category_once_and_leaves_the_others_alone(tmp_path, write_cones, stop_sign):
    coco, kb = write_cones(tmp_path / "coco.json", 8), tmp_path / "kb"
    before = detect_photo(load_detector(Settings()), stop_sign[0], name_proposals=False)

    assert detector_head.learn_boxes(coco, kb, "train", Settings()) == "Taught the detector traffic_cone from 6 images."
    assert "already knows" in detector_head.learn_boxes(coco, kb, "train", Settings())

    result = CliRunner().invoke(app, ["eval", "detection", str(coco), "--split", "test", "--kb", str(kb), "--json"])
    assert json.loads(result.stdout)["rows"]["traffic_cone"]["ap50"] > 0.7
    after = detect_photo(load_detector(Settings(kb=kb)), stop_sign[0], name_proposals=False)
    assert after[after.category != "traffic_cone"].score.tolist() == before.score.tolist()
    assert detector_fingerprint(Settings(kb=kb)) != detector_fingerprint(Settings())
    head_files(kb)[0].write_bytes(b"damaged")
    with pytest.raises(WaysideError, match="Delete it"):
        load_detector(Settings(kb=kb))


def test_whu_protocols_teach_from_the_right_cities(tmp_path, write_cones, red_things, monkeypatch):
    for city in ("Nanjing", "Wuhan"):
        for part in ("Base", "Core"):
            folder = write_cones(tmp_path / city / f"{part}Set" / f"coco_{part.lower()}.json", 1).parent
            shutil.move(folder / "images", folder / "PanoImages")
        (folder / "INSPose_refined.txt").write_text("0 0 0 0 0 0 0 0 0\n")
    taught = []
    monkeypatch.setattr(evaluation, "load_detector", lambda settings: red_things)
    monkeypatch.setattr(
        evaluation, "teach", lambda sets, *_: taught.append([labels.source.parts[-3:-1] for labels in sets]) or ""
    )

    together = evaluation.evaluate_detection([tmp_path], protocol=Protocol.IN_DOMAIN, out=tmp_path / "out")
    apart = evaluation.evaluate_detection([tmp_path], protocol=Protocol.LEAVE_ONE_CITY_OUT)

    nanjing, wuhan = ("Nanjing", "BaseSet"), ("Wuhan", "BaseSet")
    assert taught == [[nanjing, wuhan], [wuhan], [nanjing]]
    assert (together.rows["traffic_cone"]["true"], apart.rows["Wuhan traffic_cone"]["true"]) == (4, 2)
    assert json.loads((tmp_path / "out" / "scores.json").read_text())["details"]["protocol"] == "in-domain"
