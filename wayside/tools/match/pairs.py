"""Pairs of boxes, from different stops, whose rays nearly meet."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints
from wayside.core.groups import batches, expand, take
from wayside.tools.ray_fit import NEAREST_M, crossings
from wayside.tools.sightings import Scene

FURTHEST_M = 80.0
BASELINES_M = np.array([0.1, 3, 7, 12, 18, 28])  # a stop is paired with the first one past each of these
NEIGHBOURS = 6  # and with those nearest to it, which may belong to another pass
GAP_SIGMAS = 4.0
BATCH = 100_000


@dataclass(frozen=True)
class Pairs:
    first: Ints
    second: Ints
    reach_m: Floats  # (n, 2): in plan, along each ray to where they pass closest
    gap_m: Floats
    gap_sigmas: Floats
    size_sigmas: Floats  # how far apart the two sizes are that the crossing implies
    sine: Floats  # of the angle between the rays


def candidate_pairs(scene: Scene, gap_sigmas: float = GAP_SIGMAS) -> Iterator[Pairs]:
    """In batches of bounded size, each with all the pairs of some first boxes."""
    boxes, kinds = scene.boxes, len(scene.kinds.name)
    _, leader, stop = np.unique(scene.views.stop, return_index=True, return_inverse=True)
    one, other = _stop_pairs(scene.views.position[leader], scene.views.travelled_m[leader])
    key = stop[boxes.view] * kinds + boxes.kind
    order = np.argsort(key, kind="stable")
    opening = np.searchsorted(key[order], np.arange(len(leader) * kinds + 1))
    own_stop = stop[boxes.view[order]]
    row, partner = expand(np.searchsorted(one, own_stop), np.searchsorted(one, own_stop, "right"))
    wanted = other[partner] * kinds + boxes.kind[order[row]]
    for part in batches(opening[wanted + 1] - opening[wanted], BATCH):
        owner, place = expand(opening[wanted[part]], opening[wanted[part] + 1])
        yield _measure(scene, order[row[part]][owner], order[place], gap_sigmas)


def _stop_pairs(position: Floats, travelled_m: Floats) -> Ints:
    count = len(position)
    ahead = np.searchsorted(travelled_m, travelled_m[:, None] + BASELINES_M)
    nearest = KDTree(position).query(position, NEIGHBOURS + 1)[1]
    partners = np.hstack([ahead, nearest]).clip(max=count - 1)
    pairs = np.sort([np.repeat(np.arange(count), partners.shape[1]), partners.ravel()], axis=0)
    apart_m = np.linalg.norm(position[pairs[0]] - position[pairs[1]], axis=1)
    return np.unique(pairs[:, (apart_m > NEAREST_M) & (apart_m < FURTHEST_M)], axis=1)


def _measure(scene: Scene, first: Ints, second: Ints, gap_sigmas: float) -> Pairs:
    reach_m, gap, sine = crossings(scene, first, second)
    ahead = np.flatnonzero((reach_m.min(axis=0) > NEAREST_M) & (reach_m.max(axis=0) < FURTHEST_M))
    ends, reach_m, gap, sine = np.array([first[ahead], second[ahead]]), reach_m[:, ahead], gap[:, ahead], sine[ahead]
    far, near = scene.variance_terms
    across, up = ((far[part][ends] * reach_m**2 + near[part][ends]).sum(axis=0) for part in (0, 1))
    sizes = scene.boxes.log_size[ends] + np.log(reach_m)
    # Rays that are nearly parallel leave the ratio of the two distances, and so of the sizes, in doubt.
    ratio_variance = across / sine**2 * (1 / reach_m[0] - 1 / reach_m[1]) ** 2
    size_variance = (far[2][ends] + near[2][ends] / reach_m**2).sum(axis=0) + np.minimum(ratio_variance, 0.1)
    pairs = Pairs(
        first=ends[0],
        second=ends[1],
        reach_m=reach_m.T,
        gap_m=np.linalg.norm(gap, axis=0),
        gap_sigmas=np.sqrt((gap[0] ** 2 + gap[1] ** 2) / across + gap[2] ** 2 / up),
        size_sigmas=np.abs(sizes[0] - sizes[1]) / np.sqrt(size_variance),
        sine=sine,
    )
    return take(pairs, pairs.gap_sigmas < gap_sigmas)
