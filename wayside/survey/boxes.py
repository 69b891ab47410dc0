"""Reads detections.csv: boxes made elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.arrays import Floats
from wayside.core.detections import Detections
from wayside.core.errors import WaysideError
from wayside.core.tables import numbers, read_table, spelled_plainly
from wayside.survey.names import Names
from wayside.survey.survey import Survey

DETECTIONS = "detections.csv"
_CORNERS = ["x1", "y1", "x2", "y2"]


def read_boxes(path: Path, survey: Survey) -> tuple[Detections, list[str]]:
    """The usable boxes, and notes that count the others."""
    table = read_table(path, ["image", "category", *_CORNERS])
    names = Names(survey.images)
    places, written = pd.factorize(table["image"])
    frame = np.array([names.find(name) for name in written.tolist()], int)[places]
    kinds, written = pd.factorize(table["category"])
    category = np.array([spelled_plainly(name) for name in written.tolist()], str)[kinds]
    xyxy, score = numbers(table, _CORNERS, path, blank_is_nan=True), _scores(table, path)
    if len(table) and (abs(xyxy) <= 1.5).all():
        raise WaysideError(f"{path}: the boxes are fractions of the image. Give them in pixels.")

    camera = survey.camera_index[frame]
    size = np.array([(camera.width, camera.height) for camera in survey.cameras])[camera]
    wraps = np.array([camera.model == "equirectangular" for camera in survey.cameras])[camera]
    _across_seam(xyxy, size[:, 0], wraps)
    faults = {
        "an image that has no pose": (frame < 0, "Name each image as the poses do."),
        "no category": (category == "", "Fill those cells."),
        "no area": (~(xyxy[:, 2:] > xyxy[:, :2]).all(axis=1), "Give corners x1, y1, x2, y2, not a width and height."),
        "a place outside the image": (
            ((xyxy[:, :2] >= size) | (xyxy[:, 2:] <= 0)).any(axis=1),
            "Give pixels at the camera's size.",
        ),
        "the same row written twice": (
            pd.DataFrame(np.column_stack([frame, kinds, xyxy, score])).duplicated().to_numpy(),
            "Remove the repeats.",
        ),
    }
    kept = np.ones(len(table), bool)
    notes = [] if len(table) else [f"{path}: has no boxes, yet takes the detector's place. Remove it to detect."]
    for fault, (rows, remedy) in faults.items():
        if (rows := rows & kept).any():
            kept &= ~rows
            first = f"the first is line {table.index[rows][0]}, for {table['image'][rows].iloc[0]}"
            counted = f"{rows.sum()} of {len(table)} boxes"
            if not kept.any():
                raise WaysideError(f"{path}: no box is usable: {counted} have {fault} ({first}). {remedy}")
            notes.append(f"{path}: skipped {counted} with {fault} ({first}). {remedy}")
    return Detections(frame, category, xyxy, score)[kept], notes


def _scores(table: pd.DataFrame, path: Path) -> Floats:
    if "score" not in table:
        return np.ones(len(table))
    score = np.nan_to_num(numbers(table, ["score"], path, blank_is_nan=True)[:, 0], nan=1)
    if (wrong := (score < 0) | (score > 1)).any():
        raise WaysideError(
            f"{path}: line {table.index[wrong][0]} has a score of {score[wrong][0]:g}. Give scores from 0 to 1."
        )
    return score


def _across_seam(xyxy: Floats, width: Floats, wraps: Floats) -> None:
    """Rewrites a panorama's boxes so that x1 is inside the image and x2 is to its right, past the width if need be."""
    xyxy[:, 2] += np.where(wraps & (xyxy[:, 0] - xyxy[:, 2] > 0.75 * width), width, 0)
    shift = np.where(wraps & (xyxy[:, 0] < 0), width, 0)
    xyxy[:, ::2] += shift[:, None]
