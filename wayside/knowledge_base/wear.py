"""What wear looks like, for the attributes that grade it.

A few dozen worn assets differ from the sound ones in their make and their street as much as in their state. One crop
before and after wear is painted on it differs in nothing else.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from wayside.core.arrays import Mask, Pixels
from wayside.core.images import read_image
from wayside.knowledge_base.effects import WEAR, Effect, object_mask
from wayside.knowledge_base.schema import spelling_key

SOUND_GRADES = ["excellent", "good"]
WORN_GRADES = ["fair", "poor", "bad", "worn", "weathered", "aged", "deteriorated"]
SIDE_PX = 224  # the embedder's own, so that neither a huge crop nor a speck is painted on
MOST_PAINTED = 60  # exemplars of one attribute; each is embedded once for every kind of wear


def are_worn(values: Sequence[str]) -> Mask:
    return np.isin([spelling_key(value) for value in values], WORN_GRADES)


def to_paint(ids: Sequence[str], values: Sequence[str]) -> list[int]:
    """The rows of a few sound exemplars, given each one's value. There are none unless a worn grade is taught too."""
    sound = [row for row, value in enumerate(values) if spelling_key(value) in SOUND_GRADES]
    return sorted(sound, key=ids.__getitem__)[:MOST_PAINTED] if sound and are_worn(values).any() else []


def copies_of(exemplar_id: str) -> dict[str, Effect]:
    """The names of an exemplar's painted copies, each with its effect."""
    return {f"{exemplar_id}-{effect.__name__}": effect for effect in WEAR}


def painted(path: Path, effect: Effect, seed: int) -> Pixels:
    image = np.asarray(Image.fromarray(read_image(path)).resize((SIDE_PX, SIDE_PX), Image.Resampling.BILINEAR))
    return effect(image, object_mask(image), np.random.default_rng(seed))
