"""An attribute as a question for a VLM."""

from collections.abc import Mapping, Sequence

from wayside.knowledge_base.schema import Attribute, in_words
from wayside.models.vlm import Question
from wayside.prompts import render


def question_about(
    category: str,
    name: str,
    attribute: Attribute,
    neighbours: Sequence[tuple[str, float]] = (),
    shown: Sequence[Mapping[str, str]] = (),
) -> Question:
    """`neighbours` are the values and similarities of exemplars; `shown` has the labels of each further picture."""
    options = tuple(map(_as_option, attribute.values))
    text = render(
        "attribute_question",
        category=in_words(category),
        attribute=in_words(name),
        question=attribute.question,
        options=options,
        neighbours=[(_as_option(value), similarity) for value, similarity in neighbours],
        shown=[in_words("; ".join(map(": ".join, labels.items()))) for labels in shown],
    )
    return Question(text, options)


def _as_option(value: str) -> str:
    """As a model would begin a sentence."""
    words = in_words(value)
    return words[:1].upper() + words[1:]
