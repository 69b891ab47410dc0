"""Matches rays that have a bearing but no elevation.

Any two such rays cross, so many groupings fit about equally and the single likeliest is mostly wrong. This samples
the groupings, and reports the places that most samples agree on.
"""

import heapq
from collections import Counter
from dataclasses import dataclass
from random import Random

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints
from wayside.core.groups import best_rows
from wayside.tools.match.bearing_sampler import BearingNoise, Bearings, Group, Sampler

SETTLING_SWEEPS, SWEEPS = 30, 2000
TRIED_EVERY = 60  # of the sampled places, as the centre of an asset
CENTRING_STEPS = 4
LEAST_CONFIDENCE = 0.1


@dataclass(frozen=True)
class Places:
    label: Ints  # the place of each ray; -1 for none
    centre_xy: Floats
    confidence: Floats  # that an asset lies within the tolerance


@dataclass(frozen=True)
class _Draws:
    """The assets of every sweep."""

    sweep: Ints
    place: Floats
    groups: list[Group]


def match_bearings(
    camera_xy: Floats,
    bearing_deg: Floats,
    depth_m: Floats | None = None,
    *,
    noise: BearingNoise | None = None,
    tolerance_m: float = 2.0,
    seed: int = 0,
) -> Places:
    """One ray a row, clockwise from +y. Returns the places that give the best expected F1 at `tolerance_m`."""
    if not len(bearing_deg):
        return Places(np.empty(0, int), np.empty((0, 2)), np.empty(0))
    rays = Bearings(camera_xy, np.radians(90 - bearing_deg), None if depth_m is None else np.log(depth_m))
    return _agree(_draw(Sampler(rays, noise or BearingNoise()), Random(seed)), len(bearing_deg), tolerance_m)


def _draw(sampler: Sampler, random: Random) -> _Draws:
    groups: list[Group] = [(ray,) for ray in range(len(sampler.places))]
    sweeps_of: dict[Group, list[int]] = {}
    for _ in range(SETTLING_SWEEPS):
        sampler.sweep(groups, random)
    for sweep in range(SWEEPS):
        sampler.sweep(groups, random)
        for group in dict.fromkeys(groups):
            sweeps_of.setdefault(group, []).append(sweep)
    drawn_sweeps, places, drawn = [], [], []
    for group, held in sweeps_of.items():
        # A draw past the last place is the chance that a lone ray is false.
        spots = np.searchsorted(
            np.cumsum(sampler.weights(group)), [random.uniform(0, sampler.odds(group)) for _ in held]
        )
        real = spots < len(sampler.places[group[0]])
        drawn_sweeps.append(np.array(held)[real])
        places.append(sampler.places[group[0]][spots[real]])
        drawn += [group] * real.sum()
    # Neighbouring poses share as much error again, which the rays cannot reveal.
    shared_m = np.reshape([random.gauss(0, sampler.noise.position_m) for _ in range(2 * SWEEPS)], (-1, 2))
    sweeps = np.concatenate(drawn_sweeps)
    return _Draws(sweeps, np.concatenate(places) + shared_m[sweeps], drawn)


def _agree(draws: _Draws, ray_count: int, tolerance_m: float) -> Places:
    """Takes the place with an asset near it in the most sweeps, uses those assets up, and goes on."""
    tree, free = KDTree(draws.place), np.ones(len(draws.place), bool)

    def support(centre: Floats) -> Ints:
        near = np.array(tree.query_ball_point(centre, tolerance_m, return_sorted=True), int)
        near = near[free[near]]
        return near[best_rows(draws.sweep[near], -np.linalg.norm(draws.place[near] - centre, axis=1))]

    queue = [(-len(support(draws.place[row])), row) for row in range(0, len(free), TRIED_EVERY)]
    heapq.heapify(queue)
    found: list[Ints] = []
    while queue and -queue[0][0] >= LEAST_CONFIDENCE * SWEEPS:
        promised, row = heapq.heappop(queue)
        rows = support(draws.place[row])
        if len(rows) < -promised:
            heapq.heappush(queue, (-len(rows), row))
        else:
            for _ in range(CENTRING_STEPS):
                rows = max(rows, support(draws.place[rows].mean(axis=0)), key=len)
            free[rows] = False
            found.append(rows)
    confidence = np.array([len(rows) / SWEEPS for rows in found])
    expected_f1 = np.cumsum([0, *confidence]) / (np.arange(len(found) + 1) + max(len(free) / SWEEPS, 1))
    found = found[: expected_f1.argmax()]

    votes = Counter((ray, place) for place, rows in enumerate(found) for row in rows for ray in draws.groups[row])
    label = np.full(ray_count, -1)
    for (ray, place), count in reversed(votes.most_common()):
        if count > len(found[place]) / 2:
            label[ray] = place
    centres = np.reshape([draws.place[rows].mean(axis=0) for rows in found], (-1, 2))
    return Places(label, centres, confidence[: len(found)])
