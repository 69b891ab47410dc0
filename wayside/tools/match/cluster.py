"""Clustering by affinity alone: the baseline that shows what refinement adds."""

import numpy as np

from wayside.core.arrays import Ints
from wayside.tools.match.affinity import Affinity
from wayside.tools.match.candidates import best_pairs
from wayside.tools.sightings import Scene


def cluster(scene: Scene, affinity: Affinity) -> Ints:
    """Joins likely pairs, the best first, unless that would put two boxes of one frame together."""
    pairs, log_odds = best_pairs(scene, affinity, gap_sigmas=np.inf)
    order = np.argsort(-log_odds, kind="stable")[: (log_odds > 0).sum()]
    groups = [{view: box} for box, view in enumerate(scene.boxes.view.tolist())]
    for first, second in zip(pairs.first[order].tolist(), pairs.second[order].tolist(), strict=True):
        host, guest = groups[first], groups[second]
        if host.keys().isdisjoint(guest):
            host.update(guest)
            for box in guest.values():
                groups[box] = host
    leader = [min(group.values()) if len(group) > 1 else -1 for group in groups]
    return np.unique([-1, *leader], return_inverse=True)[1][1:] - 1
