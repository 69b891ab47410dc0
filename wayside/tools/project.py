"""Between a box in an image and the cloud."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.core.records import Box
from wayside.knowledge_base.schema import Category
from wayside.survey.survey import Survey
from wayside.survey.tiles import Points
from wayside.tools.ground import Ground
from wayside.tools.measure import centre_of
from wayside.tools.propose.records import Proposal
from wayside.tools.shapes import fits
from wayside.tools.voxels import components, groups, voxelise

GROUND_M = 0.15
LEAST_POINTS = 5
LEAST_FIT = 0.05
GRID = 4  # cells along each side of a box
LINK_M = 0.4
EDGE_SLACK = 0.15  # of half a box's height: how far a pole's end may be from the edge that it makes
HIDDEN_FOOT = 0.7  # how much less likely a box is to end on something in front of a pole than on its foot
UNSCANNED_TOP = 0.4  # and to go on above the last of its points


@dataclass(frozen=True)
class Lifted:
    centre: Floats
    size_m: tuple[float, float]  # width and height
    fit: float  # 0 to 1: how well its points fill the box, end at its edges and have the category's size


def place_in_box(survey: Survey, frame: int, xyxy: Box | Floats, xyz: Floats) -> Floats:
    """Where points (n, 3) fall in a box: from -1 to 1 across and down it, and infinite behind the camera."""
    low, high = np.asarray(xyxy, float).reshape(2, 2)
    offset_px = survey.project(frame, xyz) - (low + high) / 2
    if survey.is_panorama(frame):
        width = survey.camera(frame).width
        offset_px[:, 0] = (offset_px[:, 0] + width / 2) % width - width / 2
    return np.nan_to_num(offset_px / np.maximum((high - low) / 2, 0.5), nan=np.inf, posinf=np.inf, neginf=-np.inf)


def size_at(survey: Survey, frame: int, xyxy: Box | Floats, range_m: float) -> Floats:
    """The width and height of a box at a distance along its middle ray."""
    x1, y1, x2, y2 = xyxy
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    left, right, top, bottom = survey.camera(frame).rays(np.array([(x1, y), (x2, y), (x, y1), (x, y2)]))
    return range_m * np.linalg.norm([right - left, bottom - top], axis=1)


def lift(
    survey: Survey, frame: int, xyxy: Box | Floats, points: Points, ground: Ground, category: Category
) -> Lifted | None:
    """The thing in the cloud that one box shows, or None if nothing along its ray fits. For a pole, see `lift_pole`."""
    rows = _in_cone(survey, frame, xyxy, points.xyz)
    over_m = ground.over(points.xyz[rows])
    rows = rows[np.abs(over_m) < GROUND_M if category.form == "flat" else over_m > GROUND_M]
    place = place_in_box(survey, frame, xyxy, points.xyz[rows])
    near = np.abs(place).max(axis=1) < 2
    rows, place = rows[near], place[near]
    inside = np.abs(place).max(axis=1) <= 1.02
    range_m = np.linalg.norm(points.xyz[rows] - survey.positions[frame], axis=1)
    plan, member = voxelise(points.xyz[rows[inside], :2], LINK_M / 3)
    things = [np.flatnonzero(inside)[thing] for thing in groups(components(plan, LINK_M)[member])]
    best, hidden = None, np.zeros(GRID**2, bool)
    for thing in sorted(things, key=lambda thing: range_m[thing].min()):
        if len(thing) < LEAST_POINTS:
            continue
        cell = ((place[thing] + 1) / 2 * GRID).astype(int).clip(0, GRID - 1) @ (1, GRID)
        covered = np.bincount(cell, minlength=GRID**2) > 0
        spans = np.ptp(place[thing], axis=0).clip(0, 2) / 2
        # A wall or a crown fills the box too, but goes on past its edges; the ground around a flat thing always does.
        alongside = ~inside & (range_m > range_m[thing].min() - 0.2) & (range_m < range_m[thing].max() + 0.2)
        ends = 1 if category.form == "flat" else fits(alongside.sum() / len(thing), 0, 1, 1.0)
        width_m, height_m = size_at(survey, frame, xyxy, float(np.median(range_m[thing])))
        sized = fits(width_m, 0.3 * category.width_m[0], category.width_m[1], 0.4)
        if category.form != "flat":
            sized *= fits(height_m, *category.height_m, 0.4) * fits(np.ptp(range_m[thing]), 0, 1 + 2 * width_m, 1.0)
        middle = (points.xyz[rows[thing]].min(axis=0) + points.xyz[rows[thing]].max(axis=0)) / 2
        sized *= fits(float(ground.over(middle)), *category.centre_height_m, 0.4)
        fills = np.sqrt(spans.prod() * covered.mean())
        fit = float(fills * ends * sized * (1 - 0.7 * hidden[covered].mean()) * (1 - np.exp(-len(thing) / 10)))
        if fit > (best.fit if best else LEAST_FIT):
            best = Lifted(centre_of(points[rows[thing]], ground, category), (width_m, height_m), fit)
        hidden |= covered
    return best


def lift_pole(
    survey: Survey, frame: int, xyxy: Box | Floats, shapes: Sequence[Proposal], category: str
) -> Lifted | None:
    """The one among the cloud's poles that a box shows, or None.

    A lamp's box is mostly air, through which trunks, posts and walls show. Only its own pole stands on the box's lower
    edge, ends at its upper one, and carries a lamp.
    """
    best = None
    for shape in shapes:
        assert shape.pole
        foot, top = ends = place_in_box(survey, frame, xyxy, np.array([shape.pole.foot, shape.pole.top]))
        if not np.isfinite(ends).all():
            continue
        width_m, height_m = size_at(survey, frame, xyxy, float(np.linalg.norm(shape.centre - survey.positions[frame])))
        within = fits(max(abs(top[0]) - 1, 0) * width_m / 2, 0, shape.pole.radius_m + 0.1, 1.0)
        spans = _meets_edge(foot[1] - 1, HIDDEN_FOOT) * _meets_edge(top[1] + 1, UNSCANNED_TOP)
        fit = within * spans * shape.shape_scores[category]
        if fit > (best.fit if best else LEAST_FIT):
            best = Lifted(shape.centre, (width_m, max(height_m, shape.pole.height_m)), fit)
    return best


def _meets_edge(below: float, excuse: float) -> float:
    """How well an end of a pole makes an edge of a box. It may fall below the edge with an excuse, but not above."""
    return float(max(np.exp(-0.5 * (below / EDGE_SLACK) ** 2), excuse / (1 + below) if below > 0 else 0))


def _in_cone(survey: Survey, frame: int, xyxy: Box | Floats, xyz: Floats) -> Ints:
    """A cheap first cut: the rows within twice the box's angle of its middle ray."""
    (ray,) = survey.rays(np.array([frame]), np.reshape(xyxy, (2, 2)).mean(axis=0)[None])
    angle = min(np.hypot(*size_at(survey, frame, xyxy, 1.0)) * 1.1, np.pi / 2)
    offset = xyz - survey.positions[frame]
    along_m = offset @ ray
    return np.flatnonzero((along_m > 0) & (along_m**2 > np.cos(angle) ** 2 * np.einsum("ni,ni->n", offset, offset)))
