"""Simple shapes fitted to points."""

from dataclasses import dataclass

import numpy as np

from wayside.core.arrays import Floats

UP = np.array([0.0, 0.0, 1.0])
PLATE_NOISE_M = 0.035  # the spread of a flat plate's points in a cloud merged from many sweeps


@dataclass(frozen=True)
class OrientedBox:
    """A box about a given up, turned to the points' widest direction."""

    centre: Floats
    size_m: Floats  # width, depth, height
    axes: Floats  # rows: along the width, along the depth, up

    @property
    def facing_deg(self) -> float:
        """The bearing of the depth axis, clockwise from +y. Points don't tell front from back, so it is under 180."""
        return float(np.degrees(np.arctan2(*self.axes[1, :2])) % 180)

    def local(self, xyz: Floats) -> Floats:
        return (xyz - self.centre) @ self.axes.T


def frame_about(up: Floats) -> Floats:
    """Three axes as rows, the last of them `up`."""
    across = np.array([up[2], 0, -up[0]]) / np.hypot(up[0], up[2])
    return np.array([across, np.cross(up, across), up])


def fit_box(xyz: Floats, trim: float = 0.01, up: Floats = UP) -> OrientedBox:
    """`trim` is the share of stray points left outside each face."""
    level = frame_about(up)[:2]
    plan = (xyz - xyz.mean(axis=0)) @ level.T
    (xx, xy), (_, yy) = plan.T @ plan
    turn = np.arctan2(2 * xy, xx - yy) / 2
    axes = np.vstack([np.array([(np.cos(turn), np.sin(turn)), (-np.sin(turn), np.cos(turn))]) @ level, up])
    low, high = np.quantile(xyz @ axes.T, [trim, 1 - trim], axis=0)
    return OrientedBox((low + high) / 2 @ axes, high - low, axes)


def fit_plane(xyz: Floats) -> tuple[Floats, Floats]:
    """The unit normal, and each point's signed distance from the plane. Brackets and strays are left out of the fit."""
    kept = xyz
    for _ in range(3):
        middle = kept.mean(axis=0)
        normal = np.linalg.eigh((kept - middle).T @ (kept - middle))[1][:, 0]
        offset_m = (xyz - middle) @ normal
        kept = xyz[np.abs(offset_m) <= 2.5 * spread(offset_m) + 1e-6]
    return normal, offset_m


def thickness_m(xyz: Floats) -> float:
    """The spread of points about their plane: for a plate, the scan's noise."""
    return spread(fit_plane(xyz)[1])


def is_plate(xyz: Floats) -> bool:
    normal, offset_m = fit_plane(xyz)
    return spread(offset_m) < PLATE_NOISE_M and abs(normal[2]) < 0.6


def spread(residuals: Floats) -> float:
    """A standard deviation about zero that outliers don't move."""
    return float(1.4826 * np.median(np.abs(residuals)))


def fit_upright_line(xyz: Floats) -> tuple[Floats, Floats]:
    """A point on the line, and its step for each metre of rise. Outliers are weighted down."""
    middle = xyz.mean(axis=0)
    design = np.column_stack([np.ones(len(xyz)), xyz[:, 2] - middle[2]])
    weight = np.ones(len(xyz))
    for _ in range(5):
        fit = np.linalg.lstsq(design * weight[:, None], xyz[:, :2] * weight[:, None])[0]
        miss_m = np.linalg.norm(xyz[:, :2] - design @ fit, axis=1)
        weight = 1 / np.hypot(1, miss_m / (np.median(miss_m) + 0.005))
    return np.append(fit[0], middle[2]), np.append(fit[1], 1.0)


def surrounded_share(offsets_xy: Floats, sectors: int = 12) -> float:
    """The share of the directions from a place in which there are points."""
    sector = np.floor(np.arctan2(*offsets_xy.T) / (2 * np.pi) * sectors).astype(int) % sectors
    return float((np.bincount(sector, minlength=sectors) >= 2).mean())


def fits(value: float, low: float, high: float, tolerance: float = 0.2) -> float:
    """1 within a range of sizes, falling smoothly outside it; `tolerance` is a share of the limit."""
    excess = max((low - value) / max(abs(low), 0.1), (value - high) / max(abs(high), 0.1), 0)
    return float(np.exp(-0.5 * (excess / tolerance) ** 2))
