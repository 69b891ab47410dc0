"""An asset's points as a fixed list of numbers: its shape and its intensity, whichever way it faces."""

from collections.abc import Mapping

import numpy as np

from wayside.core.arrays import Floats
from wayside.core.records import Measurement

LEAST_POINTS = 8
_LEVELS = 6
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.9, 0.98)
_FINEST_M = 0.02  # added under each logarithm: scanner noise is no shape
_MEASURED = ("centre_height_m", "lean_deg")  # they come from the ground and the post, which the points lack
DESCRIPTOR_SIZE = 12 + 2 * len(_QUANTILES) + 5 * _LEVELS + 2 * len(_MEASURED)


def describe_points(points: Floats | None, measurements: Mapping[str, Measurement]) -> Floats | None:
    """`points` are (n, 4): x, y, z and intensity. None when they are too few to have a shape."""
    if points is None or len(points) < LEAST_POINTS:
        return None
    xyz, intensity = points[:, :3].astype(float), points[:, 3]
    xyz -= xyz.mean(axis=0)
    variances, axes = np.linalg.eigh(xyz.T @ xyz / len(xyz))
    plan = xyz[:, :2] @ np.linalg.eigh(xyz[:, :2].T @ xyz[:, :2])[1]
    extents_m = np.ptp(np.column_stack([plan, xyz[:, 2]]), axis=0)
    lengths_m = np.concatenate([extents_m, np.sqrt(variances.clip(0)), np.quantile(np.hypot(*plan.T), _QUANTILES)])
    upness = np.abs(axes[2]).clip(max=1)
    whole = [
        np.log(lengths_m + _FINEST_M),
        upness,
        np.log1p(np.degrees(np.arccos(upness))),
        np.quantile(intensity, _QUANTILES),
    ]

    level = np.minimum((xyz[:, 2] - xyz[:, 2].min()) / (extents_m[2] + 1e-6) * _LEVELS, _LEVELS - 1).astype(int)
    counts = np.bincount(level, minlength=_LEVELS)

    def by_level(values: Floats) -> Floats:
        return np.bincount(level, values, _LEVELS) / counts.clip(1)

    middles = np.column_stack([by_level(axis) for axis in plan.T])
    spreads_m = np.sqrt(by_level(((plan - middles[level]) ** 2).sum(axis=1)))
    drifts_m = np.linalg.norm(middles - middles[0], axis=1)
    levels = [
        counts / len(xyz),
        np.log(spreads_m + _FINEST_M),
        spreads_m / (spreads_m.max() + 1e-6),
        np.log(drifts_m + _FINEST_M),
        by_level(intensity),
    ]
    measured = [(1, np.arcsinh(measurements[name].value)) if name in measurements else (0, 0) for name in _MEASURED]
    return np.concatenate([*whole, *levels, *measured], dtype=np.float32)
