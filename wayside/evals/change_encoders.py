"""The image-difference paper's four encoder pipelines: small heads on a frozen embedder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wayside.core.arrays import Floats, Mask

PIPELINES = ("linear", "attention", "text_attention", "difference")
WIDTH = 64
STEPS = 60


class _Head(nn.Module):
    """A picture is (tokens, width), with its pooled embedding first."""

    def __init__(self, pipeline: str, texts: Tensor, paired: bool) -> None:
        super().__init__()
        self.pipeline, self.paired, (classes, width) = pipeline, paired, texts.shape
        self.texts = nn.Parameter(texts.clone())
        self.bias = nn.Parameter(torch.zeros(classes))
        self.linear = nn.Linear(width * (1 + paired), classes)
        self.narrow, self.sides = nn.Linear(width, WIDTH), nn.Parameter(torch.randn(2, WIDTH) / 10)
        self.attention = nn.MultiheadAttention(WIDTH, 4, batch_first=True)
        self.read_out = nn.Parameter(torch.zeros(classes, WIDTH))

    def forward(self, image: Tensor, reference: Tensor) -> Tensor:
        if self.pipeline == "difference":
            return (image[:, 0] - self.paired * reference[:, 0]) @ self.texts.T + self.bias
        pooled = torch.cat([image[:, 0], reference[:, 0]], 1) if self.paired else image[:, 0]
        if self.pipeline == "linear" or (self.pipeline == "attention" and not self.paired):
            return self.linear(pooled)
        now, before = self.narrow(image) + self.sides[0], self.narrow(reference) + self.sides[1]
        if self.pipeline == "attention":
            unexplained = now - self.attention(now, before, before, need_weights=False)[0]
            return self.linear(pooled) + unexplained.mean(1) @ self.read_out.T
        seen = torch.cat([now, before], 1) if self.paired else now
        asked = self.narrow(self.texts).expand(len(seen), -1, -1)
        return (self.attention(asked, seen, seen, need_weights=False)[0] * self.read_out).sum(-1) + self.linear(pooled)


def classify(
    pipeline: str, texts: Floats, taught: Floats, labels: Mask, tested: Floats, paired: bool, seed: int
) -> Mask | None:
    """`taught` and `tested` are (pairs, image and reference, tokens, width). None where a pipeline needs examples."""
    phrases, training, test = (torch.from_numpy(array).float() for array in (texts, taught, tested))
    if not len(training):
        if pipeline != "difference":
            return None
        # With nothing to set a threshold by, the likeliest condition is the answer.
        scores = (test[:, 0, 0] - paired * test[:, 1, 0]) @ phrases.T
        return (scores == scores.max(1, keepdim=True).values).numpy()
    torch.manual_seed(seed)
    mean = training.mean(dim=(0, 1))
    scale = 1 / (training - mean).norm(dim=-1).mean().clamp(min=1e-6)
    head, targets = _Head(pipeline, phrases - phrases.mean(0), paired), torch.from_numpy(labels).float()
    optimiser = torch.optim.AdamW(head.parameters(), 2e-2, fused=True)
    rarity = (1 - targets).sum(0).clamp(min=1) / targets.sum(0).clamp(min=1)
    training, test = ((pictures - mean) * scale for pictures in (training, test))
    for _ in range(STEPS):
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(head(*training.unbind(1)), targets, pos_weight=rarity).backward()
        optimiser.step()
    with torch.no_grad():
        return (head(*test.unbind(1)) > 0).numpy()
