"""Scores of attribute answers, with intervals that resample whole groups."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from wayside.core.arrays import Floats
from wayside.evals.reporting import Row, ratio

RESAMPLES = 1000
CALIBRATION_BINS = 10


class Sample(BaseModel):
    """One method's answer for one attribute of one picture."""

    method: str
    task: str  # the labelled set and the attribute
    category: str
    image: str
    picture: str  # a digest of the crop
    group: str
    truth: str
    best_guess: str
    confidence: float
    answered: bool
    is_defect: bool
    guessed_defect: bool
    asked_vlm: bool

    @property
    def right(self) -> bool:
        return self.truth == self.best_guess


def split_by(samples: Sequence[Sample], field: str) -> dict[str, list[Sample]]:
    parts: dict[str, list[Sample]] = {}
    for sample in samples:
        parts.setdefault(getattr(sample, field), []).append(sample)
    return parts


def confusion(samples: Sequence[Sample]) -> tuple[list[str], Floats]:
    """The values, and counts (group, truth, guess) with the groups in the order of their names."""
    values = sorted({value for sample in samples for value in (sample.truth, sample.best_guess)})
    groups = np.unique([sample.group for sample in samples], return_inverse=True)[1]
    counts = np.zeros((groups.max() + 1, len(values), len(values)), np.float32)
    for group, sample in zip(groups, samples, strict=True):
        counts[group, values.index(sample.truth), values.index(sample.best_guess)] += 1
    return values, counts


def resampled_balanced_accuracy(samples: Sequence[Sample]) -> Floats:
    """The mean over tasks, for each resample. Methods that answered the same pictures get the same resamples."""
    draw = np.random.default_rng(0)
    scores = []
    for _, own in sorted(split_by(samples, "task").items()):
        counts = confusion(own)[1]
        times = draw.multinomial(len(counts), np.full(len(counts), 1 / len(counts)), RESAMPLES)
        scores.append(_mean_of_present(times @ counts.diagonal(axis1=1, axis2=2), times @ counts.sum(axis=2)))
    return np.mean(scores, axis=0)


def scores(samples: Sequence[Sample]) -> Row:
    """Accuracy, balanced accuracy and F1 are of `best_guess`, and are means over tasks. The rest pool the samples."""
    matrices = [confusion(own)[1].sum(axis=0).astype(float) for own in split_by(samples, "task").values()]
    low, high = np.quantile(resampled_balanced_accuracy(samples), [0.025, 0.975])
    given = [sample for sample in samples if sample.answered]
    defects = [sample for sample in samples if sample.is_defect]
    return {
        "n": len(samples),
        "accuracy": float(np.mean([counts.trace() / counts.sum() for counts in matrices])),
        "balanced": float(np.mean([_mean_of_present(counts.diagonal(), counts.sum(1)) for counts in matrices])),
        "low_95": float(low),
        "high_95": float(high),
        "macro_f1": float(np.mean([_mean_of_present(2 * m.diagonal(), m.sum(0) + m.sum(1)) for m in matrices])),
        "defect_recall": ratio(sum(sample.guessed_defect for sample in defects), len(defects)),
        "calibration_error": calibration_error(samples),
        "answered": len(given) / len(samples),
        "answered_accuracy": ratio(sum(sample.right for sample in given), len(given)),
        "asked_vlm": float(np.mean([sample.asked_vlm for sample in samples])),
    }


def calibration_error(samples: Sequence[Sample]) -> float:
    """The gap between confidence and accuracy, averaged over equal bins of confidence by their counts."""
    confidence = np.array([sample.confidence for sample in samples])
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - [sample.right for sample in samples])).sum() / len(samples))


def accuracy_by_coverage(samples: Sequence[Sample]) -> dict[int, float]:
    """The accuracy of the surest 5%, 10%, ... of the guesses."""
    right = np.cumsum([sample.right for sample in sorted(samples, key=lambda sample: -sample.confidence)])
    kept = {percent: -(-percent * len(samples) // 100) for percent in range(5, 101, 5)}
    return {percent: float(right[count - 1] / count) for percent, count in kept.items()}


def _mean_of_present(parts: Floats, wholes: Floats) -> Floats:
    return (parts / np.maximum(wholes, 1)).sum(axis=-1) / (wholes > 0).sum(axis=-1)
