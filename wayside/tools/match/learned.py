"""The learned affinity: what the network is shown of each pair and of the pairs around it."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree

from wayside.core.arrays import Floats
from wayside.core.groups import ranks
from wayside.models.matcher import SpatialAttention
from wayside.tools.match.affinity import pair_features
from wayside.tools.match.pairs import Pairs
from wayside.tools.sightings import Scene

SUPPORTERS = 6  # the pairs that cross nearest, as the other pairs of a real asset do
RIVALS = 2  # for each of its two boxes: the pairs of that box that have the closest supporters
FAR_M = 20.0


def network_inputs(scene: Scene, pairs: Pairs) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Nothing here depends on where the street lies or which way it runs."""
    crossing, squares = pair_features(scene, pairs)
    ends, count = np.column_stack([pairs.first, pairs.second]), len(pairs.first)
    # A fourth coordinate keeps the categories apart.
    points = np.column_stack([crossing, scene.boxes.kind[pairs.first] * 2 * FAR_M])
    away_m, supporters = KDTree(points).query(points, range(2, SUPPORTERS + 2), distance_upper_bound=FAR_M)
    crowding = -np.log(away_m.clip(0.02, FAR_M)).mean(axis=1)
    own = np.arange(count)[:, None]
    place = ranks(ends.ravel(), np.repeat(crowding, 2))
    leading = np.full((len(scene), RIVALS), count)
    leading[ends.ravel()[place < RIVALS], place[place < RIVALS]] = np.repeat(own, 2)[place < RIVALS]
    neighbours = np.hstack([supporters, *leading[ends.T]])
    neighbours = np.where(neighbours < count, neighbours, own)

    features = np.column_stack(
        [
            np.log1p(squares),
            np.log(np.sort(pairs.reach_m, axis=1) / 15),
            np.log(pairs.sine),
            np.sort(scene.boxes.score[ends], axis=1),
            crowding,
        ]
    )
    distance_m = np.linalg.norm(points[neighbours] - points[:, None], axis=2).clip(0.02, FAR_M)
    shared = ends[neighbours][..., None] == ends[:, None, None]
    views = scene.boxes.view[ends]
    # Two pairs that take different boxes from one frame cannot show the same asset.
    clash = (views[neighbours][..., None] == views[:, None, None]) & ~shared
    relations = np.stack([np.log(distance_m), shared.any((2, 3)), clash.any((2, 3)), neighbours == own], axis=2)
    return torch.tensor(features).float(), torch.tensor(neighbours), torch.tensor(relations).float()


@dataclass(frozen=True)
class LearnedAffinity:
    network: SpatialAttention

    def __call__(self, scene: Scene, pairs: Pairs) -> Floats:
        if not len(pairs.first):
            return np.empty(0)
        with torch.inference_mode():
            return self.network(*network_inputs(scene, pairs)).double().numpy()
