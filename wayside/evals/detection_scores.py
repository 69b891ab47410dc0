"""COCO's metrics for boxes, by category, and pictures of the worst errors."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from wayside.core.detections import Detections, overlap
from wayside.evals.reporting import draw_boxes, save_pictures
from wayside.tools.detect.coco import BoxLabels

Rows = dict[str, dict[str, Any]]
CONFIDENT = 0.5
WORST_IMAGES = 12


@dataclass(frozen=True)
class Attempt:
    labels: BoxLabels
    found: Detections  # `frame` is a place in `labels.images`

    @property
    def judged(self) -> Detections:
        """A set says nothing about the categories that it does not label."""
        return self.found[np.isin(self.found.category, self.labels.categories)]


def score_boxes(attempts: Sequence[Attempt]) -> Rows:
    """A row for each category that has true boxes, pooled over the sets that label it, and their mean as "all"."""
    categories = sorted({name for attempt in attempts for name in attempt.labels.boxes.category[~attempt.labels.crowd]})
    true, found, images = [], [], 0
    for attempt in attempts:
        true += _annotations(attempt.labels.boxes, attempt.labels.crowd.tolist(), images, categories)
        found += _annotations(attempt.judged, [False] * len(attempt.judged), images, categories)
        images += len(attempt.labels.images)
    with contextlib.redirect_stdout(io.StringIO()):
        scorer = COCOeval(_coco(true, images, len(categories)), _coco(found, images, len(categories)), "bbox")
        scorer.params.areaRng, scorer.params.areaRngLbl, scorer.params.maxDets = [[0, np.inf]], ["all"], [100]
        scorer.evaluate()
        scorer.accumulate()
    precision, recall = scorer.eval["precision"][..., 0, 0], scorer.eval["recall"][..., 0, 0]
    rows: Rows = {
        str(name): {
            "true": sum(entry["category_id"] == index and not entry["iscrowd"] for entry in true),
            "ap": float(precision[:, :, index].mean()),
            "ap50": float(precision[0, :, index].mean()),
            "recall50": float(recall[0, index]),
        }
        for index, name in enumerate(categories)
    }
    return rows | {"all": mean_row(list(rows.values()))}


def mean_row(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    means = {key: float(np.mean([row[key] for row in rows])) if rows else None for key in ("ap", "ap50", "recall50")}
    return {"true": sum(row["true"] for row in rows), **means}


def _annotations(boxes: Detections, crowd: list[bool], first_image: int, categories: list[str]) -> list[dict[str, Any]]:
    sides = boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]
    return [
        {
            "image_id": first_image + int(boxes.frame[row]),
            "category_id": categories.index(category),
            "bbox": [*boxes.xyxy[row, :2], *sides[row]],
            "area": sides[row].prod(),
            "score": boxes.score[row],
            "iscrowd": int(crowd[row]),
        }
        for row, category in enumerate(boxes.category)
        if category in categories
    ]


def _coco(annotations: list[dict[str, Any]], images: int, categories: int) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(images)],
        "categories": [{"id": index} for index in range(categories)],
        # pycocotools takes the id 0 to mean "unmatched".
        "annotations": [entry | {"id": number} for number, entry in enumerate(annotations, start=1)],
    }
    coco.createIndex()
    return coco


def picture_errors(attempts: Sequence[Attempt], path: Path) -> None:
    """The images with the most missed and false boxes, at a score of 0.5."""
    cases = []
    for attempt in attempts:
        labels, confident = attempt.labels, attempt.judged[attempt.judged.score >= CONFIDENT]
        for frame, image in enumerate(labels.images):
            true, found = labels.boxes[labels.boxes.frame == frame], confident[confident.frame == frame]
            fits = (overlap(true.xyxy, found.xyxy) >= 0.5) & (true.category[:, None] == found.category)
            missed, false = int((~fits.any(axis=1)).sum()), int((~fits.any(axis=0)).sum())
            if missed + false:
                title = f"{image.name}: {missed} missed, {false} false"
                cases.append((missed + false, title, partial(_draw, labels, frame, true, found)))
    worst = sorted(cases, key=lambda case: -case[0])[:WORST_IMAGES]
    save_pictures(path, [(title, draw) for _, title, draw in worst])


def _draw(labels: BoxLabels, frame: int, true: Detections, found: Detections, axes: Any) -> None:
    draw_boxes(axes, labels.read_image(frame), true.xyxy, found.xyxy)
