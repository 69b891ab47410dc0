"""Image-difference diagnosis: an asset's conditions, judged against an earlier picture of it in good order."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wayside.agents.comprehension.belief import SURE, SURE_OF_UNTAUGHT_DEFECT
from wayside.core.arrays import Pixels
from wayside.core.records import Finding
from wayside.core.settings import Settings
from wayside.knowledge_base.schema import Category, Schema, in_words
from wayside.models.vlm import Enquiry, Question, Vlm
from wayside.models.vlm_loading import adapter_places
from wayside.prompts import render

PAIR_CARD = "pairs.json"  # in an adapter's folder: the categories whose pairs it has learnt to judge
OPTIONS = ("No", "Yes")


@dataclass(frozen=True)
class Pair:
    category: str
    crop: Pixels
    reference: Pixels
    names: Sequence[str] = ()  # of the two pictures


def difference_enquiry(name: str, category: Category, crop: Pixels, reference: Pixels | None) -> Enquiry:
    """A question for each of the category's conditions. Diagnosis, training and evaluation all ask it."""
    words = {"category": in_words(name), "paired": reference is not None}
    questions = [
        Question(render("condition_question", **words, statement=condition.statement), OPTIONS)
        for condition in category.conditions.values()
    ]
    return Enquiry([crop] if reference is None else [reference, crop], questions)


def trusted_categories(settings: Settings, schema: Schema) -> set[str]:
    """An untuned model takes any change of light or angle for a defect, so a reference needs tuning or a say-so."""
    if settings.trusts_references:
        return set(schema.categories)
    cards = [place / PAIR_CARD for place in adapter_places(settings) if (place / PAIR_CARD).is_file()]
    return set(json.loads(cards[0].read_bytes())["categories"]) if cards else set()


def compare_pairs(vlm: Vlm, schema: Schema, pairs: Sequence[Pair], trusted: set[str]) -> list[dict[str, Finding]]:
    """Outside the `trusted` categories, each condition gets only a best guess."""
    categories = [schema.categories[pair.category] for pair in pairs]
    enquiries = [
        difference_enquiry(pair.category, category, pair.crop, pair.reference)
        for pair, category in zip(pairs, categories, strict=True)
    ]
    findings = []
    for pair, category, reply in zip(pairs, categories, vlm.score(enquiries), strict=True):
        found = {}
        for (name, condition), probabilities in zip(category.conditions.items(), reply, strict=True):
            guess, confidence = OPTIONS[np.argmax(probabilities)].lower(), float(probabilities.max())
            bar = SURE_OF_UNTAUGHT_DEFECT if guess == "yes" and condition.defect else SURE
            found[name] = Finding(
                value=guess if pair.category in trusted and confidence >= bar else None,
                confidence=round(confidence, 4),
                best_guess=guess,
                sources=["vlm", "reference"],
                views=list(pair.names),
            )
        findings.append(found)
    return findings
