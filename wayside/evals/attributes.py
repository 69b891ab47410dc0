"""Attribute accuracy on labelled pictures, for each way of answering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from wayside.agents.comprehension import Subject
from wayside.core.errors import WaysideError
from wayside.core.progress import note, track
from wayside.core.settings import Settings
from wayside.evals.attributes_methods import Answerers, chosen_methods
from wayside.evals.attributes_metrics import Sample, accuracy_by_coverage, resampled_balanced_accuracy, scores, split_by
from wayside.evals.attributes_page import write_page
from wayside.evals.reporting import Report, Row, save
from wayside.knowledge_base.exemplars import Exemplar, ExemplarStore, Labelled, exemplar_id, read_crops
from wayside.knowledge_base.index import Features
from wayside.knowledge_base.labels import read_labels
from wayside.knowledge_base.schema import Schema, load_schema
from wayside.knowledge_base.teaching import spelled

BATCH = 32


@dataclass(frozen=True)
class Selection:
    """Which labels are scored. An attribute may be named alone, or after its set's folder as SET/ATTRIBUTE."""

    split: str | None = None
    attributes: Sequence[str] = ()
    leave_out: Sequence[str] = ()  # values
    most: int | None = None  # pictures of each set, drawn at random
    category: str | None = None  # where the labels give none


def evaluate_attributes(
    labels: Sequence[Path],
    settings: Settings,
    selection: Selection | None = None,
    methods: Sequence[str] = (),
    out: Path | None = None,
) -> Report:
    """With `out`, also writes scores.json and attributes.html there."""
    schema = load_schema(settings.kb)
    taught = ExemplarStore(settings).read() if settings.kb else []
    chosen = chosen_methods(methods, settings)
    cases = [case for path in labels for case in _cases(path, schema, selection or Selection(), taught)]
    makers = Answerers(settings)
    answerers = {name: makers.of(method) for name, method in chosen.items()}
    samples: list[Sample] = []
    pictures: dict[str, Labelled] = {}
    for start in track(range(0, len(cases), BATCH), "Answering"):
        sets, items = zip(*cases[start : start + BATCH], strict=True)
        crops = list(read_crops(items))
        ids = [exemplar_id(item.category, crop) for item, crop in zip(items, crops, strict=True)]
        pictures |= dict(zip(ids, items, strict=True))
        subjects = [Subject(item.category, {item.title: crop}) for item, crop in zip(items, crops, strict=True)]
        features = Features.of(crops, settings.model("embedder"))
        for method, answer in answerers.items():
            answers = answer(subjects, [list(item.labels) for item in items], features)
            samples += [
                Sample(
                    method=method,
                    task=f"{name}/{attribute}",
                    category=item.category,
                    image=item.title,
                    picture=picture,
                    group=item.group or picture,
                    truth=item.labels[attribute],
                    best_guess=finding.best_guess,
                    confidence=finding.confidence,
                    answered=finding.value is not None,
                    is_defect=bool(schema.defect(item.category, attribute, item.labels[attribute])),
                    guessed_defect=bool(schema.defect(item.category, attribute, finding.best_guess)),
                    asked_vlm="vlm" in finding.sources,
                )
                for name, item, picture, findings in zip(sets, items, ids, answers, strict=True)
                for attribute, finding in findings.items()
            ]
    report = _report(samples, settings)
    if out:
        save(report, out)
        write_page(out / "attributes.html", report, samples, pictures)
    return report


def _cases(path: Path, schema: Schema, selection: Selection, taught: Sequence[Exemplar]) -> list[tuple[str, Labelled]]:
    """Each picture with its set's name, holding only the labels to score."""
    items = read_labels(path, schema, selection.split, selection.category)
    _refuse_leaks(path, items, taught)
    folder = (path.parent if path.is_file() else path).resolve().name
    mixed = len({item.category for item in items}) > 1
    cases, strange = [], set()
    for item in items:
        category = schema.categories.get(item.category)
        labels = {
            name: value
            for name, value in spelled(category, item.labels).items()
            if value not in selection.leave_out
            and (not selection.attributes or {name, f"{folder}/{name}"} & set(selection.attributes))
        }
        unknown = labels.keys() - (category.attributes if category else {})
        strange |= {f"{item.category} {name}" for name in unknown}
        if scored := {name: value for name, value in labels.items() if name not in unknown}:
            cases.append((f"{folder}/{item.category}" if mixed else folder, replace(item, labels=scored)))
    remedy = "Add attributes to a knowledge base with `wayside learn --schema-only`, and give it with --kb."
    if not cases:
        raise WaysideError(f"{path}: none of the labels asked for is an attribute in the schema. {remedy}")
    if strange:
        note(f"{path}: not scored, since the schema lacks them: {', '.join(sorted(strange))}. {remedy}")
    return [cases[row] for row in np.sort(np.random.default_rng(0).permutation(len(cases))[: selection.most])]


def _refuse_leaks(path: Path, items: Sequence[Labelled], taught: Sequence[Exemplar]) -> None:
    """Unrelated sets reuse names such as g1, so groups are compared within one file or files of like attributes."""
    attributes: dict[str, set[str]] = {}
    for exemplar in taught:
        attributes.setdefault(exemplar.source, set()).update(exemplar.labels)
    tested = {name for item in items for name in item.labels}
    related = {source for source, names in attributes.items() if names == tested or source == items[0].source}
    groups = {(exemplar.category, exemplar.group) for exemplar in taught if exemplar.source in related}
    ids = {exemplar.id for exemplar in taught}
    for item, crop in zip(items, read_crops(items), strict=True):
        in_group = (item.category, item.group) in groups
        if in_group or exemplar_id(item.category, crop) in ids:
            raise WaysideError(
                f"{path}: {f'group {item.group}' if in_group else item.title} is also in the knowledge base, so the "
                "scores would flatter it. Teach from one split and test on another, with --split."
            )


def _report(samples: Sequence[Sample], settings: Settings) -> Report:
    by_method = split_by(samples, "method")
    rows = {method: scores(own) for method, own in by_method.items()}
    for task, own in split_by(samples, "task").items():
        rows |= {f"{task}: {method}": scores(part) for method, part in split_by(own, "method").items()}

    def accuracy_by(field: str) -> dict[str, dict[str, float]]:
        return {
            method: {name: float(np.mean([one.right for one in part])) for name, part in split_by(own, field).items()}
            for method, own in by_method.items()
        }

    details = {
        "version": 1,
        "settings": {name: str(value) for name, value in vars(settings).items() if value},
        "accuracy_by_category": accuracy_by("category"),
        "accuracy_by_attribute": accuracy_by("task"),
        "accuracy_by_coverage": {method: accuracy_by_coverage(own) for method, own in by_method.items()},
        "samples": [sample.model_dump() for sample in samples],
    }
    notes = ["low_95 and high_95 bound the balanced accuracy, with whole groups resampled."]
    return Report("Attribute accuracy", rows, details, notes)


class _Details(BaseModel):
    samples: list[Sample]


class _Saved(BaseModel):
    details: _Details


def compare_attributes(before: Path, after: Path) -> Report:
    """The change in balanced accuracy between two evaluations, on the pictures and methods that they share."""
    first, second = _saved_samples(before), _saved_samples(after)
    shared = sorted(first.keys() & second.keys())
    if not shared:
        raise WaysideError(f"{before} and {after} share no picture and method. Evaluate both on the same labels.")
    parts: dict[str, list[tuple[str, str, str]]] = {method: [] for method, _, _ in shared}
    for key in shared:
        parts[key[0]].append(key)
        parts.setdefault(f"{key[1]}: {key[0]}", []).append(key)
    rows = {name: _change([first[key] for key in keys], [second[key] for key in keys]) for name, keys in parts.items()}
    return Report("Balanced accuracy, before and after", rows, notes=["The interval is paired, and resamples groups."])


def _change(before: list[Sample], after: list[Sample]) -> Row:
    low, high = np.quantile(resampled_balanced_accuracy(after) - resampled_balanced_accuracy(before), [0.025, 0.975])
    return {
        "n": len(before),
        "before": scores(before)["balanced"],
        "after": scores(after)["balanced"],
        "change_low_95": float(low),
        "change_high_95": float(high),
        "mended": sum(new.right and not old.right for old, new in zip(before, after, strict=True)),
        "spoilt": sum(old.right and not new.right for old, new in zip(before, after, strict=True)),
    }


def _saved_samples(path: Path) -> dict[tuple[str, str, str], Sample]:
    path = path / "scores.json" if path.is_dir() else path
    try:
        samples = _Saved.model_validate_json(path.read_bytes()).details.samples
    except ValidationError as error:
        raise WaysideError(f"{path}: not the result of `wayside eval attributes`. Give its --out folder.") from error
    return {(sample.method, sample.task, sample.picture): sample for sample in samples}
