import json

import numpy as np
import pytest
from PIL import Image

from wayside.core.detections import Detections, overlap
from wayside.core.errors import WaysideError
from wayside.evals.detection_scores import Attempt, picture_errors, score_boxes
from wayside.knowledge_base.schema import load_schema
from wayside.tools.detect.coco import read_coco
from wayside.training.detector_lessons import Lessons, training_views

SCHEMA = load_schema()


def edit(path, change):
    coco = json.loads(path.read_text())
    change(coco)
    path.write_text(json.dumps(coco))
    return path


def test_a_split_is_read_with_the_schema_s_names(tmp_path, write_cones):
    path = write_cones(tmp_path / "coco.json")
    x, y, width, height = json.loads(path.read_text())["annotations"][-1]["bbox"]
    labels = read_coco(path, SCHEMA, "test")
    assert (labels.images, labels.categories) == ([tmp_path / "images" / "3.png"], ["traffic_cone"])
    assert labels.boxes.xyxy[-1].tolist() == [x, y, x + width, y + height]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda coco: coco.pop("images"), "not a COCO file"),
        (lambda coco: coco["annotations"][1].update(bbox=[1, 2, 3]), "annotations.1.bbox"),
        (lambda coco: coco["annotations"][2].update(image_id=99), "annotations.2 names image 99"),
        (lambda coco: coco["images"][1].update(id=0), "share an id"),
        (lambda coco: coco["categories"][0].update(name="zebra"), "none of its categories .zebra"),
        (lambda coco: [image.update(split="val") for image in coco["images"]], "its splits: val"),
        (lambda coco: coco["images"][0].update(width=320), "would not fit"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, write_cones, change, message):
    with pytest.raises(WaysideError, match=message):
        read_coco(edit(write_cones(tmp_path / "coco.json"), change), SCHEMA, "train").read_image(0)


def test_lessons_accumulate_and_corrections_replace(tmp_path, write_cones):
    cones = write_cones(tmp_path / "cones" / "coco.json")
    bins = write_cones(tmp_path / "bins" / "coco.json", name="bin", seed=1)
    (tmp_path / "bins" / "images" / "0.png").write_text("broken")
    kept = tmp_path / "kept"
    assert [Lessons.read(kept).add(read_coco(path, SCHEMA), kept) for path in (cones, bins)] == [4, 3]
    Lessons.read(kept).add(read_coco(edit(cones, lambda coco: coco["annotations"].pop()), SCHEMA), kept)

    lessons = Lessons.read(kept)
    counts = {key: sum(len(lessons.boxes(name, key)) for name in names) for key, names in lessons.subjects().items()}
    assert counts == {("traffic_cone",): 7, ("trash_bin",): 6}


@pytest.mark.parametrize(("size", "left"), [((600, 900), 700), ((1024, 2048), 2020)])
def test_training_views_keep_boxes_on_their_objects(tmp_path, red_things, size, left):
    image = np.zeros((*size, 3), np.uint8)
    image[400:480, np.arange(left, left + 60) % size[1], 0] = 255
    Image.fromarray(image).save(tmp_path / "ab12.png")
    views = list(training_views(tmp_path / "ab12.png", Detections([0], ["a"], [left, 400, left + 60, 480], [1]), 4))
    assert len(views) >= 5
    assert all(overlap(view.boxes.xyxy, red_things.find(view.pixels).xyxy).item() > 0.85 for view in views)


def test_each_set_is_scored_on_its_own_categories(tmp_path, write_cones):
    cones = read_coco(write_cones(tmp_path / "cones" / "coco.json"), SCHEMA)
    bins = read_coco(write_cones(tmp_path / "bins" / "coco.json", name="bin"), SCHEMA)
    attempts = [Attempt(cones, cones.boxes), Attempt(bins, Detections.join([bins.boxes[:4], cones.boxes]))]

    rows = score_boxes(attempts)
    picture_errors(attempts, tmp_path / "worst.png")

    assert rows["traffic_cone"] == pytest.approx({"true": 8, "ap": 1, "ap50": 1, "recall50": 1})
    assert rows["trash_bin"]["recall50"] == 0.5
    assert rows["all"]["ap50"] == pytest.approx(0.75, abs=0.01)
    assert Image.open(tmp_path / "worst.png").width > 300
    assert score_boxes([Attempt(cones, Detections.empty())])["all"]["ap50"] == 0
