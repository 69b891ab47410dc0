"""Cuts apart things that touch: along an arm, one over another, and either side of a shaft."""

import numpy as np
from scipy.ndimage import median_filter

from wayside.core.arrays import Floats, Ints
from wayside.tools.propose.records import Pole
from wayside.tools.shapes import PLATE_NOISE_M, fit_box, fit_plane, spread, thickness_m
from wayside.tools.voxels import cell_of, components, groups

ARM_THICKNESS_M = 0.24
SMALLEST_M = 0.2
TALLEST_HEAD_M = 1.5
BAND_M = 0.06
BAND_VOXELS = 18  # fewer don't show a width


def off_arm(xyz: Floats, part: Ints) -> list[Ints]:
    """A trussed or thick arm passes for a body, and joins all that hangs on it. Those things are deeper than it is."""
    box = fit_box(xyz[part])
    if box.size_m[0] < 1.5:
        return [part]
    strips = [part[rows] for rows in groups(cell_of(box.local(xyz[part])[:, 0], 0.15))]
    depth_m = median_filter([np.ptp(xyz[strip, 2]) for strip in strips], 3, mode="nearest")
    arm_m = np.quantile(depth_m, 0.25)
    deep = depth_m > max(1.7 * arm_m, arm_m + ARM_THICKNESS_M)
    if arm_m > 0.6 or not deep.any():
        return [part]
    run = np.cumsum(~deep)[deep]
    return [np.concatenate([strips[place] for place in np.flatnonzero(deep)[rows]]) for rows in groups(run)]


def either_side(xyz: Floats, part: Ints, pole: Pole) -> list[Ints]:
    """A low, wide body with the shaft through its middle is two heads, unless it is flat."""
    box = fit_box(xyz[part])
    width_m, depth_m, height_m = box.size_m
    if width_m < max(0.8, 1.3 * height_m) or depth_m < 0.2 or thickness_m(xyz[part]) < 1.3 * PLATE_NOISE_M:
        return [part]
    left = (xyz[part] - pole.at(box.centre[2])) @ box.axes[0] < 0
    return [part[left], part[~left]] if 0.2 < left.mean() < 0.8 else [part]


def off_plates(xyz: Floats, part: Ints) -> list[Ints]:
    """Frees a head that stands out from a stack of plates."""
    offset_m = fit_plane(xyz[part])[1]
    proud = np.abs(offset_m) > max(0.13, 3 * spread(offset_m))
    if np.ptp(xyz[part, 2]) < TALLEST_HEAD_M or spread(offset_m) > 2 * PLATE_NOISE_M or proud.sum() < BAND_VOXELS:
        return [part]
    clumps = [part[proud][rows] for rows in groups(components(xyz[part[proud]], 0.2))]
    heads = [clump for clump in clumps if len(clump) >= BAND_VOXELS and fit_box(xyz[clump]).size_m.min() > 0.1]
    return [np.setdiff1d(part, np.concatenate([part[:0], *heads])), *heads]


def unstack(xyz: Floats, part: Ints, scanned_z: Floats) -> list[Ints]:
    """Cuts at a gap, at a waist, or where the outline steps. `scanned_z` is sorted, and includes the shaft."""
    z = xyz[part, 2]
    if len(part) < BAND_VOXELS or np.ptp(z) < 2 * SMALLEST_M:
        return [part]
    offset_m = fit_plane(xyz[part])[1]
    blur_m = spread(offset_m)
    cut_z = _gap(np.sort(z[np.abs(offset_m) <= 3 * blur_m + 1e-6]), scanned_z, blur_m) or _waist(xyz[part], blur_m)
    if cut_z is None:
        return [part]
    return unstack(xyz, part[z < cut_z], scanned_z) + unstack(xyz, part[z >= cut_z], scanned_z)


def _gap(z: Floats, scanned_z: Floats, blur_m: float) -> float | None:
    """A gap counts if it is wider than the others and than the blur, and the scanner met something else there."""
    gaps_m = np.diff(z)
    inner = (z[:-1] - z[0] > 0.6 * SMALLEST_M) & (z[-1] - z[1:] > 0.6 * SMALLEST_M)
    met = np.searchsorted(scanned_z, z[1:] - 0.012) - np.searchsorted(scanned_z, z[:-1] + 0.012)
    finely_scanned = blur_m < PLATE_NOISE_M / 2 and np.sort(gaps_m)[-4] < 0.035
    inner &= (met >= 1 + gaps_m // 0.05) | (finely_scanned & (gaps_m < 0.13))
    widest = int(np.argmax(gaps_m * inner))
    if inner[widest] and gaps_m[widest] > max(0.04, 4 * blur_m, 1.6 * np.sort(gaps_m)[-4]):
        return float(z[widest] + gaps_m[widest] / 2)
    return None


def _waist(xyz: Floats, blur_m: float) -> float | None:
    """The level at which the outline changes most, if that is by more than the blur explains."""
    box = fit_box(xyz)
    across, z = box.local(xyz)[:, 0], xyz[:, 2]
    flat = blur_m < 2 * PLATE_NOISE_M
    bands = _bands(z, max(BAND_M, 3 * min(blur_m, PLATE_NOISE_M)))
    if len(bands) < 4 or (not flat and box.size_m[2] < TALLEST_HEAD_M):
        return None
    edges = np.array([np.quantile(across[rows], (0.03, 0.97)) for rows in bands])
    width_m = edges[:, 1] - edges[:, 0]
    least_m = 0.1 + 2 * min(blur_m, 0.1)
    # No one plate or head is both this tall and this narrow, so the best cut is taken however faint.
    too_tall = box.size_m[2] > max(TALLEST_HEAD_M, 1.3 * box.size_m[0])
    best, best_z = -np.inf if too_tall else 1.0, None
    for band in range(1, len(bands)):
        cut_z = float(z[bands[band - 1]].max() + z[bands[band]].min()) / 2
        if min(cut_z - z.min(), z.max() - cut_z) < min(SMALLEST_M + 5 * blur_m, 0.45):
            continue
        below, above = edges[max(band - 2, 0) : band], edges[band : band + 2]
        # A step shows in both bands on each side, which the slant of a triangle or a diamond does not.
        step_m = np.abs(below[:, None] - above[None]).sum(axis=-1).min()
        slant_m = max(np.abs(np.diff(side, axis=0)).sum() for side in (below, above))
        step = (step_m - slant_m) / max(0.3 * width_m[band - 1 : band + 1].max(), 1.3 * least_m)
        shoulders_m = min(width_m[:band].max(), width_m[band:].max())
        waist = (shoulders_m - width_m[band - 1 : band + 1].min()) / max(0.25 * shoulders_m, least_m)
        if max(step, waist) > best:
            best, best_z = max(step, waist), cut_z
    return best_z


def _bands(z: Floats, least_m: float) -> list[Ints]:
    """Level bands from the bottom up, each at least so high and with enough voxels."""
    order = np.argsort(z, kind="stable")
    z, cuts = z[order], [0]
    while (stop := max(cuts[-1] + BAND_VOXELS, int(np.searchsorted(z, z[cuts[-1]] + least_m)))) < len(z) - 5:
        cuts.append(stop)
    return np.split(order, cuts[1:])
