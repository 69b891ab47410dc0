"""Putting attributes to the VLM. Diagnosis, training and evaluation all build their prompts here."""

from collections.abc import Sequence

from wayside.core.arrays import Pixels
from wayside.core.images import read_image
from wayside.core.settings import Profile, Settings
from wayside.knowledge_base.evidence import Evidence, Neighbour
from wayside.knowledge_base.exemplars import Exemplar, ExemplarStore
from wayside.knowledge_base.questions import question_about
from wayside.models.vlm import Enquiry

# Exemplars are always named in the prompt. Showing them too costs an image each, which a laptop cannot spare.
EXEMPLARS_SHOWN = {Profile.LITE: 0, Profile.FULL: 3}

Topic = tuple[Evidence, Sequence[Neighbour]]


def enquiry_about(crop: Pixels, topics: Sequence[Topic], settings: Settings) -> Enquiry:
    shown = _shown(topics, EXEMPLARS_SHOWN[settings.profile])
    # One may have been removed since the job began.
    shown = [exemplar for exemplar in shown if ExemplarStore(settings).image_path(exemplar).exists()]
    pictures = [read_image(ExemplarStore(settings).image_path(exemplar)) for exemplar in shown]
    questions = [
        question_about(
            evidence.category,
            evidence.name,
            evidence.attribute,
            [(neighbour.value, neighbour.similarity) for neighbour in neighbours],
            [exemplar.labels for exemplar in shown],
        )
        for evidence, neighbours in topics
    ]
    return Enquiry([crop, *pictures], questions)


def _shown(topics: Sequence[Topic], count: int) -> list[Exemplar]:
    """Each attribute's nearest exemplar, then the nearest with another value, and so on."""
    ranked = [(rank, near.exemplar) for _, neighbours in topics for rank, near in enumerate(neighbours)]
    in_turn = {exemplar.id: exemplar for _, exemplar in sorted(ranked, key=lambda pair: pair[0])}
    return list(in_turn.values())[:count]
