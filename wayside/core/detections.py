"""Boxes in images, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wayside.core.arrays import Floats, Ints, Mask, Strings


@dataclass(frozen=True)
class Detections:
    frame: Ints  # index into the survey's frames, or into the images given to a detector
    category: Strings
    xyxy: Floats  # pixels; on a panorama x2 may exceed the width
    score: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "frame", np.asarray(self.frame, np.int64))
        object.__setattr__(self, "category", np.asarray(self.category, str))
        object.__setattr__(self, "xyxy", np.asarray(self.xyxy, float).reshape(-1, 4))
        object.__setattr__(self, "score", np.asarray(self.score, float))
        if not len(self.frame) == len(self.category) == len(self.xyxy) == len(self.score):
            raise ValueError("the arrays of a Detections must have one length")

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return type(self)(self.frame[rows], self.category[rows], self.xyxy[rows], self.score[rows])

    @property
    def centres(self) -> Floats:
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    @classmethod
    def empty(cls) -> Self:
        return cls(*(np.empty(0) for _ in range(4)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if not parts:
            return cls.empty()
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))


def overlap(first_xyxy: Floats, second_xyxy: Floats, *, of_smaller: bool = False) -> Floats:
    """Intersection over union, or over the smaller box, of every pair."""
    first, second = first_xyxy[:, None], second_xyxy[None]
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    first_area, second_area = ((boxes[..., 2:] - boxes[..., :2]).prod(axis=-1) for boxes in (first, second))
    whole = np.minimum(first_area, second_area) if of_smaller else first_area + second_area - shared
    return shared / np.maximum(whole, 1e-9)
