"""Trains a matcher for each city of a protocol, never on the boxes that it then judges."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from wayside.core.arrays import Floats, Mask, Strings
from wayside.core.errors import WaysideError
from wayside.evals.detection_protocol import Protocol
from wayside.tools.match.affinity import Affinity
from wayside.tools.match.learned import LearnedAffinity
from wayside.tools.match.pairs import Pairs
from wayside.tools.sightings import Scene
from wayside.training.matcher import train_matcher


def held_out_affinities(cities: Sequence[tuple[Scene, Strings]], protocol: Protocol) -> list[Affinity]:
    """Only the core sets have tracks, so in domain each half of a drive is judged by a network taught on the others."""
    if protocol is Protocol.LEAVE_ONE_CITY_OUT:
        if len(cities) < 2:
            raise WaysideError("Leaving one city out needs two cities or more. Give the folder that holds them.")
        return [LearnedAffinity(train_matcher([*cities[:city], *cities[city + 1 :]])) for city in range(len(cities))]
    middles_m = [scene.views.travelled_m.max() / 2 for scene, _ in cities]

    def taught_on(late: bool) -> Affinity:
        halves = [_is_late(scene, middle_m) == late for (scene, _), middle_m in zip(cities, middles_m, strict=True)]
        lessons = [(scene.only(half), ids[half]) for (scene, ids), half in zip(cities, halves, strict=True)]
        return LearnedAffinity(train_matcher(lessons))

    early, late = taught_on(late=False), taught_on(late=True)
    return [partial(_by_other_half, early, late, middle_m) for middle_m in middles_m]


def _is_late(scene: Scene, middle_m: float) -> Mask:
    return scene.views.travelled_m[scene.boxes.view] > middle_m


def _by_other_half(early: Affinity, late: Affinity, middle_m: float, scene: Scene, pairs: Pairs) -> Floats:
    return np.where(_is_late(scene, middle_m)[pairs.first], early(scene, pairs), late(scene, pairs))
