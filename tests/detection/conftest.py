import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from wayside.core.detections import Detections
from wayside.tools.detect.detector import Detector


class RedThings(Detector):
    """Boxes each red patch, so that geometry can be tested exactly."""

    def find(self, view):
        stats = cv2.connectedComponentsWithStats(((view[..., 0] > 150) & (view[..., 1] < 90)).astype(np.uint8))[2][1:]
        xyxy = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        return Detections(np.zeros(len(stats)), ["traffic_sign"] * len(stats), xyxy, np.full(len(stats), 0.9))


@pytest.fixture(scope="session")
def red_things():
    return RedThings("red things")


@pytest.fixture(scope="session")
def stop_sign():
    """A drawn picture, and the box of its sign."""
    picture = Image.new("RGB", (240, 200), (150, 190, 235))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, 160, 240, 200), fill=(90, 120, 70))
    draw.rectangle((147, 100, 153, 200), fill=(120, 120, 120))
    draw.regular_polygon((150, 70, 50), 8, fill=(200, 20, 30), outline="white", width=3)
    draw.text((150, 70), "STOP", fill="white", anchor="mm", font=ImageFont.load_default(30), stroke_width=1)
    return np.asarray(picture), np.array([[104.0, 24, 196, 116]])


@pytest.fixture(scope="session")
def write_cones():
    """Writes drawn cones on a mottled road as a COCO file; every fourth image has the split `test`."""

    def write(path, count=4, name="Traffic Cone", seed=0):
        random = np.random.default_rng(seed)
        (path.parent / "images").mkdir(parents=True, exist_ok=True)
        images, annotations = [], []
        for index in range(count):
            picture = Image.fromarray(random.integers(70, 150, (8, 10, 3), np.uint8)).resize((160, 128))
            for left in (5, 85):
                width = int(random.integers(20, 34))
                x, y, height = left + int(random.integers(35)), int(random.integers(5, 65)), int(1.6 * width)
                corners = [(x, y + height), (x + width, y + height), (x + width / 2, y)]
                ImageDraw.Draw(picture).polygon(corners, fill=(255, 80, 0))
                band = (x + 0.3 * width, y + 0.45 * height, x + 0.7 * width, y + 0.6 * height)
                ImageDraw.Draw(picture).rectangle(band, fill="white")
                annotations.append({"image_id": index, "category_id": 7, "bbox": [x, y, width, height]})
            picture.save(path.parent / "images" / f"{index}.png")
            split = "test" if index % 4 == 3 else "train"
            images.append({"id": index, "file_name": f"{index}.png", "width": 160, "height": 128, "split": split})
        path.write_text(
            json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 7, "name": name}]})
        )
        return path

    return write
