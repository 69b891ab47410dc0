"""Boxes whose assets are known, for scoring and training matchers."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.arrays import Strings
from wayside.core.assignment import assign
from wayside.core.detections import Detections, overlap
from wayside.evals.truth import has_observations, read_observations, survey_folders
from wayside.knowledge_base.schema import Schema
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey
from wayside.survey.survey import Survey
from wayside.tools.sightings import Scene, scene_of

SAME_BOX = 0.5  # intersection over union
# A poor detector on good poses.
FAULTS = {"missed_share": 0.15, "false_share": 0.15, "position_noise_m": 0.05, "angle_noise_deg": 0.15}
TRAINING_STREETS: list[dict[str, float | str]] = [
    {"seed": 101},
    {"seed": 102, "spacing_m": 5, "box_noise_share": 0.06},
    {"seed": 103, "spacing_m": 4, "camera": "forward"},
    {"seed": 104, "position_noise_m": 0.3, "angle_noise_deg": 0.5},
]


@dataclass(frozen=True)
class LabelledBoxes:
    survey: Survey
    detections: Detections
    ids: Strings  # of each box's asset; empty for a false box, and for all where the truth has no boxes


def read_labelled(folder: Path, *, true_boxes: bool = False) -> LabelledBoxes:
    """The survey's own detections, or its true boxes where it has none."""
    survey = read_survey(folder)
    if true_boxes or survey.detections is None:
        return LabelledBoxes(survey, *read_observations(survey))
    ids = np.full(len(survey.detections), "", object)
    if has_observations(survey):
        true, true_ids = read_observations(survey)
        true_in = pd.Series(true.frame).groupby(true.frame).indices
        for frame, rows in pd.Series(survey.detections.frame).groupby(survey.detections.frame).indices.items():
            found, true_rows = survey.detections[rows], true_in.get(frame, rows[:0])
            shared = overlap(found.xyxy, true.xyxy[true_rows]) * (found.category[:, None] == true.category[true_rows])
            left, right = np.nonzero(shared >= SAME_BOX)
            paired = assign(left, right, shared[left, right])
            ids[rows[left[paired]]] = true_ids[true_rows[right[paired]]]
    return LabelledBoxes(survey, survey.detections, ids.astype(str))


def training_scenes(sources: Sequence[Path], schema: Schema) -> list[tuple[Scene, Strings]]:
    """From labelled surveys, or from simulated streets if none is given."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = survey_folders(sources) or [
            simulate(Path(scratch, str(number)), boxes_only=True, length_m=600, **FAULTS | street).folder
            for number, street in enumerate(TRAINING_STREETS)
        ]
        labelled = map(read_labelled, folders)
        return [(scene_of(boxes.survey, boxes.detections, schema), boxes.ids) for boxes in labelled]
