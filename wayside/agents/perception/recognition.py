"""Shows candidates to the embedder, and weighs what it says with the geometry."""

import math
from collections.abc import Sequence

import numpy as np

from wayside.agents.job import Job, Place
from wayside.agents.perception.subjects import sights_for, target_of
from wayside.core.arrays import Floats, Pixels
from wayside.core.records import Asset, Support

SIDE_PX = 160  # names street crops as well as 224 does, at half the cost; 128 does not
CONTEXT = {"pole": 0.1, "mounted": 0.25, "flat": 0.5}
USUAL_CONTEXT = 0.4
NEIGHBOUR_M = 3.0
# The likeness at which the pictures speak neither for nor against. With its many rival phrases, the embedder gives
# a bush or a bracket under 0.1, and a real asset anything from there to 1.
NEUTRAL_LIKENESS = 0.25
UNBOXED_NEUTRAL_LIKENESS = 0.47  # of the many shapes in a street, a few always look a little like something
NEUTRAL_SHAPE = 0.4


def look(job: Job, place: Place, assets: Sequence[Asset], view_count: int, known: Sequence[Asset] = ()) -> None:
    """Brings each asset's `support.looks` up to its best `view_count` views. `known` neighbours are painted out."""
    crops, owners = [], []
    for asset in assets:
        sights = job.frames.best(sights_for(job, place, asset, target_of(job, asset)), view_count)
        for frame, xyxy in zip(sights.frame, sights.xyxy, strict=True):
            image = job.survey.images[frame]
            if asset.support and image not in asset.support.looks:
                crops.append(_portrait(job, asset, frame, xyxy, known))
                owners.append((asset.support, image, job.schema.categories[asset.category].form))
    forms = np.array([category.form for category in job.schema.categories.values()])
    names = np.array(list(job.schema.categories))
    for (support, image, form), beliefs in zip(owners, job.namer.probabilities(crops, SIDE_PX), strict=True):
        allowed = (forms == form) | (forms == "any") | (form == "any")
        # A plate's crop shows its lamp post too, so belief in what cannot stand here counts neither way.
        shares = beliefs[:-1][allowed] / (beliefs[:-1][allowed].sum() + beliefs[-1])
        support.looks[image] = dict(zip(names[allowed].tolist(), shares.astype(float).round(3).tolist(), strict=True))


def _portrait(job: Job, asset: Asset, frame: int, xyxy: Floats, known: Sequence[Asset]) -> Pixels:
    """The embedder names the most striking thing in a crop, which on a crowded pole is often the next one along."""
    form = job.schema.categories[asset.category].form
    half = (xyxy[2:] - xyxy[:2]) / 2
    half = (half if form == "flat" else np.full(2, half.max())) * (1 + 2 * CONTEXT.get(form, USUAL_CONTEXT))
    corner, pixels = job.frames.window(frame, (xyxy[:2] + xyxy[2:]) / 2, half)
    painted = np.zeros(pixels.shape[:2], bool)
    for other in known if form == "mounted" else ():
        if other is not asset and math.dist(other.position, asset.position) < NEIGHBOUR_M:
            for seen in other.observations:
                if seen.detected and seen.image == job.survey.images[frame]:
                    painted[_cells(np.array(seen.xyxy), corner, 1.15)] = True
    painted[_cells(xyxy, corner, 0.5)] = False
    pixels[painted] = np.median(pixels, axis=(0, 1))
    return pixels


def _cells(xyxy: Floats, corner: Floats, scale: float) -> tuple[slice, slice]:
    middle, half = (xyxy[:2] + xyxy[2:]) / 2 - corner, scale * (xyxy[2:] - xyxy[:2]) / 2
    (left, top), (right, bottom) = np.rint([middle - half, middle + half]).astype(int).clip(0)
    return np.s_[top:bottom, left:right]


def likeness(support: Support, category: str) -> float | None:
    """From the two most telling views: an asset is often hidden or edge-on in the rest."""
    best = sorted((beliefs.get(category, 0.0) for beliefs in support.looks.values()), reverse=True)[:2]
    return 0.6 * best[0] + 0.4 * best[-1] if best else None


def belief(support: Support, category: str, form: str) -> float:
    """That the asset exists and has the category."""
    looks_alike = likeness(support, category)
    if looks_alike is None:
        if support.boxes is None:
            return support.shape or 0.0
        # A sparse cloud shows no shape for many a real asset, so the shape only ever speaks for it.
        gain = max((support.shape or 0) / NEUTRAL_SHAPE, 1) ** 2
        return support.boxes * gain / (support.boxes * gain + 1 - support.boxes)
    pictures = max(looks_alike, 0.01) / NEUTRAL_LIKENESS
    if support.boxes is not None:  # the detector saw the same pictures, so a second opinion adds less
        odds = _odds(support.boxes) * pictures**0.7
    elif form == "pole":  # a lamp is a few pixels against the sky, and the cloud knows a column well
        odds = _odds(support.shape or 0) ** 1.3 * pictures**0.7
    else:
        odds = (looks_alike / UNBOXED_NEUTRAL_LIKENESS) ** 3 * ((support.shape or 0) / NEUTRAL_SHAPE) ** 0.7
    return odds / (1 + odds)


def _odds(probability: float) -> float:
    return min(probability, 0.98) / (1 - min(probability, 0.98))
