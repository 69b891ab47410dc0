"""Incomplete multimodal fusion: one embedding from an image and a cloud, either of which may be absent."""

from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel, Field
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.files import replacing

Variant = Literal["gaussian", "mlp", "attention"]
Inputs = Literal["both", "image", "points"]
CATEGORY = "category"  # the first task; the others are named category/attribute
WIDTH = 128
_TOKENS = 4  # into which the attention variant cuts each embedding


class Card(BaseModel):
    """What is stored beside the weights."""

    version: Literal[1] = 1
    variant: Variant
    embedder: str
    image_size: int = Field(gt=0, le=100_000)
    points_size: int = Field(gt=0, le=100_000)
    tasks: dict[str, list[str]]  # each one's values
    says: dict[Inputs, dict[str, float]] = {}  # the weight of its opinion, for the tasks on which that helped


class _Standardised(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def fit(self, rows: Tensor) -> None:
        if len(present := rows[~rows[:, 0].isnan()]) > 1:
            spread = present.std(dim=0)
            self.mean, self.scale = present.mean(dim=0), spread + 0.1 * spread.mean() + 1e-6

    def forward(self, rows: Tensor) -> Tensor:
        return ((rows - self.mean) / self.scale).nan_to_num().clamp(-5, 5)


class FusionNet(nn.Module):
    """A row of NaN stands for an absent input, whose embedding is then zeros."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self.image_scale, self.points_scale = _Standardised(card.image_size), _Standardised(card.points_size)
        # The image's features come from a trained tower already, and a few hundred assets cannot teach more than this.
        self.image_encoder = nn.Sequential(nn.Dropout(0.3), nn.Linear(card.image_size, WIDTH))
        self.points_encoder = nn.Sequential(
            nn.Linear(card.points_size, 2 * WIDTH), nn.GELU(), nn.Dropout(0.1), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.mean: nn.Module = nn.Linear(2 * WIDTH, WIDTH)
        if card.variant == "gaussian":
            self.log_variance = nn.Linear(2 * WIDTH, WIDTH)
        elif card.variant == "mlp":
            self.mean = nn.Sequential(nn.Linear(2 * WIDTH, 2 * WIDTH), nn.GELU(), self.mean)
        else:
            self.attention = nn.MultiheadAttention(WIDTH // _TOKENS, 2, batch_first=True)
        self.head = nn.Linear(WIDTH, sum(map(len, card.tasks.values())))
        ends = np.cumsum([len(values) for values in card.tasks.values()]).tolist()
        self.columns = dict(zip(card.tasks, map(slice, [0, *ends[:-1]], ends), strict=True))

    def joint(self, image: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """The joint embedding, which is sampled in training and is the mean otherwise, and its KL from N(0, I)."""
        seen = self.image_encoder(self.image_scale(image)) * ~image[:, :1].isnan()
        scanned = self.points_encoder(self.points_scale(points)) * ~points[:, :1].isnan()
        if self.card.variant == "attention":
            seen, scanned = self._attend(seen, scanned), self._attend(scanned, seen)
        both = torch.cat([seen, scanned], dim=1)
        mean = self.mean(both)
        if self.card.variant != "gaussian" or not self.training:
            return mean, mean.new_zeros(())
        log_variance = self.log_variance(both).clamp(-8, 4)
        divergence = 0.5 * (mean**2 + log_variance.exp() - log_variance - 1).sum(dim=1).mean()
        return mean + (0.5 * log_variance).exp() * torch.randn_like(mean), divergence

    def _attend(self, asking: Tensor, other: Tensor) -> Tensor:
        queries, keys = (rows.unflatten(1, (_TOKENS, -1)) for rows in (asking, other))
        return asking + self.attention(queries, keys, keys, need_weights=False)[0].flatten(1)

    @torch.no_grad()
    def embed(self, images: Floats, points: Floats | None) -> Tensor:
        """One asset's joint embedding: the mean over its views (n, image_size), of which there may be none."""
        views = torch.as_tensor(images if len(images) else np.full((1, self.card.image_size), np.nan)).float()
        cloud = torch.as_tensor(np.full(self.card.points_size, np.nan) if points is None else points).float()
        return self.joint(views, cloud.expand(len(views), -1))[0].mean(dim=0)

    @torch.no_grad()
    def predict(self, images: Floats, points: Floats | None) -> dict[str, Floats]:
        """Log probabilities of each task's values."""
        logits = self.head(self.embed(images, points))
        return {task: logits[columns].log_softmax(0).numpy() for task, columns in self.columns.items()}


def save_net(net: FusionNet, path: Path) -> None:
    with replacing(path) as draft:
        save_file(net.state_dict(), draft, {"card": net.card.model_dump_json()})


def load_net(path: Path) -> FusionNet:
    try:
        with safe_open(path, "pt") as file:
            net = FusionNet(Card.model_validate_json((file.metadata() or {}).get("card", "")))
        net.load_state_dict(load_file(path))
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise WaysideError(
            f"{path}: holds no fusion model of this version. Make one with `wayside train fusion`."
        ) from error
    return net.eval()
