"""Candidate assets: the best crossings of two rays, each grown over every view that could see it."""

import numpy as np

from wayside.core.arrays import Floats, Ints, Mask
from wayside.core.groups import best_rows, join, maxima, ranks, take
from wayside.tools.match.affinity import Affinity
from wayside.tools.match.evidence import Judge
from wayside.tools.match.pairs import GAP_SIGMAS, Pairs, candidate_pairs
from wayside.tools.ray_fit import Estimates, fit, states_at
from wayside.tools.sightings import Scene

SEEDS_PER_BOX = 36  # in an even row, many ghost crossings look as good as the real one
WEAKEST_SEED = -6.0  # log odds
SEED_CELL_M = 0.25  # crossings this close would grow into the same candidate


def best_pairs(scene: Scene, affinity: Affinity, gap_sigmas: float = GAP_SIGMAS) -> tuple[Pairs, Floats]:
    """Each box's likeliest pairs, with their log odds."""
    parts, odds = [], []
    for pairs in candidate_pairs(scene, gap_sigmas):
        log_odds = affinity(scene, pairs)
        kept = _favoured(scene, pairs, log_odds)
        parts.append(take(pairs, kept))
        odds.append(log_odds[kept])
    pairs, log_odds = join(parts), np.concatenate(odds)
    kept = _favoured(scene, pairs, log_odds)
    return take(pairs, kept), log_odds[kept]


def _favoured(scene: Scene, pairs: Pairs, log_odds: Floats) -> Mask:
    """A box's share of seeds follows its score, so that a flood of weak boxes stays cheap."""
    ends = np.concatenate([pairs.first, pairs.second])
    favoured = ranks(ends, np.tile(log_odds, 2)) <= SEEDS_PER_BOX * scene.boxes.score[ends].clip(0, 1) ** 2
    return favoured.reshape(2, -1).any(axis=0) & (log_odds > WEAKEST_SEED)


def seeds(scene: Scene, affinity: Affinity) -> Estimates:
    pairs, log_odds = best_pairs(scene, affinity)
    start, kind = states_at(scene, pairs.first, pairs.reach_m[:, 0]), scene.boxes.kind[pairs.first]
    cells = np.column_stack([np.floor(start[:, :3] / SEED_CELL_M).astype(int), kind])
    kept = best_rows(np.unique(cells @ _random_codes(4), return_inverse=True)[1], log_odds)
    kept.sort()
    box = np.concatenate([pairs.first[kept], pairs.second[kept]])
    return fit(scene, np.tile(np.arange(len(kept)), 2), box, kind[kept], start[kept], steps=2)


def grow(judge: Judge, estimates: Estimates) -> tuple[Estimates, Ints, Ints]:
    """Refits each candidate to the best box in each view. Of those that take the same boxes, one is kept."""
    scene, count = judge.scene, len(estimates)
    links = judge.links(estimates, doubting=True)
    links = take(links, best_rows(links.slot, links.gain))
    signature = np.zeros(count, np.int64)
    np.add.at(signature, links.track, _random_codes(len(scene))[links.box])
    kept = np.zeros(count, bool)
    kept[np.unique(signature, return_index=True)[1]] = True
    kept &= has_baseline(scene, links.track, links.box, count)
    links, estimates = take(links, kept[links.track]), take(estimates, kept)
    track = (np.cumsum(kept) - 1)[links.track]
    return fit(scene, track, links.box, estimates.kind, estimates.state, steps=3), track, links.box


def has_baseline(scene: Scene, track: Ints, box: Ints, count: int) -> Mask:
    """Whether each track is seen from more than one stop."""
    stop = scene.views.stop[scene.boxes.view[box]].astype(float)
    return maxima(track, stop, count) > -maxima(track, -stop, count)


def _random_codes(count: int) -> Ints:
    """Sums of these, wrapping at 64 bits, tell sets apart."""
    return np.random.default_rng(0).integers(2**62, size=count)
