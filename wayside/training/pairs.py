"""Makes labelled pairs: from two surveys' labelled crops, or by painting defects on sound ones."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from wayside.core.arrays import Pixels
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.core.progress import track
from wayside.knowledge_base.effects import EFFECTS, object_mask
from wayside.knowledge_base.exemplars import Labelled, read_crops
from wayside.knowledge_base.labels import read_labels
from wayside.knowledge_base.pairs import COLUMNS
from wayside.knowledge_base.schema import NO_DEFECT, Category, Schema
from wayside.training.synth import DEFECT_OF, LEAST_SIDE_PX

SOUND_SHARE = 0.4  # of synthesized pairs
TWO_DEFECTS_SHARE = 0.2

Made = tuple[Labelled, Pixels, Pixels, set[str]]  # the source, the reference, the later picture and its conditions


def make_pairs(
    labels: Path, out: Path, schema: Schema, later: Path | None = None, split: str | None = None, most: int = 300
) -> Path:
    """Writes pairs.csv and its pictures into `out`. With `later`, crops of one `group` are one asset."""
    if out.exists() and any(out.iterdir()):
        raise WaysideError(f"{out}: is not empty. Name a new folder for the pairs.")
    items = [item for item in read_labels(labels, schema, split) if item.category in schema.categories]
    sound = [item for item in items if _conditions(item, schema) == {NO_DEFECT}]
    if later:
        made = _revisited(sound, read_labels(later, schema, split), schema)
    else:
        made = _painted([sound[row] for row in np.random.default_rng(0).permutation(len(sound))[:most]], schema)
    rows = []
    for number, (item, reference, image, conditions) in enumerate(track(made, "Pairing")):
        names = [f"images/{number:05}-{side}.jpg" for side in ("before", "after")]
        for name, pixels in zip(names, (reference, image), strict=True):
            with replacing(out / name) as draft:
                Image.fromarray(pixels).save(draft, quality=90)
        rows.append([*names, item.category, "+".join(sorted(conditions)), item.group, "no" if later else "yes"])
    if not rows:
        raise WaysideError(f"{labels}: has no sound asset to pair. With --later, both files must share their groups.")
    with replacing(out / "pairs.csv") as draft:
        pd.DataFrame(rows, columns=[*COLUMNS, "group", "synthesized"]).to_csv(draft, index=False)
    return out / "pairs.csv"


def _conditions(item: Labelled, schema: Schema) -> set[str]:
    """A defect for which the category has no condition keeps its own name."""
    defects = {defect for label in item.labels.items() if (defect := schema.defect(item.category, *label))}
    return {_condition_for(defect, schema.categories[item.category]) or defect for defect in defects} or {NO_DEFECT}


def _condition_for(defect: str, category: Category) -> str | None:
    return next((name for name, condition in category.conditions.items() if condition.defect == defect), None)


def _revisited(sound: Sequence[Labelled], later: Sequence[Labelled], schema: Schema) -> Iterator[Made]:
    """Of an asset's crops, the largest from each survey."""
    before, after = _largest(sound), _largest(later)
    for key in sorted(before.keys() & after.keys()):
        (item, reference), (again, image) = before[key], after[key]
        if (conditions := _conditions(again, schema)) <= schema.categories[item.category].conditions.keys():
            yield item, reference, image, conditions


def _largest(items: Sequence[Labelled]) -> dict[tuple[str, str], tuple[Labelled, Pixels]]:
    best: dict[tuple[str, str], tuple[Labelled, Pixels]] = {}
    for item, crop in zip(items, read_crops(items), strict=True):
        key = item.category, item.group
        if item.group and (key not in best or crop.size > best[key][1].size):
            best[key] = item, crop
    return best


def _painted(sound: Sequence[Labelled], schema: Schema) -> Iterator[Made]:
    random, turns = np.random.default_rng(0), cycle(EFFECTS)
    for item, reference in zip(sound, read_crops(sound), strict=True):
        if min(reference.shape[:2]) < LEAST_SIDE_PX:
            continue
        image, conditions = reference, set()
        count = (random.random() > SOUND_SHARE) * (1 + (random.random() < TWO_DEFECTS_SHARE))
        for effect in (next(turns) for _ in range(count)):
            if condition := _condition_for(DEFECT_OF[effect], schema.categories[item.category]):
                image = EFFECTS[effect](image, object_mask(image), random)
                conditions.add(condition)
        yield item, reference, _on_another_day(image, random), conditions or {NO_DEFECT}


def _on_another_day(image: Pixels, random: np.random.Generator) -> Pixels:
    """Another viewpoint and light, so that a sound pair differs too."""
    size = np.array(image.shape[1::-1], np.float32)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * size
    warp = cv2.getPerspectiveTransform(corners, (corners + random.normal(0, 0.035, (4, 2)) * size).astype(np.float32))
    moved = cv2.warpPerspective(image, warp, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    light = random.uniform(0.8, 1.15) * random.uniform(0.95, 1.05, 3)
    return (255 * (moved / 255 * light).clip(0, 1) ** random.uniform(0.85, 1.2)).astype(np.uint8)
