"""`wayside train fusion`: fits the network, and switches it on only where cross-validation shows that it helps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
from scipy.special import log_softmax

from wayside.agents.comprehension import Comprehension, Subject
from wayside.agents.comprehension.belief import Belief
from wayside.agents.comprehension.fusion import fusion_path, inputs_of, opinion
from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.progress import track
from wayside.core.settings import Settings
from wayside.knowledge_base.index import Features
from wayside.models.fusion import Inputs, Variant, save_net
from wayside.training.fusion_fit import fit
from wayside.training.fusion_samples import Sample, read_samples
from wayside.training.fusion_vlm import forget_soft_tokens, train_soft_tokens

FOLDS = 4
LEAST_ASSETS = 12
SAYS = (0.5, 1.0)
LEAST_GAIN = 2  # errors; one fewer is as likely luck

Trial = tuple[Floats, Floats, int]  # the logits of the other evidence, fusion's, and the true value's place


@dataclass(frozen=True)
class TrainedFusion:
    path: Path
    assets: int
    switched_on: dict[Inputs, list[str]]  # category/attribute


def train_fusion(
    surveys: Sequence[Path], settings: Settings, *, variant: Variant = "gaussian", vlm_steps: int = 0
) -> TrainedFusion:
    """Leaves the model in the knowledge base. With `vlm_steps`, a projector and a LoRA adapter are tuned on it too."""
    if settings.kb is None:
        raise WaysideError("Fusion is kept in a knowledge base. Name its folder with --kb.")
    samples = [sample for sample in read_samples(surveys, settings) if inputs_of(sample.images, sample.descriptor)]
    if len(samples) < LEAST_ASSETS:
        raise WaysideError(
            f"{surveys[0]}: only {len(samples)} labelled assets have views or points. Give {LEAST_ASSETS} or more."
        )
    net, path = fit(samples, settings.model("embedder"), variant), fusion_path(settings.kb)
    net.card.says = _helpful_says(samples, settings, variant)
    save_net(net, path)
    forget_soft_tokens(path)
    if vlm_steps:
        train_soft_tokens(path, samples, settings, vlm_steps)
    return TrainedFusion(path, len(samples), {inputs: sorted(says) for inputs, says in net.card.says.items()})


def other_evidence(samples: Sequence[Sample], settings: Settings) -> list[dict[str, Belief]]:
    """What comprehension believes from measurements, exemplars and phrases."""
    comprehension = Comprehension(settings, fuses=False)
    unused = np.empty((0, 0, 3), np.uint8)  # the crops are embedded already
    subjects = [
        Subject(
            sample.asset.category, dict.fromkeys(map(str, range(len(sample.images))), unused), sample.asset.measurements
        )
        for sample in samples
    ]
    return comprehension.weigh(subjects, Features.stack([row for sample in samples for row in sample.features.rows()]))


def _helpful_says(samples: Sequence[Sample], settings: Settings, variant: Variant) -> dict[Inputs, dict[str, float]]:
    # Neighbours in the list are neighbours in the street, so a row of identical bollards stays in one fold.
    fold_of = np.arange(len(samples)) * FOLDS // len(samples)
    nets = [
        fit([samples[row] for row in np.flatnonzero(fold_of != fold).tolist()], settings.model("embedder"), variant)
        for fold in track(range(FOLDS), "Cross-validating")
    ]
    says: dict[Inputs, dict[str, float]] = {}
    for inputs in get_args(Inputs):
        reduced, trials = [sample.having(inputs) for sample in samples], defaultdict(list)
        for sample, fold, beliefs in zip(reduced, fold_of, other_evidence(reduced, settings), strict=True):
            net = nets[fold]
            if inputs_of(sample.images, sample.descriptor) != inputs or sample.images[:, net.card.image_size :].size:
                continue  # this asset lacks an input, or its fold was fitted without any image
            logs = net.predict(sample.images, sample.descriptor)
            for name, truth in sample.asset.attributes.items():
                if (fused := opinion(net.card.tasks, logs, beliefs[name])) is not None:
                    right = beliefs[name].evidence.attribute.values.index(truth.best_guess)
                    trials[f"{sample.asset.category}/{name}"].append((beliefs[name].logits, fused, right))
        says[inputs] = {task: say for task, own in trials.items() if (say := best_say(own))}
    return says


def best_say(trials: Sequence[Trial]) -> float:
    """The weight with the least log loss, among those that lower both it and the errors; else 0."""
    others, fused, right = map(np.array, zip(*trials, strict=True))
    scores = {}
    for say in (0.0, *SAYS):
        logs = log_softmax(others + say * fused, axis=1)
        scores[say] = -logs[np.arange(len(right)), right].mean(), np.count_nonzero(logs.argmax(axis=1) != right)
    return min([0.0, *(say for say in SAYS if scores[say][1] <= scores[0][1] - LEAST_GAIN)], key=scores.__getitem__)
