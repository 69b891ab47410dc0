"""A cheap classifier over one attribute's exemplars, whose probabilities hold for assets that it has not seen.

Ridge regression is used because its predictions with each group left out have a closed form. They choose among a few
settings, and then calibrate the result, for the price of one matrix inverse a setting.
"""

from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from wayside.core.arrays import Floats, Ints
from wayside.knowledge_base.index import Features

TEXTURE_SHARES = (0.15, 0.5)  # of the kernel; the rest is the embedding's
RIDGES = (0.2, 0.7)
# The weights of the ridge's scores and of the zero-shot logits, where too few exemplars say otherwise.
USUAL_WEIGHTS = np.array([3.0, 0.25])
WEIGHT_SIGMAS = np.array([3.0, 0.15])
MOST_EVIDENCE = 100  # exemplars of one group are alike, so small leads in held-out loss should not decide everything


class Head:
    def __init__(self, features: Features, labels: Ints, groups: Ints, zero_shot: Floats) -> None:
        """`labels` index the columns of `zero_shot`, the exemplars' logits from phrases alone."""
        self._mean = Features(features.embeddings.mean(0), features.textures.mean(0))
        spread = features.textures.std(0)
        self._spread = np.hypot(spread, 0.3 * np.median(spread)) + 1e-6
        self._exemplars = self._standardised(features)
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
        kernels = self._kernels(self._exemplars)
        shares, duals, leanings, held_out, losses = [], [], [], [], []
        for share, ridge in product(TEXTURE_SHARES, RIDGES):
            inverse = np.linalg.inv(1 + (1 - share) * kernels[0] + share * kernels[1] + np.diag(ridge / weights))
            shares.append(share)
            duals.append(inverse @ targets)
            scores = _without_own_group(inverse, duals[-1], targets, groups)
            # Even so, a rare value is fitted more tightly, and scores too low on pictures that are new.
            leanings.append(testable * (test_weights @ (scores - targets)) / len(labels))
            held_out.append(scores - leanings[-1])
            losses.append(_calibrate(held_out[-1], zero_shot, labels, test_weights)[1])
        trust = softmax(-np.array(losses) * min(len(labels), MOST_EVIDENCE))
        self._duals = [np.tensordot(trust * part, duals, 1) for part in (1 - np.array(shares), np.array(shares))]
        self._bias = np.tensordot(trust, duals, 1).sum(0) - trust @ leanings
        scores = np.tensordot(trust, held_out, 1)
        self._weights = _calibrate(scores, zero_shot, labels, test_weights)[0]

    def logits(self, features: Features, zero_shot: Floats) -> Floats:
        kernels = self._kernels(self._standardised(features))
        scores = self._bias + kernels[0] @ self._duals[0] + kernels[1] @ self._duals[1]
        return self._weights[0] * scores + self._weights[1] * (zero_shot - self._phrase_bias)

    def _standardised(self, features: Features) -> Features:
        parts = features.embeddings - self._mean.embeddings, (features.textures - self._mean.textures) / self._spread
        return Features(*(part / (np.linalg.norm(part, axis=1, keepdims=True) + 1e-9) for part in parts))

    def _kernels(self, features: Features) -> tuple[Floats, Floats]:
        return features.embeddings @ self._exemplars.embeddings.T, features.textures @ self._exemplars.textures.T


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
