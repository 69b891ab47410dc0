"""Shows candidates to the embedder, and weighs what it says with the geometry."""

from collections.abc import Sequence

import numpy as np

from wayside.agents.job import Job, Place
from wayside.agents.perception.subjects import sights_for, target_of
from wayside.core.arrays import Floats
from wayside.core.records import Asset, Support

SIDE_PX = 160  # names street crops as well as 224 does, at half the cost; 128 does not
CONTEXT = {"pole": 0.1, "flat": 0.5}
USUAL_CONTEXT = 0.4
BOXED_CONTEXT = 0.15  # a detector's box is true, so its neighbours on the pole can be kept out of the crop
# The likeness at which the pictures speak neither for nor against. With its many rival phrases, the embedder gives
# a bush or a bracket under 0.1, and a real asset anything from there to 1.
NEUTRAL_LIKENESS = 0.25
UNBOXED_NEUTRAL_LIKENESS = 0.4  # of the many shapes in a street, a few always look a little like something
NEUTRAL_SHAPE = 0.4


def look(job: Job, place: Place, assets: Sequence[Asset], view_count: int) -> None:
    """Brings each asset's `support.looks` up to its best `view_count` views."""
    crops, owners = [], []
    for asset in assets:
        form = job.schema.categories[asset.category].form
        sights = job.frames.best(sights_for(job, place, asset, target_of(job, asset)), view_count)
        boxed = form == "mounted" and any(seen.detected for seen in asset.observations)
        context = BOXED_CONTEXT if boxed else CONTEXT.get(form, USUAL_CONTEXT)
        for frame, xyxy in zip(sights.frame, sights.xyxy, strict=True):
            image = job.survey.images[frame]
            if asset.support and image not in asset.support.looks:
                pixels = job.frames.crop(frame, xyxy if form == "flat" else _square(xyxy), context)
                crops += [] if pixels is None else [pixels]
                owners += [] if pixels is None else [(asset.support, image, form)]
    forms = np.array([category.form for category in job.schema.categories.values()])
    names = np.array(list(job.schema.categories))
    for (support, image, form), beliefs in zip(owners, job.namer.probabilities(crops, SIDE_PX), strict=True):
        allowed = (forms == form) | (forms == "any") | (form == "any")
        # A plate's crop shows its lamp post too, so belief in what cannot stand here counts neither way.
        shares = beliefs[:-1][allowed] / (beliefs[:-1][allowed].sum() + beliefs[-1])
        support.looks[image] = dict(zip(names[allowed].tolist(), shares.astype(float).round(3).tolist(), strict=True))


def likeness(support: Support, category: str) -> float | None:
    """From the two most telling views: an asset is often hidden or edge-on in the rest."""
    best = sorted((beliefs.get(category, 0.0) for beliefs in support.looks.values()), reverse=True)[:2]
    return 0.6 * best[0] + 0.4 * best[-1] if best else None


def belief(support: Support, category: str, form: str) -> float:
    """That the asset exists and has the category."""
    looks_alike = likeness(support, category)
    if looks_alike is None:
        return support.boxes if support.boxes is not None else support.shape or 0.0
    pictures = max(looks_alike, 0.01) / NEUTRAL_LIKENESS
    if support.boxes is not None:  # the detector saw the same pictures, so a second opinion adds less
        odds = _odds(support.boxes) * pictures**0.7
    elif form == "pole":  # a lamp is a few pixels against the sky, and the cloud knows a column well
        odds = _odds(support.shape or 0) * (2 * pictures) ** 0.7
    else:
        odds = (looks_alike / UNBOXED_NEUTRAL_LIKENESS) ** 3 * ((support.shape or 0) / NEUTRAL_SHAPE) ** 0.7
    return odds / (1 + odds)


def _odds(probability: float) -> float:
    return min(probability, 0.98) / (1 - min(probability, 0.98))


def _square(xyxy: Floats) -> Floats:
    middle, half = (xyxy[:2] + xyxy[2:]) / 2, (xyxy[2:] - xyxy[:2]).max() / 2
    return np.concatenate([middle - half, middle + half])
