"""Places boxes that rays alone cannot, by what they show in the cloud."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from wayside.agents.job import Job, tile_name
from wayside.agents.perception.subjects import centre_of, observations_of, sized
from wayside.core.arrays import Floats, Ints
from wayside.core.detections import Detections
from wayside.core.records import Asset, Support
from wayside.survey.tiles import TILE_M
from wayside.tools.project import Lifted, lift, lift_pole, place_in_box
from wayside.tools.propose import Proposal, propose
from wayside.tools.triangulate import Tracks

BELIEVED_TRACK, WELL_PLACED_M = 0.5, 0.5
FURTHEST_M = 100.0
STEP_M = 5.0
SAME_THING_M = 0.6
OVER_BOX = 1.5  # in half sides from its middle: the box of a half-hidden thing may just miss its centre
ARM_M = 1.5  # boxes hold the arm too, so their rays may meet this far from the pole
SHAPE_CONTEXT_M = 5.0  # of cloud around a tile, to hold arms and crowns


@dataclass(frozen=True)
class _Landing:
    """Where one box lands in the cloud."""

    lifted: Lifted
    shape_fit: float


def lift_boxes(job: Job, detections: Detections, tracks: Tracks) -> tuple[list[Asset], Ints]:
    """The assets that the cloud places, and the tracks that they replace.

    It places what rays place poorly or not at all, and every pole, since rays meet somewhere along its arm.
    """
    spread_m = np.sqrt(np.trace(tracks.covariance, axis1=1, axis2=2))
    # The last row stands for the boxes that are in no track, whose label is -1.
    sigma_m = np.append(np.where(tracks.confidence >= BELIEVED_TRACK, spread_m, np.inf), np.inf)[tracks.label]
    meeting = np.vstack([tracks.centre, np.zeros(3)])[tracks.label]
    poles = [name for name, category in job.schema.categories.items() if category.form == "pole"]
    loose = np.flatnonzero(~(sigma_m < WELL_PLACED_M) | np.isin(detections.category, poles))
    boxes, label = detections[loose], tracks.label[loose]
    landings = _land(job, boxes, meeting[loose], ARM_M + 2 * sigma_m[loose])
    used = np.array(sorted(landings), int)
    centres = np.reshape([landings[row].lifted.centre for row in used], (-1, 3))
    members = tracks.members()
    assets = []
    for rows in (used[group] for group in _same_things(boxes[used], centres)):
        asset = _asset(job, boxes[rows], [landings[row] for row in rows])
        # The other boxes of its tracks show it too, if too little of it for them to land.
        own = sorted(set(label[rows]) - {-1})
        mates = [row for track in own for row in np.searchsorted(loose, members[track]) if row not in landings]
        asset.observations += observations_of(job.survey, boxes[_holding(job, asset, boxes, mates)])
        assets.append(asset)
    return assets, label[used]


def _land(job: Job, boxes: Detections, meeting: Floats, reach_m: Floats) -> dict[int, _Landing]:
    """By row. A pole's box lands only within `reach_m` of `meeting`, where its ray met others."""
    survey, landings = job.survey, dict[int, _Landing]()
    for tile, crossing in _boxes_by_tile(job, boxes).items():
        place = job.place(tile)
        if place.points is None or place.ground is None:
            continue
        around = place.points[np.flatnonzero(place.holds(place.points.xyz, SHAPE_CONTEXT_M))]
        shapes = propose(around, place.ground, survey, job.schema) if len(around) else []
        poles = [shape for shape in shapes if shape.form == "pole" and place.holds(shape.centre)]
        for row in crossing:
            frame, xyxy, name = boxes.frame[row], boxes.xyxy[row], boxes.category[row]
            if job.schema.categories[name].form == "pole":
                near = [pole for pole in poles if math.dist(pole.centre[:2], meeting[row, :2]) < reach_m[row]]
                found = lift_pole(survey, frame, xyxy, near, name)
            else:
                found = lift(survey, frame, xyxy, place.points, place.ground, job.schema.categories[name])
            if found and place.holds(found.centre) and (row not in landings or found.fit > landings[row].lifted.fit):
                landings[row] = _Landing(found, _shape_fit(shapes, found.centre, name))
    return landings


def _asset(job: Job, boxes: Detections, landings: Sequence[_Landing]) -> Asset:
    fit = np.array([each.lifted.fit for each in landings])
    return Asset(
        id="",
        category=boxes.category[0],
        position=np.average([each.lifted.centre for each in landings], axis=0, weights=fit) + job.survey.origin,
        observations=observations_of(job.survey, boxes),
        measurements=sized(*landings[int(fit.argmax())].lifted.size_m),
        support=Support(
            boxes=1 - np.prod(1 - boxes.score * np.sqrt(fit)), shape=max(each.shape_fit for each in landings)
        ),
    )


def _holding(job: Job, asset: Asset, boxes: Detections, rows: Sequence[int]) -> Ints:
    """Those of the boxes that lie over the asset, one from each frame in which it has none."""
    centre, taken = centre_of(job, asset)[None], {job.survey.frame_of[seen.image] for seen in asset.observations}
    over = {
        boxes.frame[row]: row
        for row in rows
        if np.abs(place_in_box(job.survey, boxes.frame[row], boxes.xyxy[row], centre)).max() < OVER_BOX
    }
    return np.array(sorted(row for frame, row in over.items() if frame not in taken), int)


def _shape_fit(shapes: Sequence[Proposal], centre: Floats, category: str) -> float:
    """How well the cloud alone, with no box to guide it, shows a thing of the category in a place."""
    there = (shape for shape in shapes if math.dist(shape.centre, centre) < SAME_THING_M / 2)
    return max((shape.shape_scores[category] for shape in there), default=0.0)


def _boxes_by_tile(job: Job, boxes: Detections) -> dict[str, list[int]]:
    """The tiles that each box's ray passes through."""
    rays, by_tile = job.survey.rays(boxes.frame, boxes.centres), dict[str, list[int]]()
    along = job.survey.positions[boxes.frame, None] + rays[:, None] * np.arange(0, FURTHEST_M, STEP_M)[:, None]
    for row, tiles in enumerate((along[..., :2] // TILE_M).astype(int).tolist()):
        for tile in {tile_name(*tile) for tile in tiles}:
            by_tile.setdefault(tile, []).append(row)
    return dict(sorted(by_tile.items()))


def _same_things(boxes: Detections, centres: Floats) -> list[Ints]:
    """Groups boxes that land together, nearest first, never two from one frame."""
    pairs = KDTree(centres).query_pairs(SAME_THING_M, output_type="ndarray")
    pairs = pairs[boxes.category[pairs[:, 0]] == boxes.category[pairs[:, 1]]]
    group = {row: [row] for row in range(len(boxes))}
    for first, second in pairs[np.argsort(np.linalg.norm(np.diff(centres[pairs], axis=1), axis=(1, 2)), kind="stable")]:
        if not set(boxes.frame[group[first]]) & set(boxes.frame[group[second]]):
            joined = sorted(group[first] + group[second])
            group |= dict.fromkeys(joined, joined)
    return [np.array(rows) for row, rows in group.items() if row == rows[0]]
