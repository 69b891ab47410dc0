"""Chooses the few boxes of a view that a detection head learns from, so that no feature map has to be kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wayside.core.arrays import Floats, Ints
from wayside.core.detections import Detections, overlap
from wayside.models.detect_detr import Sight
from wayside.models.detect_head import CELL_PX, BoxHead, TapNet, cell_boxes, corrections

CORE_CELLS, RIM_CELLS, JITTERS, NEAR_GUESSES = 8, 8, 12, 4  # for each example
EASY_CELLS, HARD_CELLS, HARD_GUESSES = 24, 32, 14  # for each view


@dataclass(frozen=True)
class Samples:
    features: list[Tensor]
    targets: Tensor  # (samples, categories), from 0 to 1
    corrections: Tensor
    pull: Tensor  # the weight of each sample's correction

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        features = [torch.cat(level) for level in zip(*(part.features for part in parts), strict=True)]
        rest = zip(*((part.targets, part.corrections, part.pull) for part in parts), strict=True)
        return cls(features, *map(torch.cat, rest))


class Sampler:
    """Until the head is `fitted` and can show its own mistakes, DETR's boxes stand in for them."""

    def __init__(
        self,
        sight: Sight,
        boxes: Detections,
        head: BoxHead,
        fitted: bool,
        most_examples: int,
        random: np.random.Generator,
    ) -> None:
        self._sight, self._head, self._random = sight, head, random
        self._examples, self._unclear = boxes[boxes.score > 0], boxes.xyxy[boxes.score == 0]
        self._chosen = random.permutation(len(self._examples))[:most_examples]
        self._cells = cell_boxes(sight).cpu().numpy()
        self._guesses = sight.xyxy[np.argsort(-sight.probabilities.sum(axis=1))]
        if fitted:
            scores, drawn = head.cells.judge(sight, self._cells)
            self._lure = scores.max(axis=1)
            best = np.argsort(-self._lure)[:600]
            self._guesses = np.vstack([self._guesses[:30], drawn[best[::6]]])
        else:
            self._lure = -_reach(self._cells, sight.xyxy).min(axis=1)

    def cells(self) -> Samples:
        """Cells on and about each example, some background, and the background that most looks like an asset."""
        reach = _reach(self._cells, self._examples.xyxy)
        usable = ~(_reach(self._cells, self._unclear) < 1).any(axis=1) | (reach < 0.5).any(axis=1)
        background = np.flatnonzero(usable & (reach >= 1).all(axis=1))
        hardest = background[np.argsort(-self._lure[background])[: 3 * HARD_CELLS]]
        picks = [self._some(background, EASY_CELLS), self._some(hardest, HARD_CELLS)]
        for example in reach.T[self._chosen]:
            picks.append(self._some(np.flatnonzero(usable & (example < 0.5)), CORE_CELLS))
            picks.append(self._some(np.flatnonzero(usable & (example >= 0.5) & (example < 1.5)), RIM_CELLS))
        rows = np.unique(np.concatenate(picks))
        centredness = np.exp(-3 * reach[rows] ** 2)
        return self._samples(self._head.cells, self._cells[rows], centredness, centredness)

    def boxes(self) -> Samples:
        """Shaken copies of each example, guesses near it, and wrong guesses. A box is right as far as it fits."""
        fit = overlap(self._guesses, self._examples.xyxy)
        clear = (overlap(self._guesses, self._unclear, of_smaller=True) < 0.5).all(axis=1)
        picks = [self._some(np.flatnonzero(clear & (fit < 0.2).all(axis=1)), HARD_GUESSES)]
        picks += [self._some(np.flatnonzero(example >= 0.2), NEAR_GUESSES) for example in fit.T[self._chosen]]
        xyxy = np.vstack([self._guesses[np.concatenate(picks)], self._shaken(self._examples.xyxy[self._chosen])])
        fit = overlap(xyxy, self._examples.xyxy)
        return self._samples(self._head.boxes, xyxy, ((fit - 0.3) / 0.45).clip(0, 1), (4 * fit - 0.6).clip(0, 1))

    def _samples(self, net: TapNet, xyxy: Floats, rightness: Floats, pull: Floats) -> Samples:
        """`rightness` and `pull` are (boxes, examples)."""
        names = self._examples.category
        targets = np.column_stack(
            [rightness[:, names == name].max(axis=1, initial=0) for name in self._head.categories]
        )
        goals = self._examples.xyxy[(rightness + pull).argmax(axis=1)] if len(names) else xyxy
        start, goal, target, weight = (
            torch.tensor(values, dtype=torch.float32, device=self._sight.maps[0].device)
            for values in (xyxy, goals, targets, pull.max(axis=1, initial=0))
        )
        features = [level.bfloat16() for level in net.tap(self._sight.maps, start)]  # half the memory, on any CPU
        return Samples(features, target, corrections(start, goal), weight)

    def _shaken(self, xyxy: Floats) -> Floats:
        xyxy = np.repeat(xyxy, JITTERS, axis=0)
        sizes, strength = xyxy[:, 2:] - xyxy[:, :2], self._random.uniform(0.05, 0.45, (len(xyxy), 1))
        centres = xyxy[:, :2] + sizes * (0.5 + self._random.normal(0, 0.6 * strength, sizes.shape))
        sizes = sizes * np.exp(self._random.normal(0, strength, sizes.shape) + self._random.normal(0, 0.6 * strength))
        return np.hstack([centres - sizes / 2, centres + sizes / 2])

    def _some(self, rows: Ints, count: int) -> Ints:
        return self._random.choice(rows, min(count, len(rows)), replace=False)


def _reach(cells: Floats, xyxy: Floats) -> Floats:
    """(cells, boxes): 0 for the cell at a box's centre, and about 1 at its edge."""
    halves = np.maximum(xyxy[:, 2:] - xyxy[:, :2], CELL_PX) / 2
    offsets = np.abs((cells[:, None, :2] + cells[:, None, 2:]) - (xyxy[:, :2] + xyxy[:, 2:])) / 2
    return np.hypot(*np.moveaxis((offsets - CELL_PX / 2).clip(0) / halves, 2, 0))
