"""The interface that every detector offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from wayside.core.arrays import Pixels, Strings
from wayside.core.detections import Detections
from wayside.knowledge_base.schema import Schema

LEAST_SCORE = 0.05


class Detector(ABC):
    """Works in two steps, so that a panorama's views are merged before any box gets a second, costly look."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def find(self, view: Pixels) -> Detections:
        """Candidates in a rectilinear picture, looked at in the size that it has."""

    def confirm(self, image: Pixels, candidates: Detections, *, wraps: bool, name_proposals: bool) -> Detections:
        """The final boxes, from the candidates of a whole image. With `wraps`, the image is a panorama."""
        return candidates


def categories_of(labels: Iterable[str], schema: Schema) -> Strings:
    """The schema's category for each of a model's labels, or an empty string."""
    wider = {"stop sign": "traffic_sign"}
    return np.array(
        [schema.category_named(label) or schema.category_named(wider.get(label, label)) or "" for label in labels]
    )
