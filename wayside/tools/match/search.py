"""Matches a drive of any length, a patch of ground at a time, so that memory stays bounded."""

from collections.abc import Iterator

import numpy as np

from wayside.core.arrays import Floats, Ints, Mask
from wayside.core.groups import join, take
from wayside.tools.match.affinity import Affinity
from wayside.tools.match.candidates import grow, seeds
from wayside.tools.match.essentials import essentials
from wayside.tools.match.evidence import Judge
from wayside.tools.match.pairs import FURTHEST_M
from wayside.tools.match.refine import Solution, settle
from wayside.tools.match.selection import select
from wayside.tools.ray_fit import Estimates
from wayside.tools.sightings import Scene

PATCH_BOXES = 12_000
BORDER_M = 5.0  # a patch also keeps the tracks this far outside it, so that none falls between two patches


def solve(scene: Scene, affinity: Affinity) -> Solution:
    label, parts, count = np.full(len(scene), -1), [], 0
    plan, view = scene.views.position[:, :2], scene.boxes.view
    everywhere = np.array([[-np.inf, -np.inf], [np.inf, np.inf]])
    for bounds, views, boxes in _patches(plan, view, everywhere, np.arange(len(plan)), np.arange(len(scene))):
        boxes = boxes[label[boxes] < 0]
        part = solve_patch(scene.only(boxes, views), affinity)
        part = part.keeping(_within(part.estimates.state[:, :2], bounds, BORDER_M))
        label[boxes] = np.where(part.label < 0, -1, part.label + count)
        count += len(part.estimates)
        parts.append(part)
    evidence, overlooked = np.hstack([(part.evidence, part.overlooked) for part in parts])
    return Solution(label, join([part.estimates for part in parts]), evidence, overlooked)


def solve_patch(scene: Scene, affinity: Affinity) -> Solution:
    keys = essentials(scene)
    judge = Judge(keys)
    found = settle(judge, _choose(judge, grow(judge, seeds(keys, affinity))[0]), rounds=1)
    # Boxes left over, whose best pairs were ghosts, get a second chance among themselves.
    late = grow(judge, seeds(keys.only(found.label < 0), affinity))[0]
    return settle(Judge(scene), _choose(judge, join([found.estimates, late])), rounds=3)


def _choose(judge: Judge, estimates: Estimates) -> Estimates:
    estimates, track, box = grow(judge, estimates)
    cost = judge.costs(estimates, track, box)
    return take(estimates, select(judge.links(estimates, doubting=False), cost, judge.scene.weight))


def _patches(plan: Floats, view: Ints, bounds: Floats, views: Ints, boxes: Ints) -> Iterator[tuple[Floats, Ints, Ints]]:
    """Halves the ground until few boxes look into each part. Yields its bounds, and those views and boxes."""
    views = views[_within(plan[views], bounds, FURTHEST_M)]
    boxes = boxes[_within(plan[view[boxes]], bounds, FURTHEST_M)]
    inner = plan[view[boxes]].clip(*bounds)
    if len(boxes) <= PATCH_BOXES or np.ptp(inner, axis=0).max() < 3 * FURTHEST_M:
        if len(views):
            yield bounds, views, boxes
        return
    axis = np.ptp(inner, axis=0).argmax()
    for side in (1, 0):
        half = bounds.copy()
        half[side, axis] = (inner[:, axis].min() + inner[:, axis].max()) / 2
        yield from _patches(plan, view, half, views, boxes)


def _within(points: Floats, bounds: Floats, margin_m: float) -> Mask:
    return ((points >= bounds[0] - margin_m) & (points < bounds[1] + margin_m)).all(axis=1)
