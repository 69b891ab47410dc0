"""The `lite` detector. DETR finds what COCO taught it, and heads on its features find what the user taught.

SigLIP names DETR's other boxes and plate-like outlines, and gives a second opinion on the heads'.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from wayside.core.arrays import Floats, Pixels
from wayside.core.detections import Detections, overlap
from wayside.core.errors import WaysideError
from wayside.core.images import crop
from wayside.core.settings import Settings
from wayside.knowledge_base.schema import load_schema
from wayside.models.detect_detr import Sight, load_detr
from wayside.models.detect_head import BoxHead
from wayside.tools.detect.boxes import SAME_IOU, from_scores, support, suppress, vote
from wayside.tools.detect.detector import LEAST_SCORE, Detector, categories_of
from wayside.tools.detect.plates import find_plates
from wayside.tools.detect.taught import find_taught
from wayside.tools.naming import Namer

UNNAMED = ""
TRAFFIC = ("person", "bicycle", "car", "motorcycle", "bus", "train", "truck")
SURE = 0.9
LEAST_PROPOSAL_PX = 8
# Each crop that SigLIP sees costs about a tenth of what DETR costs for a photo.
PROPOSALS_PER_PHOTO, SECOND_OPINIONS_PER_PHOTO, PHOTOS_PER_PANORAMA = 8, 24, 3
SIGN, PLATES_PER_PHOTO = "traffic_sign", 5
PLATE_BAND = (0.2, 0.6)  # of a panorama's height: neither sky nor road
WORTH_AN_OPINION = 0.2
UNTAUGHT_WEIGHT = 0.6  # of a proposal that is named as a taught category, though the head passed over it


class LiteDetector(Detector):
    def __init__(self, settings: Settings, head_files: Sequence[Path] = ()) -> None:
        super().__init__(settings.model("detector"))
        self._settings, schema = settings, load_schema(settings.kb)
        self._heads = [BoxHead.load(path) for path in head_files]
        if others := {head.detector for head in self._heads} - {self.name}:
            raise WaysideError(
                f"{settings.kb}: its boxes were taught to {', '.join(others)}, not to {self.name}. "
                "Give that as --detector, or run `wayside learn` again with this one."
            )
        self._detr = load_detr(self.name)
        self._categories = list(schema.categories)
        self._category_of_label = categories_of(self._detr.labels, schema)
        self._is_traffic = np.isin(self._detr.labels, TRAFFIC)
        self._taught = [name for head in self._heads for name in head.categories if name in schema.categories]
        # DETR knows all of these categories, whereas of signs it knows one kind.
        self._native = [name for label in self._detr.labels if (name := schema.category_named(label))]

    @cached_property
    def _namer(self) -> Namer:
        return Namer(self._settings)

    def find(self, view: Pixels) -> Detections:
        sight = self._detr.see(view)
        known = from_scores(sight.probabilities, sight.xyxy, self._category_of_label.tolist(), LEAST_SCORE)
        known = known[known.category != ""]
        taught = Detections.join([find_taught(head, sight) for head in self._heads])
        taught = replace(taught, xyxy=taught.xyxy.clip(0, view.shape[1::-1] * 2))[
            np.isin(taught.category, self._taught)
        ]
        return Detections.join([self._fuse(known, taught), self._proposals(sight, known)])

    def confirm(self, image: Pixels, candidates: Detections, *, wraps: bool, name_proposals: bool) -> Detections:
        photos = PHOTOS_PER_PANORAMA if wraps else 1
        proposals = candidates[candidates.category == UNNAMED][: photos * PROPOSALS_PER_PHOTO * name_proposals]
        boxes = candidates[candidates.category != UNNAMED]
        # A head has seen few kinds of background, so in a new place it fires on things that SigLIP knows better.
        doubtful = np.isin(boxes.category, self._taught) & ~np.isin(boxes.category, self._native)
        asked = np.flatnonzero(doubtful & (boxes.score >= WORTH_AN_OPINION))[: photos * SECOND_OPINIONS_PER_PHOTO]
        beliefs = self._beliefs(image, np.vstack([boxes.xyxy[asked], proposals.xyxy]), wraps)
        opinion = np.where(doubtful, 0.0, 1.0)
        opinion[asked] = beliefs[
            np.arange(len(asked)), [self._categories.index(name) for name in boxes.category[asked]]
        ]
        judged = replace(boxes, score=boxes.score * (0.4 + 0.6 * np.sqrt(opinion)))
        named = Detections.join([judged, self._named(proposals, beliefs[len(asked) :])])
        if not name_proposals or SIGN not in self._categories or SIGN in self._taught:
            return named
        # The embedder calls a numeral or a piece of a rim a sign too, so of nested boxes only the best stays.
        signs = Detections.join([named[named.category == SIGN], self._plates(image, wraps)])
        return Detections.join([named[named.category != SIGN], suppress(signs, cut=np.ones(len(signs), bool))])

    def _plates(self, image: Pixels, wraps: bool) -> Detections:
        """Of signs, DETR knows only the stop sign, and seldom boxes others."""
        top, bottom = (round(share * len(image)) for share in (PLATE_BAND if wraps else (0, 1)))
        xyxy, promise = find_plates(image[top:bottom])
        xyxy = (xyxy + np.array([0, top, 0, top])).clip(0, image.shape[1::-1] * 2)
        plates = suppress(from_scores(promise[:, None], xyxy, [SIGN], 0))
        plates = plates[: PLATES_PER_PHOTO * (PHOTOS_PER_PANORAMA if wraps else 1)]
        beliefs = self._beliefs(image, plates.xyxy, wraps)[:, self._categories.index(SIGN)]
        return replace(plates, score=beliefs * plates.score**0.1)

    def _beliefs(self, image: Pixels, xyxy: Floats, wraps: bool) -> Floats:
        """(boxes, categories)."""
        return self._namer.probabilities([crop(image, box, wraps=wraps) for box in xyxy])[:, :-1]

    def _named(self, proposals: Detections, beliefs: Floats) -> Detections:
        names = np.array(self._categories)[beliefs.argmax(axis=1)]
        # The name says little about how well the box fits, and DETR's own belief says some.
        score = beliefs.max(axis=1) * proposals.score**0.15 * np.where(np.isin(names, self._taught), UNTAUGHT_WEIGHT, 1)
        return replace(proposals, category=names, score=score)

    def _fuse(self, known: Detections, taught: Detections) -> Detections:
        """Where DETR and a head both know a category, a box has the mean of their scores."""
        boxes = Detections.join([known, taught])
        shared = sorted(set(self._native) & set(self._taught))
        parts = [boxes[~np.isin(boxes.category, shared)]]
        for name in shared:
            both = boxes[boxes.category == name]
            detr, head = (support(both.xyxy, source[source.category == name]) for source in (known, taught))
            # What DETR is sure of survives a head that was taught in a different place.
            parts.append(vote(replace(both, score=np.maximum((detr + head) / 2, SURE * detr**4))))
        return Detections.join(parts)

    def _proposals(self, sight: Sight, known: Detections) -> Detections:
        """DETR boxes many things that it has no word for, and gives them a little belief under some other label."""
        score = sight.probabilities[:, ~self._is_traffic].sum(axis=1)
        traffic = sight.probabilities[:, self._is_traffic].sum(axis=1) > SURE
        settled = np.vstack([known.xyxy[known.score > SURE], sight.xyxy[traffic]])
        wanted = (overlap(sight.xyxy, settled) < SAME_IOU).all(axis=1)
        wanted &= (sight.xyxy[:, 2:] - sight.xyxy[:, :2]).max(axis=1) >= LEAST_PROPOSAL_PX
        return from_scores(score[wanted, None], sight.xyxy[wanted], [UNNAMED], 0)
