"""Putting attributes to the VLM. Diagnosis, training and evaluation all build their prompts here."""

from collections.abc import Sequence

from wayside.core.arrays import Pixels
from wayside.core.images import read_image
from wayside.core.settings import Profile, Settings
from wayside.knowledge_base.evidence import Evidence, Neighbour
from wayside.knowledge_base.exemplars import Exemplar, ExemplarStore
from wayside.knowledge_base.schema import Attribute, in_words
from wayside.models.vlm import Enquiry, Question
from wayside.prompts import render

# Exemplars are always named in the prompt. Showing them too costs an image each, which a laptop cannot spare.
EXEMPLARS_SHOWN = {Profile.LITE: 0, Profile.FULL: 3}

Topic = tuple[Evidence, Sequence[Neighbour]]


def enquiry_about(crop: Pixels, topics: Sequence[Topic], settings: Settings) -> Enquiry:
    shown = _shown(topics, EXEMPLARS_SHOWN[settings.profile])
    pictures = [read_image(ExemplarStore(settings).image_path(exemplar)) for exemplar in shown]
    questions = [
        question_about(evidence.category, evidence.name, evidence.attribute, neighbours, shown)
        for evidence, neighbours in topics
    ]
    return Enquiry([crop, *pictures], questions)


def question_about(
    category: str, name: str, attribute: Attribute, neighbours: Sequence[Neighbour] = (), shown: Sequence[Exemplar] = ()
) -> Question:
    options = tuple(map(_as_option, attribute.values))
    text = render(
        "attribute_question",
        category=in_words(category),
        attribute=in_words(name),
        question=attribute.question,
        options=options,
        neighbours=[(_as_option(neighbour.value), neighbour.similarity) for neighbour in neighbours],
        shown=[in_words("; ".join(map(": ".join, exemplar.labels.items()))) for exemplar in shown],
    )
    return Question(text, options)


def _as_option(value: str) -> str:
    """As a model would begin a sentence."""
    words = in_words(value)
    return words[:1].upper() + words[1:]


def _shown(topics: Sequence[Topic], count: int) -> list[Exemplar]:
    """Each attribute's nearest exemplar, then the nearest with another value, and so on."""
    ranked = [(rank, near.exemplar) for _, neighbours in topics for rank, near in enumerate(neighbours)]
    in_turn = {exemplar.id: exemplar for _, exemplar in sorted(ranked, key=lambda pair: pair[0])}
    return list(in_turn.values())[:count]
