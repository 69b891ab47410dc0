import numpy as np
from PIL import Image, ImageDraw

from wayside.core.detections import overlap
from wayside.tools.detect.plates import find_plates


def test_touching_plates_are_proposed_apart_and_a_window_is_not():
    picture = Image.new("RGB", (300, 240), (90, 90, 90))
    pen = ImageDraw.Draw(picture)
    pen.polygon([(100, 20), (60, 90), (140, 90)], (210, 20, 20))
    pen.polygon([(100, 36), (74, 82), (126, 82)], "white")
    pen.ellipse((62, 89, 138, 165), "white", (210, 20, 20), 10)
    pen.rectangle((200, 60, 260, 130), "white")
    xyxy, _ = find_plates(np.asarray(picture))
    fits = overlap(np.array([[60.0, 20, 140, 90], [62, 89, 138, 165], [200, 60, 260, 130]]), xyxy).max(axis=1)
    assert min(fits[:2]) > 0.75
    assert fits[2] == 0


def test_a_blank_picture_has_none():
    assert find_plates(np.zeros((40, 40, 3), np.uint8))[0].shape == (0, 4)
