"""Qwen3-VL or SmolVLM in this process, through transformers and peft.

All the questions of an enquiry, and every fork of their options, are scored in one forward pass: they are laid out as
one token tree, and an attention mask lets each token see only its ancestors. Training uses the same pass.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wayside.core.arrays import Floats, Pixels
from wayside.core.errors import WaysideError
from wayside.models.runtime import device, loading, precision
from wayside.models.vlm import Enquiry, Message, Question, Vlm, Written, conversation, fitted
from wayside.models.vlm_options import Fork, TokenTree, forks_of
from wayside.models.vlm_vision import Encoding, VisionTower, as_encoder_output

ARCHITECTURES = ("idefics3", "smolvlm", "qwen3_vl", "qwen3_vl_moe")
ENQUIRIES_A_PASS = {"cpu": 4, "cuda": 16}
IMAGE_PART = {"type": "image"}


class LocalVlm(Vlm):
    """Loads its weights when first asked. With `feature_cache`, image encodings are kept in that folder."""

    def __init__(self, name: str, adapter: str | None = None, feature_cache: Path | None = None) -> None:
        self.name = name
        self.adapter = adapter
        self.feature_cache = feature_cache
        self._forks: dict[tuple[str, ...], list[Fork]] = {}

    @cached_property
    def processor(self) -> Any:
        with loading(self.name):
            from transformers import AutoProcessor

            return AutoProcessor.from_pretrained(self.name)

    @cached_property
    def model(self) -> Any:
        with loading(self.name):
            from transformers import AutoModelForImageTextToText

            from wayside.models.kernels import quicken

            model = AutoModelForImageTextToText.from_pretrained(
                self.name, dtype=precision(), attn_implementation="sdpa"
            )
            model.to(device()).eval()
        if model.config.model_type not in ARCHITECTURES:
            raise WaysideError(f"{self.name}: only Qwen3-VL and SmolVLM run in process. Serve it and give --vlm URL.")
        quicken(model)
        if self.adapter:
            _attach(model, self.adapter)
        return model

    @cached_property
    def vision(self) -> VisionTower:
        return VisionTower(self.model, self.processor, self.feature_cache)

    def score(self, enquiries: Sequence[Enquiry]) -> list[list[Floats]]:
        step = ENQUIRIES_A_PASS[device().type]
        with torch.no_grad():
            return [
                [question.exp().cpu().numpy() for question in enquiry]
                for start in range(0, len(enquiries), step)
                for enquiry in self.log_probabilities(enquiries[start : start + step])
            ]

    def log_probabilities(self, enquiries: Sequence[Enquiry]) -> list[list[torch.Tensor]]:
        """One forward pass, which gradients can flow through."""
        encodings = self.vision.encode([image for enquiry in enquiries for image in enquiry.images])
        unused = iter(encodings)
        trees, positions, places = [], [], []
        for enquiry in enquiries:
            own = [next(unused) for _ in enquiry.images]
            tree = TokenTree()
            prompts = [self._prompt(own, question.text) for question in enquiry.questions]
            ends = [tree.add(prompt) for prompt in prompts]
            places.append(
                [
                    [tree.add(fork.path, end) for fork in self._forks_of(question)]
                    for question, end in zip(enquiry.questions, ends, strict=True)
                ]
            )
            trees.append(tree)
            positions.append(self._positions(tree, prompts[0], own))
        hidden = self._hidden_states(trees, positions, encodings)
        return [
            [self._read_options(question, states[at]) for question, at in zip(enquiry.questions, own, strict=True)]
            for enquiry, states, own in zip(enquiries, hidden, places, strict=True)
        ]

    def write(self, images: Sequence[Pixels], prompt: str, max_tokens: int = 48) -> Written:
        inputs = self.generation_inputs(images, prompt)
        output = self.model.generate(
            **inputs, max_new_tokens=max_tokens, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        tokens = output.sequences[0, inputs["input_ids"].shape[1] :]
        chances = torch.cat(output.logits).float().softmax(-1).gather(1, tokens[:, None])
        return Written(self.processor.decode(tokens, skip_special_tokens=True).strip(), float(chances.min()))

    def generation_inputs(self, images: Sequence[Pixels], prompt: str) -> Any:
        return self.processor(
            images=[fitted(image) for image in images] or None,
            text=self._chat(conversation([IMAGE_PART] * len(images), prompt)),
            add_special_tokens=False,
            return_tensors="pt",
            **self.vision.image_options,
        ).to(self.model.device)

    def tokens_of(self, text: str) -> list[int]:
        return self.processor.tokenizer.encode(text, add_special_tokens=False)

    def _chat(self, messages: list[Message]) -> str:
        begun = messages[-1]["role"] == "assistant"
        return self.processor.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=not begun, continue_final_message=begun
        )

    def _forks_of(self, question: Question) -> list[Fork]:
        if question.options not in self._forks:
            self._forks[question.options] = forks_of(question.options, lambda chat: self.tokens_of(self._chat(chat)))
        return self._forks[question.options]

    def _prompt(self, encodings: Sequence[Encoding], text: str) -> list[int]:
        chat = self._chat(conversation([IMAGE_PART] * len(encodings), text))
        opening, *after_images = chat.split(self.processor.image_token)
        tokens = self.tokens_of(opening)
        for encoding, piece in zip(encodings, after_images, strict=True):
            tokens += encoding["tokens"].tolist() + self.tokens_of(piece)
        return tokens

    def _positions(self, tree: TokenTree, first_prompt: list[int], encodings: Sequence[Encoding]) -> Floats:
        """Rotary positions (axes, tokens). Qwen3-VL has three axes, which differ only inside images."""
        opening = np.arange(len(first_prompt))[None]
        if hasattr(self.model.model, "get_rope_index"):
            tokens = torch.tensor([first_prompt])
            grids = torch.stack([encoding["grid"] for encoding in encodings]).cpu() if encodings else None
            is_image = (tokens == self.model.config.image_token_id).int()
            opening = self.model.model.get_rope_index(tokens, is_image, grids)[0][:, 0].numpy()
        positions = np.pad(opening, ((0, 0), (0, len(tree.tokens) - len(first_prompt))))
        for place in range(len(first_prompt), len(tree.tokens)):
            positions[:, place] = positions[:, tree.parents[place]] + 1
        return positions

    def _hidden_states(
        self, trees: Sequence[TokenTree], positions: Sequence[Floats], encodings: Sequence[Encoding]
    ) -> torch.Tensor:
        length = max(len(tree.tokens) for tree in trees)
        tokens = np.zeros((len(trees), length), np.int64)
        rotary = np.zeros((len(positions[0]), len(trees), length), np.int64)
        sees = np.tile(np.eye(length, dtype=bool), (len(trees), 1, 1))
        for row, tree in enumerate(trees):
            tokens[row, : len(tree.tokens)] = tree.tokens
            rotary[:, row, : len(tree.tokens)] = positions[row]
            for place, parent in enumerate(tree.parents[1:], start=1):
                sees[row, place] |= sees[row, parent]
        where = self.model.device
        return self.model.model(
            input_ids=torch.from_numpy(tokens).to(where),
            attention_mask=torch.from_numpy(sees)[:, None].to(where),
            position_ids=torch.from_numpy(rotary).squeeze(0).to(where),
            mm_encoder_outputs=as_encoder_output(encodings),
            use_cache=False,
        ).last_hidden_state

    def _read_options(self, question: Question, fork_states: torch.Tensor) -> torch.Tensor:
        """Only the rows of the output layer that some option needs are multiplied, and in float32."""
        total = fork_states.new_zeros(len(question.options), dtype=torch.float32)
        for fork, state in zip(self._forks_of(question), fork_states, strict=True):
            logits = (self.model.lm_head.weight[list(fork.branches)].float() * state.float()).sum(-1)
            leads_to = np.zeros((len(question.options), len(fork.branches)), np.float32)
            for branch, options in enumerate(fork.branches.values()):
                leads_to[options, branch] = 1
            total = total + (torch.from_numpy(leads_to).to(total.device) * logits.log_softmax(0)).sum(-1)
        return total


def _attach(model: Any, adapter: str) -> None:
    """peft alters the model in place. The adapter stays unmerged, since bfloat16 would round much of it away."""
    with loading(adapter):
        from peft import PeftModel

        PeftModel.from_pretrained(model, adapter, autocast_adapter_dtype=False)
    if not any(weights.any() for name, weights in model.named_parameters() if "lora_B" in name):
        raise WaysideError(f"{adapter}: none of its weights fit {model.name_or_path}. Name its model with --vlm-model.")
