"""Pairs of pictures as lessons for a LoRA adapter."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from wayside.agents.comprehension.difference import PAIR_CARD, difference_enquiry
from wayside.core.arrays import Mask
from wayside.core.files import replacing
from wayside.core.images import read_image
from wayside.knowledge_base.pairs import LabelledPair
from wayside.knowledge_base.schema import NO_DEFECT, Schema
from wayside.models.vlm import Enquiry, Vlm
from wayside.training.lora_steps import Lesson

VALIDATION_SHARE = 0.2
LEAST_VALIDATED = 5  # sound pairs, and defective ones
LEAST_BALANCED_ACCURACY = 0.8


def pair_enquiry(pair: LabelledPair, schema: Schema, with_reference: bool = True) -> Enquiry:
    reference = read_image(pair.reference) if with_reference else None
    return difference_enquiry(pair.category, schema.categories[pair.category], read_image(pair.image), reference)


def with_references_as_sound(pairs: Sequence[LabelledPair]) -> list[LabelledPair]:
    return [*pairs, *{pair.reference: pair.as_no_defect() for pair in pairs}.values()]


def pair_lessons(pairs: Sequence[LabelledPair], schema: Schema, with_reference: bool = True) -> list[Lesson]:
    """Weighted so that each category counts as one attribute does, and each of its conditions as any other."""
    counts = Counter((pair.category, name) for pair in pairs for name in pair.conditions)
    kinds = Counter(category for category, _ in counts)
    return [
        Lesson(
            partial(pair_enquiry, pair, schema, with_reference),
            [int(name in pair.conditions) for name in schema.categories[pair.category].conditions],
            sum(1 / counts[pair.category, name] for name in sorted(pair.conditions)) / kinds[pair.category],
            # Most conditions are absent from any one picture, and a model would learn only to say so.
            balanced=True,
        )
        for pair in pairs
    ]


def split_pairs(pairs: Sequence[LabelledPair], share: float, seed: int) -> tuple[list[LabelledPair], ...]:
    """The rest, and whole groups that make up about `share` of the groups."""
    groups = np.random.default_rng(seed).permutation(sorted({pair.group for pair in pairs}))
    held = set(groups[: round(share * len(groups))].tolist())
    return tuple([pair for pair in pairs if (pair.group in held) == side] for side in (False, True))


def predicted_conditions(vlm: Vlm, pairs: Sequence[LabelledPair], schema: Schema, with_reference: bool) -> list[Mask]:
    replies = vlm.score([pair_enquiry(pair, schema, with_reference) for pair in pairs])
    return [np.array(reply).argmax(axis=1) > 0 for reply in replies]


def write_pair_card(vlm: Vlm, validation: Sequence[LabelledPair], schema: Schema, adapter: Path) -> list[str]:
    """Names the categories in which the tuned model tells sound from defective, on pairs that it was not taught."""
    outcomes: dict[str, tuple[list[bool], list[bool]]] = {}
    for pair, said in zip(validation, predicted_conditions(vlm, validation, schema, True), strict=True):
        sound = NO_DEFECT in pair.conditions
        alarmed = any(said[[name != NO_DEFECT for name in schema.categories[pair.category].conditions]])
        outcomes.setdefault(pair.category, ([], []))[sound].append(alarmed != sound)
    passed = [
        category
        for category, sides in sorted(outcomes.items())
        if min(map(len, sides)) >= LEAST_VALIDATED and np.mean(list(map(np.mean, sides))) >= LEAST_BALANCED_ACCURACY
    ]
    with replacing(adapter / PAIR_CARD) as draft:
        draft.write_text(json.dumps({"categories": passed}), encoding="utf-8")
    return passed
