"""A light detection head on DETR's frozen features: what `wayside learn` fits to a COCO file.

It is two small networks of one kind, which read features at a grid of taps over a box, score it and correct it. The
first tries a small box at every cell of the finest map. The second takes a closer look at the first's best boxes
and at DETR's own.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.models.detect_detr import STRIDES, Sight, mixed_precision
from wayside.models.runtime import device

VERSION = "1"
CELL_PX = STRIDES[0]
HIDDEN = 192


@dataclass(frozen=True)
class Taps:
    grids: tuple[int, ...]  # taps along each side, on each map
    widths: tuple[int, ...]  # the channels that each map is narrowed to
    span: float  # of the grid, in sizes of the box


CELL_TAPS = Taps(grids=(3, 1, 1, 1), widths=(32, 128, 96, 64), span=0.5)
BOX_TAPS = Taps(grids=(5, 3, 1, 3), widths=(16, 32, 64, 16), span=1.1)


def cell_boxes(sight: Sight) -> Tensor:
    """A box four cells wide about each cell of the finest map, row by row."""
    rows, columns = (torch.arange(count, device=device()) for count in sight.maps[0].shape[2:])
    centres = (torch.cartesian_prod(rows, columns).flip(1) + 0.5) * CELL_PX
    return torch.cat([centres - 2 * CELL_PX, centres + 2 * CELL_PX], 1)


def corrections(start: Tensor, goal: Tensor) -> Tensor:
    """What takes each box to its goal: a shift in halves of the goal's size, and the logarithm of a growth."""
    (centres, sizes), (goal_centres, goal_sizes) = _centres_and_sizes(start), _centres_and_sizes(goal)
    return torch.cat([2 * (goal_centres - centres) / goal_sizes.clamp(min=CELL_PX), (goal_sizes / sizes).log()], 1)


def _corrected(start: Tensor, codes: Tensor) -> Tensor:
    centres, sizes = _centres_and_sizes(start)
    sizes = sizes * codes[:, 2:].clamp(max=4).exp()
    centres = centres + codes[:, :2] * sizes.clamp(min=CELL_PX) / 2
    return torch.cat([centres - sizes / 2, centres + sizes / 2], 1)


def _centres_and_sizes(xyxy: Tensor) -> tuple[Tensor, Tensor]:
    return (xyxy[:, :2] + xyxy[:, 2:]) / 2, (xyxy[:, 2:] - xyxy[:, :2]).clamp(min=1)


def _sample(level: Tensor, cells: Tensor) -> Tensor:
    """Bilinear samples (n, channels) at columns and rows (n, 2). `grid_sample` would round them to bfloat16."""
    table = level[0].permute(1, 2, 0)
    cells = cells.clamp(min=0).minimum(cells.new_tensor([table.shape[1] - 1, table.shape[0] - 1]))
    columns, rows = torch.stack([cells.floor(), cells.ceil()], 2).long().unbind(1)
    across, down = torch.stack([1 - cells.frac(), cells.frac()], 2).unbind(1)
    places = (rows[:, :, None] * table.shape[1] + columns[:, None]).flatten(1)
    weights = (down[:, :, None] * across[:, None]).flatten(1).to(table.dtype)
    return nn.functional.embedding_bag(places, table.flatten(0, 1).contiguous(), per_sample_weights=weights, mode="sum")


class TapNet(nn.Module):
    def __init__(self, taps: Taps, channels: Sequence[int], categories: int) -> None:
        super().__init__()
        self.taps = taps
        self.narrow = nn.ModuleList(nn.Linear(*sizes, bias=False) for sizes in zip(channels, taps.widths, strict=True))
        joined = sum(grid * grid * width for grid, width in zip(taps.grids, taps.widths, strict=True))
        self.decide = nn.Sequential(
            nn.BatchNorm1d(joined),
            nn.Dropout(0.15),
            nn.Linear(joined, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, categories + 4),
        )

    def tap(self, maps: Sequence[Tensor], xyxy: Tensor) -> list[Tensor]:
        """Each map's features (boxes, taps, channels)."""
        centres, sizes = _centres_and_sizes(xyxy)
        features = []
        for level, stride, grid in zip(maps, STRIDES, self.taps.grids, strict=True):
            steps = (torch.arange(grid, device=xyxy.device) - (grid - 1) / 2) * self.taps.span / max(grid - 1, 1)
            points = centres[:, None] + torch.cartesian_prod(steps, steps) * sizes[:, None]
            # A ResNet's strides keep the first cell, so the first cells of all the maps share a centre.
            samples = _sample(level, (points.flatten(0, 1) - CELL_PX / 2) / stride)
            features.append(samples.unflatten(0, (len(xyxy), grid * grid)))
        return features

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        """From `tap`'s features, a logit for each category and then the box's `corrections`."""
        with mixed_precision():
            return self._decide([narrow(level) for narrow, level in zip(self.narrow, features, strict=True)])

    @torch.no_grad()
    def judge(self, sight: Sight, xyxy: Tensor | Floats) -> tuple[Floats, Floats]:
        """Scores (boxes, categories) and corrected boxes. The maps are narrowed first, which leaves far less to tap."""
        boxes = torch.as_tensor(xyxy, dtype=torch.float32, device=device())
        with mixed_precision():
            maps = [net(level.movedim(1, 3)).movedim(3, 1) for net, level in zip(self.narrow, sight.maps, strict=True)]
            outputs = self._decide(self.tap(maps, boxes))
        return outputs[:, :-4].sigmoid().cpu().numpy(), _corrected(boxes, outputs[:, -4:]).cpu().numpy()

    def _decide(self, narrowed: Sequence[Tensor]) -> Tensor:
        return self.decide(torch.cat([level.flatten(1) for level in narrowed], 1)).float()


class BoxHead(nn.Module):
    def __init__(self, detector: str, categories: Sequence[str], channels: Sequence[int]) -> None:
        """`channels` are those of the maps of `detector`."""
        super().__init__()
        self.detector, self.categories, self.channels = detector, list(categories), list(channels)
        self.cells = TapNet(CELL_TAPS, channels, len(categories))
        self.boxes = TapNet(BOX_TAPS, channels, len(categories))
        self.to(device()).eval()

    def save(self, path: Path) -> None:
        about = {"detector": self.detector, "categories": self.categories, "channels": self.channels}
        with replacing(path) as draft:
            save_file(self.state_dict(), draft, {"version": VERSION, "about": json.dumps(about)})

    @classmethod
    def load(cls, path: Path) -> "BoxHead":
        try:
            with safe_open(path, "pt") as file:
                if file.metadata()["version"] != VERSION:
                    raise ValueError("another version of Wayside wrote it")
                head = cls(**json.loads(file.metadata()["about"]))
                head.load_state_dict(file.get_tensors())
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise WaysideError(
                f"{path}: cannot be loaded ({cause}). Delete it and run `wayside learn` again."
            ) from error
        return head
