"""Places boxes that rays alone cannot, by what they show in the cloud."""

import numpy as np
from scipy.spatial import KDTree

from wayside.agents.job import Job, tile_name
from wayside.agents.perception.subjects import observations_of, sized
from wayside.core.arrays import Floats, Ints
from wayside.core.detections import Detections
from wayside.core.records import Asset, Support
from wayside.survey.tiles import TILE_M
from wayside.tools.project import lift, place_in_box, size_at

FURTHEST_M = 100.0
STEP_M = 5.0
SAME_THING_M = 0.6
STAND_IN_M = 15.0


def lift_boxes(job: Job, boxes: Detections) -> tuple[list[Asset], Ints]:
    """The assets found, and the rows of the boxes that show them."""
    survey = job.survey
    centre, fit = np.zeros((len(boxes), 3)), np.zeros(len(boxes))
    for tile, crossing in _boxes_by_tile(job, boxes).items():
        place = job.place(tile)
        if place.points is None or place.ground is None:
            continue
        for row in crossing:
            category = job.schema.categories[boxes.category[row]]
            found = lift(survey, boxes.frame[row], boxes.xyxy[row], place.points, place.ground, category)
            if found and place.holds(found.centre) and found.fit > fit[row]:
                centre[row], fit[row] = found.centre, found.fit
    used = np.flatnonzero(fit)
    assets = []
    things = [used[group] for group in _same_things(boxes[used], centre[used])]
    for rows in _without_stand_ins(job, boxes, centre, things):
        best = rows[fit[rows].argmax()]
        range_m = float(np.linalg.norm(centre[best] - survey.positions[boxes.frame[best]]))
        assets.append(
            Asset(
                id="",
                category=boxes.category[best],
                position=np.average(centre[rows], axis=0, weights=fit[rows]) + survey.origin,
                observations=observations_of(survey, boxes[rows]),
                measurements=sized(*size_at(survey, boxes.frame[best], boxes.xyxy[best], range_m)),
                support=Support(boxes=1 - np.prod(1 - boxes.score[rows] * np.sqrt(fit[rows]))),
            )
        )
    return assets, used


def _without_stand_ins(job: Job, boxes: Detections, centre: Floats, things: list[Ints]) -> list[Ints]:
    """A lamp's box is so large that a trunk or a post may fit it too. Such boxes also hold a better-seen lamp."""
    poles = [rows for rows in things if job.schema.categories[boxes.category[rows[0]]].form == "pole"]
    tree, stand_ins = KDTree(centre[[rows[0] for rows in poles], :2]), set()
    for rows in poles:
        for other in (poles[near] for near in tree.query_ball_point(centre[rows[0], :2], STAND_IN_M)):
            if len(other) > len(rows) and not set(boxes.frame[rows]) & set(boxes.frame[other]):
                held = [
                    np.abs(place_in_box(job.survey, boxes.frame[row], boxes.xyxy[row], centre[other[:1]])).max()
                    for row in rows
                ]
                stand_ins |= {rows[0]} if np.median(held) < 1.2 else set()
    return [rows for rows in things if rows[0] not in stand_ins]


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
