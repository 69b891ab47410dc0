"""The camera model of a picture from straight above, with north up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wayside.core.arrays import Floats


@dataclass(frozen=True)
class Orthographic:
    """Its rays are plumb lines, so a pixel gives a place in plan and says nothing of height."""

    west_m: float
    north_m: float
    pixel_m: float
    width: int
    height: int

    @classmethod
    def around(cls, centre: Floats, width_m: float, side_px: int) -> Self:
        return cls(centre[0] - width_m / 2, centre[1] + width_m / 2, width_m / side_px, side_px, side_px)

    def project(self, points: Floats) -> Floats:
        """Pixels (n, 2) of points (n, 2 or 3)."""
        return (np.asarray(points)[..., :2] - (self.west_m, self.north_m)) / (self.pixel_m, -self.pixel_m)

    def places(self, pixels: Floats) -> Floats:
        """The x and y (n, 2) under pixels (n, 2)."""
        return np.asarray(pixels) * (self.pixel_m, -self.pixel_m) + (self.west_m, self.north_m)
