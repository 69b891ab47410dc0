"""Between an asset's record and the arrays that the tools take."""

from dataclasses import replace

import numpy as np

from wayside.agents.job import Job, Place
from wayside.core.arrays import Floats
from wayside.core.detections import Detections
from wayside.core.records import Asset, Measurement, Observation
from wayside.survey.survey import Survey
from wayside.tools.propose.proposals import SURE_SCORE
from wayside.tools.views import Sights, Target, sights_of

LEAST_SIDE_M = 0.45  # a smaller box would often miss, given the poses' errors
POLE_ASPECT = 0.4
LOOSE_POSE_M = 0.3
UNBOXED_WORTH = 0.25
SAME_POINTS_M = 0.25


def sized(width_m: float, height_m: float, facing_deg: float | None = None) -> dict[str, Measurement]:
    """Rough sizes, which stand until the asset's points are measured."""
    values = {"width_m": width_m, "height_m": height_m, "facing_deg": facing_deg}
    return {name: Measurement(value=value) for name, value in values.items() if value is not None}


def size_of(asset: Asset) -> tuple[float, float]:
    return asset.measured("width_m") or 0.0, asset.measured("height_m") or 0.0


def has_its_shape(asset: Asset) -> bool:
    """Whether the cloud alone would have found it."""
    return bool(asset.support and (asset.support.shape or 0) >= SURE_SCORE)


def centre_of(job: Job, asset: Asset) -> Floats:
    return np.subtract(asset.position, job.survey.origin)


def target_of(job: Job, asset: Asset) -> Target:
    (width_m, height_m), form = size_of(asset), job.schema.categories[asset.category].form
    if form == "pole":  # its arm may reach either way from the centre
        width_m = max(1.6 * width_m, POLE_ASPECT * height_m)
    return Target(
        centre=centre_of(job, asset),
        width_m=max(width_m, LEAST_SIDE_M),
        height_m=max(height_m, LEAST_SIDE_M),
        facing_deg=asset.measured("facing_deg"),
        flat=form == "flat",
    )


def sights_for(job: Job, place: Place, asset: Asset, target: Target) -> Sights:
    """A frame in which the asset was boxed surely shows it, and the detector's box is truer than a projected one."""
    boxes = {seen.image: seen for seen in asset.observations if seen.detected}
    sights = sights_of(job.survey, target, place.occluders, also=list(boxes))
    # With loose poses, a projected box may miss the asset altogether.
    unboxed = 1 if not boxes else 0 if job.survey.position_sigma_m > LOOSE_POSE_M else UNBOXED_WORTH
    xyxy, quality = sights.xyxy.copy(), sights.quality.copy()
    for row, frame in enumerate(sights.frame):
        if seen := boxes.get(job.survey.images[frame]):
            xyxy[row] = seen.xyxy
        quality[row] *= max(seen.score, UNBOXED_WORTH) if seen else unboxed
    return replace(sights, xyxy=xyxy, quality=quality)[np.flatnonzero(quality)]


def observations_of(survey: Survey, boxes: Detections) -> list[Observation]:
    return [
        Observation(image=survey.images[frame], xyxy=xyxy, score=score)
        for frame, xyxy, score in zip(boxes.frame, boxes.xyxy.tolist(), boxes.score.tolist(), strict=True)
    ]


def is_lifted(asset: Asset) -> bool:
    """Whether the cloud, and not a meeting of rays, placed its boxes."""
    return bool(asset.support and asset.support.boxes is not None and asset.support.ray_misfit is None)


def is_same_thing(first: Asset, second: Asset, apart_m: float = 0.4) -> bool:
    """Whether one stands in the other's place.

    Two that were boxed apart in one image are two, however near, unless the cloud has put one's box on the other.
    """
    (width_m, height_m), offset = (
        np.max([size_of(first), size_of(second)], axis=0),
        np.subtract(first.position, second.position),
    )
    own, others = ({seen.image for seen in each.observations if seen.detected} for each in (first, second))
    if own.isdisjoint(others):
        reach_m = np.clip(0.6 * width_m, apart_m, 1.0)
    else:
        reach_m = SAME_POINTS_M if is_lifted(first) or is_lifted(second) else 0
    return bool(np.hypot(*offset[:2]) < reach_m and abs(offset[2]) < max(0.55 * height_m, 0.25))


def absorb(asset: Asset, other: Asset) -> None:
    """Makes one record of two that show the same thing."""
    boxed = {seen.image for seen in asset.observations}
    asset.observations += [seen for seen in other.observations if seen.image not in boxed]
    asset.confidence = max(asset.confidence, other.confidence)
