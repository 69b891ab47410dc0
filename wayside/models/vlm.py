"""What every vision-language back end offers: the probability of each option of a question, and free text."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

from wayside.core.arrays import Floats, Pixels

LONGEST_SIDE_PX = 512  # SmolVLM's own size, and at most 256 tokens for Qwen3-VL
SIDE_STEP_PX = 32  # one Qwen3-VL token

Message = dict[str, Any]


@dataclass(frozen=True)
class Question:
    text: str  # it should name the options
    options: tuple[str, ...]


@dataclass(frozen=True)
class Enquiry:
    """Questions about the same images, which are encoded once for all of them."""

    images: Sequence[Pixels]
    questions: Sequence[Question]


@dataclass(frozen=True)
class Written:
    text: str
    confidence: float  # the probability of its least likely token


class Vlm(ABC):
    name: str  # of the base model
    adapter: str | None

    @abstractmethod
    def score(self, enquiries: Sequence[Enquiry]) -> list[list[Floats]]:
        """For each question of each enquiry, the probabilities of its options."""

    @abstractmethod
    def write(self, images: Sequence[Pixels], prompt: str, max_tokens: int = 48) -> Written:
        """A short answer in the model's own words."""

    def choose(self, images: Sequence[Pixels], question: str, options: Sequence[str]) -> Floats:
        return self.score([Enquiry(images, [Question(question, tuple(options))])])[0][0]

    @property
    def is_small(self) -> bool:
        """Models named in millions of weights are near chance on street assets until they are tuned."""
        return bool(re.search(r"smolvlm|\d{3}m\b", self.name, re.IGNORECASE))

    @property
    def title(self) -> str:
        return f"{self.name} + {self.adapter}" if self.adapter else self.name


def fitted(image: Pixels) -> Image.Image:
    """The picture that a model is given, alike for every back end."""
    scale = LONGEST_SIDE_PX / max(image.shape[:2]) / SIDE_STEP_PX
    height, width = (max(round(side * scale), 4) * SIDE_STEP_PX for side in image.shape[:2])
    return Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC)


def conversation(image_parts: Sequence[Message], text: str, answer_so_far: str = "") -> list[Message]:
    """Images come first and the question last, so that an asset's questions share a prefix."""
    messages = [{"role": "user", "content": [*image_parts, _text_part(text)]}]
    if answer_so_far:
        messages.append({"role": "assistant", "content": [_text_part(answer_so_far)]})
    return messages


def _text_part(text: str) -> Message:
    # A label or question that spells a control token, such as <image>, must stay text.
    return {"type": "text", "text": re.sub(r"<(?=[|/\w])", "< ", text)}
