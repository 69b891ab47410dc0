"""Fits a fusion network to samples, with modality dropout."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from wayside.core.arrays import Floats
from wayside.models.fusion import CATEGORY, Card, FusionNet, Inputs, Variant
from wayside.tools.point_descriptor import DESCRIPTOR_SIZE, LEAST_POINTS, describe_points
from wayside.training.fusion_samples import Sample

EPOCHS = 60
LEAST_STEPS = 300
BATCH = 64
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.05
KL_WEIGHT = 1e-3
LABEL_SMOOTHING = 0.03
DROPOUT = {"image": 0.35, "points": 0.35}  # the chance that a sample keeps only this input
THINNINGS = 4  # each cloud is also shown sparser, as another scanner or a longer range would give it


def fit(
    samples: Sequence[Sample], embedder: str, variant: Variant = "gaussian", inputs: Inputs = "both", seed: int = 0
) -> FusionNet:
    """With `inputs` other than both, the network never sees the other one."""
    random = np.random.default_rng(seed)
    samples = [sample.having(inputs) for sample in samples]
    image_size = max(max(sample.images.shape[1] for sample in samples), 1)
    card = Card(
        variant=variant, embedder=embedder, image_size=image_size, points_size=DESCRIPTOR_SIZE, tasks=_tasks(samples)
    )
    images = _stacked([list(sample.images) for sample in samples], image_size)
    clouds = _stacked([_thinned(sample, random) for sample in samples], DESCRIPTOR_SIZE)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        net = FusionNet(card)
        net.image_scale.fit(images.flatten(0, 1))
        net.points_scale.fit(clouds.flatten(0, 1))
        _optimise(net, images, clouds, _targets(samples, net))
    return net.eval()


def _tasks(samples: Sequence[Sample]) -> dict[str, list[str]]:
    values = defaultdict(set)
    for sample in samples:
        for task, value in sample.labels.items():
            values[task].add(value)
    return {task: sorted(seen) for task, seen in values.items() if len(seen) > 1 or task == CATEGORY}


def _thinned(sample: Sample, random: np.random.Generator) -> list[Floats]:
    counts = [len(sample.points), *np.maximum(len(sample.points) * random.uniform(0.2, 1, THINNINGS), LEAST_POINTS)]
    thinned = (
        describe_points(random.permutation(sample.points)[: int(count)], sample.asset.measurements) for count in counts
    )
    return [descriptor for descriptor in thinned if descriptor is not None]


def _stacked(choices: Sequence[Sequence[Floats]], size: int) -> Tensor:
    """(samples, choices, size). A sample with fewer choices repeats them, and one with none is NaN."""
    most = max(max(map(len, choices)), 1)
    return torch.tensor(np.array([np.resize(rows if rows else np.nan, (most, size)) for rows in choices], np.float32))


def _targets(samples: Sequence[Sample], net: FusionNet) -> Tensor:
    """(samples, outputs): the wanted probabilities, and zeros under the tasks that a sample has no label for."""
    targets = torch.zeros(len(samples), net.head.out_features)
    for row, sample in zip(targets, samples, strict=True):
        for task, value in sample.labels.items():
            if values := net.card.tasks.get(task):
                row[net.columns[task]] = LABEL_SMOOTHING / len(values)
                row[net.columns[task].start + values.index(value)] += 1 - LABEL_SMOOTHING
    return targets


def _optimise(net: FusionNet, images: Tensor, clouds: Tensor, targets: Tensor) -> None:
    steps = max(LEAST_STEPS, EPOCHS * len(targets) // BATCH)
    optimiser = torch.optim.AdamW(net.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps)
    same_task = torch.block_diag(*(torch.ones(len(values), len(values)) for values in net.card.tasks.values()))
    for _ in range(steps):
        rows = torch.randint(len(targets), (BATCH,))
        image, points = (choices[rows, torch.randint(choices.shape[1], (BATCH,))] for choices in (images, clouds))
        draw = torch.rand(BATCH).masked_fill(image[:, 0].isnan() | points[:, 0].isnan(), torch.nan)
        points[draw < DROPOUT["image"]] = torch.nan
        image[draw > 1 - DROPOUT["points"]] = torch.nan
        joint, divergence = net.joint(image, points)
        logits = net.head(joint).clamp(-30, 30)
        logs = logits - (logits.exp() @ same_task).log()  # a softmax within each task
        loss = -(targets[rows] * logs).sum(dim=1).mean() + KL_WEIGHT * divergence
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
