"""Detectors that name their own boxes: the Grounding DINO family and Ultralytics."""

import numpy as np

from wayside.core.arrays import Pixels
from wayside.core.detections import Detections
from wayside.core.errors import WaysideError
from wayside.knowledge_base.schema import Schema
from wayside.models.detect_grounding import GroundingDino
from wayside.models.detect_yolo import load_yolo
from wayside.models.runtime import device
from wayside.tools.detect.boxes import from_scores
from wayside.tools.detect.detector import LEAST_SCORE, Detector, categories_of

YOLO_STRIDE_PX = 32


def phrase_for(category: str) -> str:
    """What an open-vocabulary detector is asked for. Its training data says "traffic light"."""
    return {"signal_light": "traffic light"}.get(category, category.replace("_", " "))


class GroundingDetector(Detector):
    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        self._model = GroundingDino(name)
        self._categories = list(schema.categories)

    def find(self, view: Pixels) -> Detections:
        scores, xyxy = self._model.look_for(view, [phrase_for(category) for category in self._categories])
        return from_scores(scores, xyxy, self._categories, LEAST_SCORE)


class YoloDetector(Detector):
    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(name)
        self._model = load_yolo(name)
        labels = list(self._model.names.values())
        self._category_of_label = categories_of(labels, schema)
        if not (self._category_of_label != "").any():
            raise WaysideError(
                f"{name}: none of its classes ({', '.join(labels[:8])}) is in the schema. "
                "Add them to the knowledge base's schema.toml as aliases, or run `wayside train detector`."
            )

    def find(self, view: Pixels) -> Detections:
        boxes = self._model.predict(
            np.ascontiguousarray(view[..., ::-1]),  # Ultralytics takes an array to be BGR
            imgsz=[-(-side // YOLO_STRIDE_PX) * YOLO_STRIDE_PX for side in view.shape[:2]],
            conf=LEAST_SCORE,
            classes=np.flatnonzero(self._category_of_label != "").tolist(),
            device=device(),
            verbose=False,
        )[0].boxes
        if boxes is None:
            raise WaysideError(f"{self.name}: is a {self._model.task} model, which gives no boxes. Give a detector.")
        boxes = boxes.cpu().numpy()
        return Detections(np.zeros(len(boxes)), self._category_of_label[boxes.cls.astype(int)], boxes.xyxy, boxes.conf)
