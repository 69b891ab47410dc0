"""The Grounding DINO family (Grounding DINO, MM Grounding DINO, LLMDet), through transformers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from wayside.core.arrays import Floats, Pixels
from wayside.core.errors import WaysideError
from wayside.models.detect_detr import corners
from wayside.models.runtime import device, loading


class GroundingDino:
    def __init__(self, name: str) -> None:
        self.name = name
        with loading(name):
            from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

            self.processor = AutoProcessor.from_pretrained(name)
            self.model = AutoModelForZeroShotObjectDetection.from_pretrained(name).to(device())

    def inputs(self, image: Pixels, phrases: Sequence[str]) -> tuple[dict[str, Any], Tensor]:
        """The model's inputs, and which tokens (phrases, tokens) spell each phrase."""
        # The model parts phrases at full stops and question marks, so a phrase may hold neither.
        plain = [" ".join(phrase.lower().replace(".", " ").replace("?", " ").split()) for phrase in phrases]
        text = self.processor.tokenizer(". ".join(plain) + ".", return_offsets_mapping=True, return_tensors="pt")
        starts, ends = text.pop("offset_mapping")[0].T
        if len(starts) > self.model.config.max_text_len:
            raise WaysideError(
                f"{self.name}: reads {self.model.config.max_text_len} tokens, and the categories' names take "
                f"{len(starts)}. Shorten or remove some in schema.toml."
            )
        spans, first = [], 0
        for phrase in plain:
            spans.append((starts >= first) & (ends <= first + len(phrase)) & (ends > starts))
            first += len(phrase) + len(". ")
        pixels = self.processor.image_processor(
            torch.tensor(image).permute(2, 0, 1),
            do_resize=False,
            input_data_format="channels_first",
            return_tensors="pt",
        )
        return {key: value.to(device()) for key, value in {**text, **pixels}.items()}, torch.stack(spans).to(device())

    @torch.no_grad()
    def look_for(self, image: Pixels, phrases: Sequence[str]) -> tuple[Floats, Floats]:
        """Scores (boxes, phrases) and boxes.

        A score is the mean over the phrase's own tokens. Decoded labels merge phrases that share a word.
        """
        inputs, spans = self.inputs(image, phrases)
        outputs = self.model(**inputs)
        beliefs = outputs.logits[0, :, : spans.shape[1]].sigmoid()
        scores = beliefs @ (spans / spans.sum(dim=1, keepdim=True)).T
        return scores.cpu().numpy(), corners(outputs.pred_boxes[0], image)
