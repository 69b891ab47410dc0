"""Camera models. Camera axes are x right, y down, z forward; pixel (0, 0) is the image's top left corner."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from wayside.core.arrays import Floats


class _Camera(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    width: PositiveInt
    height: PositiveInt


class Pinhole(_Camera):
    model: Literal["pinhole"] = "pinhole"
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)  # k1, k2, p1, p2, k3

    @property
    def pixels_per_radian(self) -> float:
        return self.fy

    def rays(self, pixels: Floats) -> Floats:
        """Unit directions (n, 3) through pixels (n, 2)."""
        plane = (np.asarray(pixels, float) - (self.cx, self.cy)) / (self.fx, self.fy)
        if any(self.distortion) and len(plane):
            import cv2

            until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-10)
            lens = np.array(self.distortion)
            plane = cv2.undistortImagePoints(plane[:, None], np.eye(3), lens, None, until)[:, 0]
        directions = np.column_stack([plane, np.ones(len(plane))])
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)

    def project(self, points: Floats) -> Floats:
        """Pixels (n, 2) of points (n, 3). They may lie outside the image, and are NaN behind the camera."""
        depth = np.where(points[:, 2] > 1e-6, points[:, 2], np.nan)
        x, y = points[:, 0] / depth, points[:, 1] / depth
        if any(self.distortion):
            k1, k2, p1, p2, k3 = self.distortion
            r2 = x * x + y * y
            radial = np.where(r2 < self._fold_radius_squared, 1 + r2 * (k1 + r2 * (k2 + r2 * k3)), np.nan)
            x, y = (
                x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
                y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y,
            )
        return np.column_stack([x * self.fx + self.cx, y * self.fy + self.cy])

    @cached_property
    def _fold_radius_squared(self) -> float:
        """Past this radius the lens polynomial turns back, and would put points far off the axis inside the image."""
        k1, k2, _, _, k3 = self.distortion
        roots = np.roots([7 * k3, 5 * k2, 3 * k1, 1])
        return float(min(roots.real[np.isreal(roots) & (roots.real > 0)], default=np.inf))


class Equirectangular(_Camera):
    model: Literal["equirectangular"] = "equirectangular"

    @property
    def pixels_per_radian(self) -> float:
        return self.height / np.pi

    def rays(self, pixels: Floats) -> Floats:
        """Unit directions (n, 3) through pixels (n, 2). Columns past the width wrap around."""
        pixels = np.asarray(pixels, float)
        azimuth = (pixels[:, 0] / self.width - 0.5) * 2 * np.pi
        dip = (pixels[:, 1] / self.height - 0.5) * np.pi
        return np.column_stack([np.cos(dip) * np.sin(azimuth), np.sin(dip), np.cos(dip) * np.cos(azimuth)])

    def project(self, points: Floats) -> Floats:
        """Pixels (n, 2) of points (n, 3)."""
        azimuth = np.arctan2(points[:, 0], points[:, 2])
        dip = np.arctan2(points[:, 1], np.hypot(points[:, 0], points[:, 2]))
        return np.column_stack([(azimuth / (2 * np.pi) + 0.5) * self.width, (dip / np.pi + 0.5) * self.height])


Camera = Annotated[Pinhole | Equirectangular, Field(discriminator="model")]
