"""Fits the spatial-attention matcher to boxes whose assets are known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from wayside.core.arrays import Strings
from wayside.core.errors import WaysideError
from wayside.core.progress import track
from wayside.models.matcher import SpatialAttention
from wayside.tools.match.affinity import rays
from wayside.tools.match.calibrate import calibrate
from wayside.tools.match.learned import network_inputs
from wayside.tools.match.pairs import candidate_pairs
from wayside.tools.sightings import Scene

STEPS = 400
LEARNING_RATE = 0.01
LESSON_BOXES = 600  # a stretch of this many boxes makes one step
MOST_LESSONS = 100  # from one survey


def train_matcher(labelled: Sequence[tuple[Scene, Strings]], steps: int = STEPS) -> SpatialAttention:
    """Each scene comes with the id of every box's asset, which is empty for a false box."""
    lessons = [lesson for scene, ids in labelled for lesson in _lessons(scene, ids)]
    if not lessons:
        raise WaysideError("No asset in these surveys has boxes from two places. Give surveys with longer drives.")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = SpatialAttention()
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps)
    for lesson in track(np.random.default_rng(0).integers(len(lessons), size=steps), "Training the matcher"):
        *inputs, same = lessons[lesson]
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(*inputs), same).backward()
        optimiser.step()
        schedule.step()
    return network


def _lessons(scene: Scene, ids: Strings) -> Iterator[tuple[torch.Tensor, ...]]:
    scene = replace(scene, noise=calibrate(scene, rays))
    along = np.argsort(scene.views.stop[scene.boxes.view], kind="stable")
    stretches = np.array_split(along, len(along) // LESSON_BOXES + 1)
    for boxes in stretches[:: len(stretches) // MOST_LESSONS + 1]:
        part, own = scene.only(boxes), ids[boxes]
        for pairs in candidate_pairs(part):
            same = (own[pairs.first] == own[pairs.second]) & (own[pairs.first] != "")
            if same.any():
                yield *network_inputs(part, pairs), torch.tensor(same).float()
