"""Tuning the VLM on a knowledge base's exemplars, with the prompts that diagnosis uses."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from wayside.agents.comprehension.difference import PAIR_CARD
from wayside.agents.comprehension.questions import enquiry_about
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.core.images import read_image
from wayside.core.progress import note, track
from wayside.core.settings import Settings
from wayside.knowledge_base.evidence import Evidence, Knowledge, in_turns
from wayside.knowledge_base.exemplars import Exemplar, ExemplarStore
from wayside.knowledge_base.pairs import read_pairs
from wayside.models.vlm import Enquiry
from wayside.models.vlm_loading import caching_vlm
from wayside.training import lora_pairs
from wayside.training.lora_steps import History, Lesson, Recipe, Tuning

VALIDATION_SHARE = 0.15
MOST_VALIDATED = 200

Fact = tuple[Evidence, int]  # an attribute, and an exemplar's row in it
Facts = dict[str, list[Fact]]  # by exemplar id


@dataclass(frozen=True)
class Tuned:
    adapter: Path
    training_pictures: int
    validation_pictures: int
    history: History
    compared: list[str]  # the categories that it is now trusted to judge against a reference


def train_lora(
    settings: Settings,
    out: Path | None = None,
    recipe: Recipe | None = None,
    attributes: Sequence[str] = (),
    most_pictures: int | None = None,
    pairs: Path | None = None,
) -> Tuned:
    """Resumes when repeated. `most_pictures` limits each attribute, at the cost of its common values."""
    recipe = recipe or Recipe()
    store = ExemplarStore(settings)
    out = out or store.kb / "adapters" / "tuned"
    if (out / "adapter_config.json").exists() and not (out / "checkpoint").is_dir():
        raise WaysideError(f"{out}: holds an adapter from elsewhere. Give another folder with --out.")
    knowledge = Knowledge(settings, store.read() if store.kb.exists() or not pairs else [])
    facts = _facts(knowledge, attributes, most_pictures)
    labelled = read_pairs(pairs, knowledge.schema) if pairs else []
    pair_training, pair_validation = lora_pairs.split_pairs(labelled, lora_pairs.VALIDATION_SHARE, recipe.seed)
    if pairs and not pair_validation:
        raise WaysideError(f"{pairs}: too few groups to keep some for validation. Add pairs of more assets.")
    if not (facts or pairs):
        raise WaysideError(f"{store.kb}: no attribute asked for has exemplars of two values. Run `wayside learn`.")
    held_out = validation_groups(facts, recipe.seed)
    if not (held_out or pairs):
        raise WaysideError(f"{store.kb}: too few groups to keep some for validation. Teach more assets of each value.")
    training = {name: own for name, own in facts.items() if _exemplar(own).group not in held_out}
    checking = [name for name in sorted(facts) if name not in training and not _exemplar(facts[name]).synthetic]
    validation = {name: facts[name] for name in checking[:MOST_VALIDATED]}

    vlm = caching_vlm(replace(settings, adapter=None))
    lessons = _lessons(training, held_out, settings)
    lessons += lora_pairs.pair_lessons(lora_pairs.with_references_as_sound(pair_training), knowledge.schema)
    pair_validation = pair_validation[:MOST_VALIDATED]
    exemplars = [_exemplar(own) for own in facts.values()]
    taught = (
        vlm.name,
        recipe,
        knowledge.schema,
        exemplars,
        attributes,
        [(pair.reference, pair.image, sorted(pair.conditions)) for pair in labelled],
        [one.text for one in lessons[0].enquiry().questions],
    )
    tuning = Tuning(vlm, recipe, out, hashlib.sha256(repr(taught).encode()).hexdigest())
    if done := len(tuning.history.losses):
        note(f"Resuming after step {done} of {recipe.steps}.")
    (out / PAIR_CARD).unlink(missing_ok=True)  # it vouches for weights that are about to change
    checks = _lessons(validation, set(), settings) + lora_pairs.pair_lessons(pair_validation, knowledge.schema)
    steps = tuning.run(lessons, checks)
    for _ in track(steps, "Tuning", recipe.steps - done):
        pass
    _plot(tuning.history, out / "loss.png")
    compared = []
    if pairs:
        kept = caching_vlm(replace(settings, adapter=str(out)))
        compared = lora_pairs.write_pair_card(kept, pair_validation, knowledge.schema, out)
    return Tuned(out, len(lessons), len(checks), tuning.history, compared)


def _facts(knowledge: Knowledge, attributes: Sequence[str], most_pictures: int | None) -> Facts:
    facts: Facts = {}
    for category in sorted({exemplar.category for exemplar in knowledge.exemplars} & set(knowledge.schema.categories)):
        for name, evidence in knowledge.about(category).items():
            if len(set(evidence.labels)) > 1 and (name in attributes or not attributes):
                for row in in_turns(evidence.exemplars, evidence.labels)[:most_pictures]:
                    facts.setdefault(evidence.exemplars[row].id, []).append((evidence, row))
    return facts


def _exemplar(facts: list[Fact]) -> Exemplar:
    evidence, row = facts[0]
    return evidence.exemplars[row]


def _value(fact: Fact) -> tuple[Evidence, int]:
    return fact[0], int(fact[0].labels[fact[1]])


def validation_groups(facts: Facts, seed: int) -> set[str]:
    """Whole groups, taken while some value of theirs is short of its share and none would lose most of its pictures."""
    values_of: dict[str, Counter[tuple[Evidence, int]]] = {}
    for own in facts.values():
        if not _exemplar(own).synthetic:
            values_of.setdefault(_exemplar(own).group, Counter()).update(map(_value, own))
    total = Counter(value for values in values_of.values() for value in values.elements())
    held: Counter[tuple[Evidence, int]] = Counter()
    groups = set()
    for group in np.random.default_rng(seed).permutation(sorted(values_of)).tolist():
        values = values_of[group]
        wanted = any(held[value] < VALIDATION_SHARE * total[value] for value in values)
        if wanted and all(held[value] + count <= total[value] / 2 for value, count in values.items()):
            held += values
            groups.add(group)
    return groups


def _lessons(facts: Facts, held_out: set[str], settings: Settings) -> list[Lesson]:
    """Weighted so that every attribute, and every value of it, is drawn as often as any other."""
    counts = Counter(_value(fact) for own in facts.values() for fact in own)
    values = Counter(evidence for evidence, _ in counts)
    return [
        Lesson(
            partial(_enquiry, own, held_out, settings),
            [_value(fact)[1] for fact in own] * 2,
            sum(1 / counts[_value(fact)] / values[fact[0]] for fact in own),
        )
        for own in facts.values()
    ]


def _enquiry(facts: list[Fact], held_out: set[str], settings: Settings) -> Enquiry:
    """Each question twice: with exemplars from other groups, as for a new asset, and with none."""
    exemplar = _exemplar(facts)
    apart_from = [exemplar.group, *held_out]
    helped = [(evidence, evidence.neighbours(evidence.looks.embeddings[row], apart_from)) for evidence, row in facts]
    crop = read_image(ExemplarStore(settings).image_path(exemplar))
    return enquiry_about(crop, [*helped, *((evidence, []) for evidence, _ in facts)], settings)


def _plot(history: History, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    steps, losses, _ = zip(*history.validations, strict=True)
    axes.plot(range(1, len(history.losses) + 1), history.losses, linewidth=1, label="training")
    axes.plot(steps, losses, marker="o", label="validation (other groups)")
    axes.axvline(history.saved_step, color="grey", linestyle=":", label="adapter kept")
    axes.set(xlabel="step", ylabel="loss", ylim=(0, None))
    axes.legend()
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)
