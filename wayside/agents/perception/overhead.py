"""What an orthophoto adds: flat assets that the drive missed, and a view of each flat asset from above."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from wayside.agents.job import SHARED_MARGIN_M, Job, Place
from wayside.agents.perception.recognition import NEUTRAL_LIKENESS, UNBOXED_NEUTRAL_LIKENESS
from wayside.agents.perception.subjects import centre_of, size_of, sized
from wayside.core.arrays import Floats, Pixels
from wayside.core.images import CROP_CONTEXT
from wayside.core.orthographic import Orthographic
from wayside.core.records import Asset, Support
from wayside.survey.orthophoto import open_orthophoto
from wayside.survey.tiles import TILE_M
from wayside.tools.covers import find_covers

ABOVE = "orthophoto"  # in place of an image's name
REACH_M = 12.0  # from the route; further off are roofs and gardens
MOST_COVERS = 40  # in a tile
WIDTH_M = 0.8
SIDE_PX = 160
# The embedder is less sure of a cover 25 pixels wide than of one in a frame, but gives other outlines almost nothing.
NEUTRAL_FROM_ABOVE = 0.15
SAME_PLACE_M = 1.0  # an orthophoto and a drive seldom agree to better than half of this
USUAL_CAMERA_HEIGHT_M = 2.2


def from_above(job: Job, place: Place, known: Sequence[Asset]) -> list[Asset]:
    """Candidates for the flat categories, named by the embedder, in places where nothing low is known."""
    flat = [name for name, category in job.schema.categories.items() if category.form == "flat"]
    photo = open_orthophoto(job.survey)
    if photo is None or not flat:
        return []
    low = [
        asset
        for asset in known
        if asset.confidence >= 0.5 and job.schema.categories[asset.category].form in ("flat", "upright")
    ]
    taken = np.array([centre_of(job, asset)[:2] for asset in low]).reshape(-1, 2)
    covers = [
        cover
        for cover in find_covers(photo, (place.low_xy + place.high_xy) / 2, TILE_M + 2 * SHARED_MARGIN_M)
        if job.survey.plan_tree.query(cover.xy)[0] < REACH_M
        and not (np.linalg.norm(taken - cover.xy, axis=1) < SAME_PLACE_M).any()
    ][:MOST_COVERS]
    if not covers:
        return []
    crops = [photo.picture(Orthographic.around(cover.xy, 2 * WIDTH_M, SIDE_PX)) for cover in covers]
    candidates = []
    for cover, beliefs in zip(covers, job.namer.probabilities(crops, SIDE_PX), strict=True):
        # Bins and stone balls are round from above too, so every category counts as a rival.
        looks = {name: _on_street_scale(beliefs[job.namer.categories.index(name)]) for name in flat}
        height_m, variance_m2 = _ground(job, place, low, cover.xy)
        candidates.append(
            Asset(
                id="",
                category=max(looks, key=looks.__getitem__),
                position=np.append(cover.xy, height_m) + job.survey.origin,
                covariance_m2=np.diag([0.2**2, 0.2**2, variance_m2]).tolist(),
                measurements=sized(cover.width_m, 0),
                support=Support(shape=min(cover.strength, 1.0), looks={ABOVE: looks}),
            )
        )
    return candidates


def _on_street_scale(likeness: float) -> float:
    shift = logit(UNBOXED_NEUTRAL_LIKENESS) - logit(NEUTRAL_FROM_ABOVE)
    return round(float(expit(logit(likeness) + shift)), 3)


def _ground(job: Job, place: Place, low: Sequence[Asset], xy: Floats) -> tuple[float, float]:
    """Its height and that height's variance: from the cloud, or else from the route and what stands beside it."""
    if place.ground:
        return float(place.ground.height(xy)), 0.05**2
    drops_m = [
        _route_height_m(job, centre_of(job, asset)) - centre_of(job, asset)[2] + size_of(asset)[1] / 2 for asset in low
    ]
    drop_m, sigma_m = (float(np.median(drops_m)), 0.2) if drops_m else (USUAL_CAMERA_HEIGHT_M, 0.5)
    return _route_height_m(job, xy) - drop_m, sigma_m**2


def _route_height_m(job: Job, point: Floats) -> float:
    """Of the nearest camera, passing over any that flew."""
    positions = job.survey.positions
    nearest = job.survey.plan_tree.query(point[:2], list(range(1, min(4, len(positions)) + 1)))[1]
    heights_m = positions[nearest, 2]
    return float(heights_m[heights_m < heights_m.min() + 3][0])


def seen_only_from_above(asset: Asset) -> bool:
    """The frames of the drive then show whatever hid it."""
    looks = asset.support.looks if asset.support else {}
    recognised = [image for image, beliefs in looks.items() if beliefs.get(asset.category, 0) >= NEUTRAL_LIKENESS]
    return ABOVE in looks and set(recognised) <= {ABOVE} and not any(seen.detected for seen in asset.observations)


def picture_from_above(job: Job, asset: Asset) -> tuple[Pixels, Floats] | None:
    """A flat asset's crop, and its box in that crop. None for other assets, and where the orthophoto has no data."""
    photo = open_orthophoto(job.survey)
    if photo is None or job.schema.categories[asset.category].form != "flat":
        return None
    span = 1 + 2 * CROP_CONTEXT
    pixels = photo.picture(Orthographic.around(centre_of(job, asset), span * max(size_of(asset)[0], WIDTH_M), SIDE_PX))
    box = np.array([CROP_CONTEXT, CROP_CONTEXT, span - CROP_CONTEXT, span - CROP_CONTEXT]) / span * SIDE_PX
    return (pixels, box) if pixels.any(axis=2).mean() > 0.5 else None
