"""The `lite` detector: DETR finds what COCO taught it and proposes other boxes, which SigLIP names."""

from functools import cached_property

import numpy as np

from wayside.core.arrays import Pixels
from wayside.core.detections import Detections, overlap
from wayside.core.images import crop
from wayside.core.settings import Settings
from wayside.knowledge_base.schema import load_schema
from wayside.models.detect_detr import Sight, load_detr
from wayside.tools.detect.detector import LEAST_SCORE, Detector, categories_of
from wayside.tools.naming import Namer

UNNAMED = ""
NOT_ASSETS = {"person", "bicycle", "car", "motorcycle", "bus", "train", "truck"}
SURE = 0.9
PROPOSALS_PER_PHOTO, PROPOSALS_PER_PANORAMA = 8, 24
LEAST_PROPOSAL_PX = 8


class LiteDetector(Detector):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.model("detector"))
        self._settings = settings
        self._detr = load_detr(self.name)
        self._category_of_label = categories_of(self._detr.labels, load_schema(settings.kb))
        self._not_asset = np.isin(self._detr.labels, list(NOT_ASSETS))

    @cached_property
    def _namer(self) -> Namer:
        return Namer(self._settings)

    def find(self, view: Pixels) -> Detections:
        sight = self._detr.see(view)
        known = self._known(sight)
        return Detections.join([known, self._proposals(sight, known)])

    def confirm(self, image: Pixels, candidates: Detections, *, wraps: bool, name_proposals: bool) -> Detections:
        known = candidates[candidates.category != UNNAMED]
        if not name_proposals:
            return known
        proposals = candidates[candidates.category == UNNAMED][
            : PROPOSALS_PER_PANORAMA if wraps else PROPOSALS_PER_PHOTO
        ]
        beliefs = self._namer.probabilities([crop(image, box, wraps=wraps) for box in proposals.xyxy])[:, :-1]
        names = np.array(self._namer.categories)[beliefs.argmax(axis=1)]
        score = beliefs.max(axis=1) * proposals.score**0.15
        return Detections.join([known, Detections(proposals.frame, names, proposals.xyxy, score)])

    def _known(self, sight: Sight) -> Detections:
        query, label = np.nonzero((sight.probabilities >= LEAST_SCORE) & (self._category_of_label != ""))
        score = sight.probabilities[query, label]
        return Detections(np.zeros(len(query)), self._category_of_label[label], sight.xyxy[query], score)

    def _proposals(self, sight: Sight, known: Detections) -> Detections:
        """DETR boxes many things that it has no word for, and gives them a little belief under some other label."""
        score = sight.probabilities[:, ~self._not_asset].sum(axis=1)
        traffic = sight.probabilities[:, self._not_asset].sum(axis=1) > SURE
        settled = np.vstack([known.xyxy[known.score > SURE], sight.xyxy[traffic]])
        wanted = (overlap(sight.xyxy, settled) < 0.5).all(axis=1)
        wanted &= (sight.xyxy[:, 2:] - sight.xyxy[:, :2]).max(axis=1) >= LEAST_PROPOSAL_PX
        return Detections(np.zeros(len(score)), np.full(len(score), UNNAMED), sight.xyxy, score)[wanted]
