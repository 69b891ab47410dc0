"""The in-process VLM, with an asset's joint embedding in its prompt as a few soft tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from wayside.models.fusion import WIDTH
from wayside.models.runtime import loading
from wayside.models.vlm import Enquiry
from wayside.models.vlm_local import LocalVlm
from wayside.models.vlm_vision import Encoding

SOFT_TOKENS = 4
PROJECTOR_FILE = "projector.safetensors"


@dataclass(frozen=True)
class FusedEnquiry(Enquiry):
    joint: Tensor  # from FusionNet.embed; `images` may then be empty


class FusedVlm(LocalVlm):
    """Scores FusedEnquiry objects. Its adapter's folder holds the projector too."""

    @cached_property
    def projector(self) -> nn.Module:
        words = self.model.get_input_embeddings().weight
        projector = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, SOFT_TOKENS * words.shape[1]))
        if self.adapter:
            with loading(self.adapter):
                projector.load_state_dict(load_file(Path(self.adapter, PROJECTOR_FILE)))
        return projector.to(words.device)

    def log_probabilities(self, enquiries: Sequence[Enquiry]) -> list[list[Tensor]]:
        joints = torch.stack([enquiry.joint for enquiry in enquiries if isinstance(enquiry, FusedEnquiry)])
        soft = self.projector(joints.to(self.model.device)).reshape(len(enquiries), SOFT_TOKENS, -1)

        def insert(_layer: nn.Module, _tokens: object, words: Tensor) -> Tensor:
            return torch.cat([words[:, :1], soft.to(words.dtype), words[:, 1 + SOFT_TOKENS :]], dim=1)

        with self.model.get_input_embeddings().register_forward_hook(insert):
            return super().log_probabilities(enquiries)

    def _prompt(self, encodings: Sequence[Encoding], text: str) -> list[int]:
        """Leaves room after the first token, on which a language model rests its attention."""
        first, *rest = super()._prompt(encodings, text)
        return [first] * (1 + SOFT_TOKENS) + rest
