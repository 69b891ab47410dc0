"""Detection in a large panorama: views chosen by geometry, against SAHI's slicing with the same detector."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from wayside.core.arrays import Pixels
from wayside.core.detections import Detections
from wayside.core.settings import Settings
from wayside.evals.benchmarks.timing import Timing
from wayside.evals.detection_scores import Attempt, score_boxes
from wayside.knowledge_base.schema import load_schema
from wayside.simulation.write import simulate
from wayside.tools.detect.boxes import in_frame, touches_edge
from wayside.tools.detect.coco import BoxLabels, read_coco
from wayside.tools.detect.detector import Detector
from wayside.tools.detect.frames import detect_panorama, detect_photo, find_in_photo, settle
from wayside.tools.detect.loading import load_detector

SLICE_PX, SLICE_OVERLAP = 1024, 0.2


def time_panoramas(folder: Path, large: bool, settings: Settings | None = None) -> list[Timing]:
    settings = settings or Settings()
    street = folder / "panoramas"
    simulate(street, length_m=20, spacing_m=20, image_width_px=8192 if large else 4096, cloud=False)
    labels = read_coco(street / "truth" / "coco.json", load_schema(settings.kb))
    return [compare_with_slicing(load_detector(settings), labels)]


def compare_with_slicing(detector: Detector, labels: BoxLabels) -> Timing:
    images = [labels.read_image(frame) for frame in range(len(labels.images))]
    detect_photo(detector, images[0])  # loads the models
    seconds, accuracy = _run(partial(detect_panorama, detector), images, labels)
    sliced_seconds, sliced_accuracy = _run(partial(detect_sliced, detector), images, labels)
    return Timing(
        job=f"Detection in a panorama of {images[0].shape[1]} x {images[0].shape[0]} (mean of {len(images)})",
        seconds=seconds,
        baseline=f"SAHI's method: slices of {SLICE_PX} px that overlap by {SLICE_OVERLAP:.0%}, and the whole image",
        baseline_seconds=sliced_seconds,
        remark=f"views: {accuracy}; slices: {sliced_accuracy}",
    )


def detect_sliced(detector: Detector, image: Pixels) -> Detections:
    """The merging and the naming are the product's own, so only the choice of views differs."""
    parts = [find_in_photo(detector, image)]
    cut = [np.zeros(len(parts[0]), bool)]
    for top in _starts(image.shape[0]):
        for left in _starts(image.shape[1]):
            found = detector.find(image[top : top + SLICE_PX, left : left + SLICE_PX])
            parts.append(replace(found, xyxy=found.xyxy + np.tile([left, top], 2)))
            cut.append(touches_edge(found.xyxy, SLICE_PX, SLICE_PX))
    return settle(detector, image, Detections.join(parts), np.concatenate(cut), wraps=True, name_proposals=True)


def _starts(length: int) -> list[int]:
    last = max(length - SLICE_PX, 0)
    return [*range(0, last, SLICE_PX - int(SLICE_OVERLAP * SLICE_PX)), last]


def _run(detect: Callable[[Pixels], Detections], images: list[Pixels], labels: BoxLabels) -> tuple[float, str]:
    start = time.perf_counter()
    parts = [in_frame(detect(image), frame) for frame, image in enumerate(images)]
    seconds = (time.perf_counter() - start) / len(images)
    rows = score_boxes([Attempt(labels, Detections.join(parts))])
    mean = rows.pop("all")
    hits = round(sum(row["true"] * row["recall50"] for row in rows.values()))
    return seconds, f"{hits} of {mean['true']} boxes found, AP50 {mean['ap50']:.2f}"
