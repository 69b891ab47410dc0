"""What the cloud proposes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from wayside.core.arrays import Floats, Ints

Form = Literal["pole", "mounted", "upright"]
CROWNED = 0.5  # with foliage on this share of its sides, a stem may be a tree


@dataclass(frozen=True)
class Pole:
    foot: Floats  # on the ground
    top: Floats
    radius_m: float  # holds nearly all of the shaft's points, noise included
    arm_m: float = 0.0  # how far its longest arm reaches
    has_lamp: bool = False  # an arm or a head at the very top
    crown: float = 0.0  # the share of directions in which foliage surrounds its top; near 1 for a tree

    @property
    def height_m(self) -> float:
        return float(self.top[2] - self.foot[2])

    @property
    def axis(self) -> Floats:
        return (self.top - self.foot) / np.linalg.norm(self.top - self.foot)

    @property
    def has_arm(self) -> bool:
        return self.arm_m > 0

    def at(self, z: Floats | float) -> Floats:
        """The axis at one z or many."""
        return self.foot + np.multiply.outer((z - self.foot[2]) / self.height_m, self.top - self.foot)

    def distance_m(self, xyz: Floats) -> Floats:
        """From the axis, on the level."""
        return np.linalg.norm(xyz - self.at(xyz[..., 2]), axis=-1)


@dataclass(frozen=True)
class Proposal:
    centre: Floats  # local; a pole's is on its axis at half its height
    size_m: Floats  # width, depth, height; a pole's width includes its arms
    form: Form
    facing_deg: float | None  # a plate's, under 180 as either side may be the front
    rows: Ints
    pole: Pole | None  # the pole that it is, or that carries it
    shape_scores: dict[str, float]  # 0 to 1 for each category: how well the points alone fit it

    @property
    def category(self) -> str:
        return max(self.shape_scores, key=lambda name: self.shape_scores[name])

    @property
    def confidence(self) -> float:
        return self.shape_scores[self.category]
