"""Fusion against single inputs and against its MLP and cross-attention variants, on surveys it was not fitted to."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np

from wayside.agents.comprehension.fusion import fusion_path, inputs_of, load_fusion
from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.progress import track
from wayside.core.settings import Settings
from wayside.evals.reporting import Report, Row, ratio
from wayside.models.fusion import CATEGORY, FusionNet, Inputs, Variant
from wayside.models.fusion_vlm import PROJECTOR_FILE, FusedVlm
from wayside.training.fusion import other_evidence
from wayside.training.fusion_fit import fit
from wayside.training.fusion_samples import Sample, read_samples
from wayside.training.fusion_vlm import adapter_beside, lesson_about

RESAMPLES = 2000


def evaluate_fusion(train: Sequence[Path], test: Sequence[Path], settings: Settings, seeds: int = 3) -> Report:
    """Every row answers the same questions: the category and the labelled attributes of assets with both inputs."""
    taught, listed = read_samples(train, settings), read_samples(test, settings)
    if {sample.points.tobytes() + sample.images.tobytes() for sample in taught} & {
        sample.points.tobytes() + sample.images.tobytes() for sample in listed if len(sample.images)
    }:
        raise WaysideError(f"{test[0]}: the test surveys share assets with the training ones. Give other surveys.")
    samples = [sample for sample in listed if inputs_of(sample.images, sample.descriptor) == "both"]
    for folders, group in ((train, taught), (test, samples)):
        if not any(inputs_of(sample.images, sample.descriptor) == "both" for sample in group):
            raise WaysideError(f"{folders[0]}: no labelled asset has both views and points. Give surveys with both.")

    models: list[tuple[Variant, Inputs]] = [("gaussian", "image"), ("gaussian", "points")]
    models += [(variant, "both") for variant in get_args(Variant)]
    right: dict[str, Floats] = {}
    for variant, fitted_on in track(models, "Fitting"):
        nets = [fit(taught, settings.model("embedder"), variant, fitted_on, seed) for seed in range(seeds)]
        for given in get_args(Inputs) if fitted_on == "both" else [fitted_on]:
            name = f"{variant}, given {given}" if fitted_on == "both" else f"{given} alone"
            right[name] = np.mean([_marks(net, samples, given) for net in nets], axis=0)
    right |= _marks_of_stored_model(samples, settings)

    is_category = np.array([task == CATEGORY for sample in samples for task in sample.labels])
    rows = {name: _row(marks, is_category) for name, marks in right.items()}
    better = max(("image alone", "points alone"), key=lambda name: right[name].mean())
    pairs = [
        ("gaussian, given both", better),
        *((f"gaussian, given {one}", f"{one} alone") for one in ("image", "points")),
    ]
    notes = [f"{len(samples)} of {len(listed)} assets have both inputs. Fitted rows are means over {seeds} seeds."]
    notes += [f"{first} against {second}: {_gap(right[first] - right[second], is_category)}" for first, second in pairs]
    return Report("Accuracy of fusion", rows, {"train": list(map(str, train)), "test": list(map(str, test))}, notes)


def _marks(net: FusionNet, samples: Sequence[Sample], given: Inputs) -> Floats:
    """1 for each label that is predicted. A task that training lacked counts as wrong."""
    marks = []
    for sample in (sample.having(given) for sample in samples):
        logs = net.predict(sample.images, sample.descriptor)
        marks += [
            task in logs and net.card.tasks[task][logs[task].argmax()] == value for task, value in sample.labels.items()
        ]
    return np.array(marks, float)


def _marks_of_stored_model(samples: Sequence[Sample], settings: Settings) -> dict[str, Floats]:
    """What the knowledge base's own model does for comprehension, and through the VLM. NaN: not asked."""
    if (fusion := load_fusion(settings)) is None or settings.kb is None:
        return {}
    right: dict[str, list[float]] = {}
    for given in ("both", "points"):
        reduced = [sample.having(given) for sample in samples]
        for sample, beliefs in zip(reduced, other_evidence(reduced, settings), strict=True):
            for name in ("comprehension", "comprehension + fusion"):
                if "fusion" in name:
                    fusion.advise(beliefs, sample.features, sample.points, sample.asset.measurements)
                marks = [
                    beliefs[key].finding().best_guess == truth.best_guess
                    for key, truth in sample.asset.attributes.items()
                ]
                right.setdefault(f"{name}, given {given}", []).extend([np.nan, *marks])
    adapter = adapter_beside(fusion_path(settings.kb))
    if (adapter / PROJECTOR_FILE).exists():
        vlm, tasks = FusedVlm(settings.model("vlm"), str(adapter)), fusion.net.card.tasks
        lessons = [lesson_about(sample, fusion.net) for sample in samples]
        replies = vlm.score([lesson.enquiry() for lesson in lessons])
        answered = (
            chances.argmax() == answer
            for lesson, reply in zip(lessons, replies, strict=True)
            for chances, answer in zip(reply, lesson.answers, strict=True)
        )
        right["VLM with soft tokens, given both"] = [
            value in tasks.get(task, []) and next(answered)
            for sample in samples
            for task, value in sample.labels.items()
        ]
    return {name: np.array(marks, float) for name, marks in right.items()}


def _row(marks: Floats, is_category: Floats) -> Row:
    def accuracy(own: Floats) -> float | None:
        return None if np.isnan(own).any() else ratio(own.sum(), len(own))

    return {
        "category": accuracy(marks[is_category]),
        "attributes": accuracy(marks[~is_category]),
        "all": accuracy(marks),
        "errors": float(np.nansum(1 - marks)),
        "answers": int(np.count_nonzero(~np.isnan(marks))),
    }


def _gap(differences: Floats, is_category: Floats) -> str:
    """An asset's answers share its errors, so assets are resampled whole. Each begins with its category."""
    starts = np.flatnonzero(is_category)
    sums, counts = np.add.reduceat(differences, starts), np.diff(starts, append=len(differences))
    draws = np.random.default_rng(0).integers(len(starts), size=(RESAMPLES, len(starts)))
    low, high = 100 * np.quantile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), (0.025, 0.975))
    return f"{100 * differences.mean():+.1f} points (95% interval {low:+.1f} to {high:+.1f})."
