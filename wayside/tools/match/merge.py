"""Joins tracks that show one asset: from another pass, from a box drawn twice, or broken by errors that persist."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask
from wayside.core.groups import best_rows, expand, maxima, sums
from wayside.tools.match.evidence import SAME_PASS_M
from wayside.tools.match.refine import Solution
from wayside.tools.ray_fit import Estimates
from wayside.tools.sightings import Scene

SEARCH_M = 4.0
FRAGMENT_M = 0.15  # how far the centre of a box wanders over its asset as the view changes
DRIFT_M = 0.5  # of the poses between one pass and the next
SIZE_SIGMA = 0.15
GATE = 13.3  # 99% of a chi-square of four degrees
ECHO_OVERLAP = 0.5  # of the smaller box, on average


def merge(scene: Scene, solution: Solution) -> Solution:
    """Joins pairs that are each other's best match until none is left."""
    while True:
        stronger, weaker, slack, echo = _next_joins(scene, solution)
        if not len(weaker):
            return solution
        solution = _join(solution, stronger, weaker, slack, echo)


def _next_joins(scene: Scene, solution: Solution) -> tuple[Ints, Ints, Floats, Mask]:
    estimates, count = solution.estimates, len(solution.estimates)
    radius_m = SEARCH_M + 2 * scene.noise.drift_m
    pairs = KDTree(estimates.state[:, :3]).query_pairs(radius_m, output_type="ndarray")
    pairs = pairs[estimates.kind[pairs[:, 0]] == estimates.kind[pairs[:, 1]]]
    turned = solution.evidence[pairs[:, 0]] < solution.evidence[pairs[:, 1]]
    stronger, weaker = np.where(turned, pairs.T[::-1], pairs.T)

    track, box = solution.memberships()
    travelled_m = scene.views.travelled_m[scene.boxes.view[box]]
    last_m, first_m = maxima(track, travelled_m, count), -maxima(track, -travelled_m, count)
    apart = np.maximum(first_m[stronger] - last_m[weaker], first_m[weaker] - last_m[stronger]) > SAME_PASS_M / 4
    slack_m = np.where(apart, np.hypot(DRIFT_M, scene.noise.drift_m), FRAGMENT_M)
    slack = np.column_stack([slack_m, slack_m, slack_m, np.full(len(apart), SIZE_SIGMA)])[:, :, None] ** 2 * np.eye(4)
    covariance, offset = np.linalg.inv(estimates.information), estimates.state[stronger] - estimates.state[weaker]
    spread = covariance[stronger] + covariance[weaker] + slack
    square = (offset * np.linalg.solve(spread, offset[..., None])[..., 0]).sum(axis=1)

    place_square = (offset[:, :3] * np.linalg.solve(spread[:, :3, :3], offset[:, :3, None])[..., 0]).sum(axis=1)

    together, covered = _shared_views(scene, track, box, stronger, weaker, count)
    boxes = np.bincount(track, minlength=count)
    # Two boxes side by side in one frame are two assets, however close.
    echo = (covered > ECHO_OVERLAP * together) & (place_square < GATE)
    fragment = (together <= 0.1 * np.minimum(boxes[stronger], boxes[weaker])) & (square < GATE)
    rows = np.flatnonzero(echo | fragment)
    ends, joins = np.column_stack([stronger[rows], weaker[rows]]).ravel(), np.repeat(rows, 2)
    rows = np.flatnonzero(np.bincount(joins[best_rows(ends, -square[joins])]) == 2)
    return stronger[rows], weaker[rows], slack[rows], echo[rows]


def _shared_views(scene: Scene, track: Ints, box: Ints, one: Ints, other: Ints, count: int) -> tuple[Floats, Floats]:
    """For pairs of tracks: how many views show both, and the sum over those of the share of the smaller box covered."""
    if not len(one):
        return np.zeros(0), np.zeros(0)
    boxes, views = scene.boxes, len(scene.views.stop)
    single = np.unique(track * views + boxes.view[box], return_index=True)[1]
    box_in = csr_array((box[single] + 1, (track[single], boxes.view[box[single]])), (count, views))
    pair, place = expand(box_in.indptr[other], box_in.indptr[other + 1])
    first, second = box_in[one[pair], box_in.indices[place]] - 1, box_in.data[place] - 1
    pair, first, second = pair[first >= 0], first[first >= 0], second[first >= 0]
    _, covered = boxes.overlap(first, second)
    return sums(pair, np.ones(len(pair)), len(one)), sums(pair, covered, len(one))


def _join(solution: Solution, stronger: Ints, weaker: Ints, slack: Floats, echo: Mask) -> Solution:
    """Averages the two estimates. Fitting all their rays afresh would turn a drift across them into an error along."""
    old = solution.estimates
    state, information, evidence = old.state.copy(), old.information.copy(), solution.evidence.copy()
    one, other = (np.linalg.inv(np.linalg.inv(information[end]) + slack / 2) for end in (stronger, weaker))
    other[echo] = 0
    pull = other @ (state[weaker] - state[stronger])[..., None]
    state[stronger] += np.linalg.solve(one + other, pull)[..., 0]
    information[stronger] += other
    evidence[stronger] += evidence[weaker]
    overlooked = solution.overlooked.copy()
    overlooked[stronger] = np.minimum(overlooked[stronger], overlooked[weaker])
    target = np.append(np.arange(len(old)), -1)
    target[weaker] = stronger
    joined = Solution(
        target[solution.label], Estimates(old.kind, state, information, old.log_prior), evidence, overlooked
    )
    return joined.keeping(target[:-1] == np.arange(len(old)))
