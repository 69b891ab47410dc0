"""Runs a detector on a whole photo, panorama or survey frame."""

from dataclasses import replace

import cv2
import numpy as np

from wayside.core.arrays import Floats, Mask, Pixels
from wayside.core.detections import Detections
from wayside.survey.survey import Survey
from wayside.tools.detect.boxes import in_frame, suppress, touches_edge
from wayside.tools.detect.detector import LEAST_SCORE, Detector
from wayside.tools.detect.panorama import Panorama, plan_views

# The size that DETR and Grounding DINO were trained at.
SHORT_SIDE_PX, LONG_SIDE_PX = 800, 1333
MOST_ENLARGEMENT = 1.5
LEAST_PANORAMA_WIDTH_PX = 2048


def detect_frame(
    detector: Detector, survey: Survey, frame: int, image: Pixels, name_proposals: bool = True
) -> Detections:
    """`name_proposals=False` saves the naming of unknown boxes, for when a cloud proposes the assets."""
    if survey.is_panorama(frame):
        boxes = detect_panorama(detector, image, survey.world_from_camera[frame], name_proposals)
    else:
        boxes = detect_photo(detector, image, name_proposals)
    return in_frame(boxes, frame)


def detect_image(detector: Detector, image: Pixels, panorama: bool | None = None) -> Detections:
    """Unless `panorama` says, a large image twice as wide as it is high is taken for one."""
    wraps = looks_like_panorama(image) if panorama is None else panorama
    return detect_panorama(detector, image) if wraps else detect_photo(detector, image)


def detect_photo(detector: Detector, image: Pixels, name_proposals: bool = True) -> Detections:
    return settle(detector, image, find_in_photo(detector, image), wraps=False, name_proposals=name_proposals)


def find_in_photo(detector: Detector, image: Pixels) -> Detections:
    view, stretch = resized(image, working_scale(image))
    found = detector.find(view)
    return replace(found, xyxy=found.xyxy / stretch)


def detect_panorama(
    detector: Detector, image: Pixels, world_from_camera: Floats | None = None, name_proposals: bool = True
) -> Detections:
    """Without a rotation, the panorama is taken to be level."""
    panorama = Panorama(image, world_from_camera)
    parts, cut = [], []
    for view in plan_views(panorama.camera):
        found = detector.find(panorama.render(view))
        parts.append(replace(found, xyxy=panorama.boxes(view, found.xyxy)))
        cut.append(touches_edge(found.xyxy, view.lens.width, view.lens.height))
    return settle(
        detector, image, Detections.join(parts), np.concatenate(cut), wraps=True, name_proposals=name_proposals
    )


def settle(
    detector: Detector, image: Pixels, found: Detections, cut: Mask | None = None, *, wraps: bool, name_proposals: bool
) -> Detections:
    """The final boxes, from the candidates of all of an image's views."""
    seam_px = image.shape[1] if wraps else None
    found = suppress(found, seam_px, cut)
    found = found[(found.xyxy[:, 2:] - found.xyxy[:, :2]).min(axis=1) >= 1]
    boxes = detector.confirm(image, found, wraps=wraps, name_proposals=name_proposals)
    return suppress(boxes[boxes.score >= LEAST_SCORE], seam_px)


def looks_like_panorama(image: Pixels) -> bool:
    height, width = image.shape[:2]
    return width == 2 * height and width >= LEAST_PANORAMA_WIDTH_PX


def working_scale(image: Pixels) -> float:
    short, long = sorted(image.shape[:2])
    return min(SHORT_SIDE_PX / short, LONG_SIDE_PX / long, MOST_ENLARGEMENT)


def resized(image: Pixels, scale: float) -> tuple[Pixels, Floats]:
    """The image at about `scale`, and the exact factors for its boxes' x1, y1, x2, y2."""
    size = np.array(image.shape[1::-1])
    new_size = np.maximum(np.round(size * scale).astype(int), 32)
    method = cv2.INTER_AREA if scale < 0.6 else cv2.INTER_LINEAR
    return cv2.resize(image, new_size.tolist(), interpolation=method), np.tile(new_size / size, 2)
