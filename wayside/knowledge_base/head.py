"""A cheap classifier over one attribute's exemplars, whose probabilities hold for assets that it has not seen.

Ridge regression is used because its predictions with each group left out have a closed form. They choose among a few
settings, and then calibrate the result, for the price of one matrix inverse a setting.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from wayside.core.arrays import Floats, Ints
from wayside.core.vectors import unit

# The shares of the kernel that go to the embedding, the texture and the motifs.
BLENDS = ((0.85, 0.15, 0.0), (0.5, 0.5, 0.0), (0.15, 0.85, 0.0))
MOTIF_BLENDS = ((0.34, 0.33, 0.33), (0.25, 0.05, 0.7))
LEAST_FOR_MOTIFS = 100  # fewer exemplars cannot tell which motifs matter, and pick some by chance
RIDGES = (0.2, 0.7)
# The weights of the ridge's scores and of the zero-shot logits, where too few exemplars say otherwise.
USUAL_WEIGHTS = np.array([3.0, 0.25])
WEIGHT_SIGMAS = np.array([3.0, 0.15])
MOST_EVIDENCE = 100  # exemplars of one group are alike, so small leads in held-out loss should not decide everything


class Looks(NamedTuple):
    """Three descriptions of some crops, with a row for each crop."""

    embeddings: Floats
    textures: Floats
    motifs: Floats

    def take(self, rows: Ints | list[int]) -> "Looks":
        return Looks(*(description[rows] for description in self))


class Contrasts(NamedTuple):
    """Altered copies of exemplars. Only the difference is learned, since a copy is no picture of a real asset."""

    sources: Ints  # the row that each is a copy of
    looks: Looks
    target: Floats  # each value's share of a copy


class Head:
    def __init__(
        self, looks: Looks, labels: Ints, groups: Ints, zero_shot: Floats, contrasts: Contrasts | None = None
    ) -> None:
        """`labels` index the columns of `zero_shot`, the exemplars' logits from phrases alone."""
        self._means = [description.mean(0) for description in looks]
        # The embedding was trained to be compared as it is.
        self._spreads = [1.0, _spread(looks.textures), _spread(looks.motifs)]
        exemplars = self._standardised(looks)
        counts = np.bincount(labels, minlength=zero_shot.shape[1])
        # A value that only one group shows cannot be predicted with that group left out.
        testable = np.bincount(np.unique(np.column_stack([labels, groups]), axis=0)[:, 0], minlength=len(counts)) > 1
        # The others weigh the same in all, so that a rare defect is heard.
        weights = np.where(testable[labels], len(labels) / max(testable.sum(), 1) / counts[labels], 1)
        test_weights = weights * testable[labels]
        # Phrases favour some values whatever the picture.
        self._phrase_bias = np.average(zero_shot, axis=0, weights=weights)
        zero_shot = zero_shot - self._phrase_bias
        targets = np.eye(len(counts))[labels]
        real = slice(len(labels))
        if contrasts:
            sources = contrasts.sources
            copies = zip(exemplars, self._standardised(contrasts.looks), strict=True)
            exemplars = [np.vstack([own, altered - own[sources]]) for own, altered in copies]
            targets = np.vstack([targets, contrasts.target - targets[sources]])
            groups = np.concatenate([groups, groups[sources]])
            weights = np.concatenate([weights, np.ones(len(sources))])
        kernels = np.stack([description @ description.T for description in exemplars])
        offset = np.zeros_like(kernels[0])
        offset[real, real] = 1  # a difference has none
        blends, duals, leanings, held_out, losses = [], [], [], [], []
        for blend, ridge in product(BLENDS + MOTIF_BLENDS * (len(labels) >= LEAST_FOR_MOTIFS), RIDGES):
            inverse = np.linalg.inv(offset + np.tensordot(blend, kernels, 1) + np.diag(ridge / weights))
            blends.append(blend)
            duals.append(inverse @ targets)
            scores = _without_own_group(inverse, duals[-1], targets, groups)[real]
            # Even so, a rare value is fitted more tightly, and scores too low on pictures that are new.
            leanings.append(testable * (test_weights @ (scores - targets[real])) / len(labels))
            held_out.append(scores - leanings[-1])
            losses.append(_calibrate(held_out[-1], zero_shot, labels, test_weights)[1])
        trust = softmax(-np.array(losses) * min(len(labels), MOST_EVIDENCE))
        self._slopes = [
            description.T @ np.tensordot(trust * shares, duals, 1)
            for description, shares in zip(exemplars, np.transpose(blends), strict=True)
        ]
        self._bias = np.tensordot(trust, duals, 1)[real].sum(0) - trust @ leanings
        scores = np.tensordot(trust, held_out, 1)
        self._weights = _calibrate(scores, zero_shot, labels, test_weights)[0]

    def logits(self, looks: Looks, zero_shot: Floats) -> Floats:
        scores = self._bias + sum(map(np.matmul, self._standardised(looks), self._slopes))
        return self._weights[0] * scores + self._weights[1] * (zero_shot - self._phrase_bias)

    def _standardised(self, looks: Looks) -> list[Floats]:
        scalings = zip(looks, self._means, self._spreads, strict=True)
        return [unit((description - mean) / spread) for description, mean, spread in scalings]


def _spread(description: Floats) -> Floats:
    spread = description.std(0)
    return np.hypot(spread, 0.3 * np.median(spread)) + 1e-6


def _without_own_group(inverse: Floats, duals: Floats, targets: Floats, groups: Ints) -> Floats:
    scores = targets.copy()
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        scores[rows] -= np.linalg.solve(inverse[np.ix_(rows, rows)], duals[rows])
    return scores


def _calibrate(scores: Floats, zero_shot: Floats, labels: Ints, weights: Floats) -> tuple[Floats, float]:
    """The weights that best turn held-out scores and zero-shot logits into probabilities, and the mean loss left."""
    # Values that are never the truth here are easy to rule out, which would pass for skill.
    contested = np.unique(labels[weights > 0])
    if not len(contested):
        return USUAL_WEIGHTS, 0.0
    evidence = np.stack([scores, zero_shot])[..., contested]
    truth = labels[:, None] == contested

    def loss(steps: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.tensordot(USUAL_WEIGHTS + steps * WEIGHT_SIGMAS, evidence, 1), axis=1)
        slope = np.tensordot(evidence, weights[:, None] * (np.exp(logs) - truth), 2) * WEIGHT_SIGMAS
        return float(steps @ steps / 2 - weights @ (logs * truth).sum(1)), steps + slope

    never_negative = [(floor, None) for floor in -USUAL_WEIGHTS / WEIGHT_SIGMAS]
    best = minimize(loss, np.zeros(2), jac=True, bounds=never_negative)
    return USUAL_WEIGHTS + best.x * WEIGHT_SIGMAS, best.fun / len(labels)
