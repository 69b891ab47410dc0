"""A small network that judges pairs of boxes by attending to the pairs around them in space."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from wayside.core.errors import WaysideError
from wayside.core.files import replacing

FORMAT = {"format": "wayside-matcher", "version": "1"}
PAIR_FEATURES, RELATION_FEATURES = 10, 4
WIDTH, HEADS, LAYERS = 24, 4, 2


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.query, self.message = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.relate = nn.Linear(RELATION_FEATURES, WIDTH)
        self.mix = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, tokens: Tensor, neighbours: Tensor, relations: Tensor) -> Tensor:
        normal = self.norm(tokens)
        messages = nn.functional.embedding(neighbours, self.message(normal)) + self.relate(relations)
        messages = messages.relu().unflatten(-1, (HEADS, -1))
        scores = (self.query(normal).unflatten(-1, (HEADS, -1))[:, None] * messages).sum(-1, keepdim=True)
        heard = (scores.softmax(1) * messages).sum(1).flatten(1)
        return tokens + self.mix(torch.cat([normal, heard], 1))


class SpatialAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(PAIR_FEATURES, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH))
        self.layers = nn.ModuleList(_Attention() for _ in range(LAYERS))
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, features: Tensor, neighbours: Tensor, relations: Tensor) -> Tensor:
        """Log odds (n,) from each pair's features, its neighbours' rows (n, k), and how it relates to each of them."""
        tokens = self.embed(features)
        for layer in self.layers:
            tokens = layer(tokens, neighbours, relations)
        return self.head(tokens)[:, 0]


def save_matcher(network: SpatialAttention, path: Path) -> None:
    with replacing(path) as draft:
        save_file(network.state_dict(), draft, FORMAT)


def load_matcher(path: Path) -> SpatialAttention:
    network = SpatialAttention()
    try:
        with safe_open(path, "pt") as stored:
            if stored.metadata() != FORMAT:
                raise WaysideError(f"{path}: is not a matcher of this version. Make one with `wayside train matcher`.")
            network.load_state_dict({name: stored.get_tensor(name) for name in list(stored.keys())})
    except (SafetensorError, RuntimeError) as error:
        raise WaysideError(f"{path}: cannot be read as a matcher. Make one with `wayside train matcher`.") from error
    return network
