"""Takes a pole's load apart: arms, a lamp, and each plate or head on its own."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask
from wayside.tools.propose.records import Pole
from wayside.tools.propose.standing import Standing
from wayside.tools.propose.structures import Structure
from wayside.tools.shapes import fit_box, fit_plane, spread
from wayside.tools.voxels import cell_of, groups, joined

ARM_THICKNESS_M = 0.24
PLATE_NOISE_M = 0.035  # the spread of a flat plate's points in a cloud merged from many sweeps
SMALLEST_M = 0.2
TALLEST_HEAD_M = 1.5
LOWEST_LAMP_M = 3.0
LEAST_VOXELS = 5


def take_apart(standing: Standing, structure: Structure) -> tuple[Pole, Ints, list[Ints]]:
    """The pole with its arm and lamp noted, the voxels that are its own, and those of each mounted thing."""
    pole, shaft, load = structure.pole, structure.shaft, structure.load
    xyz = standing.xyz
    body = _is_body(xyz[load])
    scanned_z = np.sort(xyz[np.union1d(shaft, load), 2])
    parts = _rejoin_plates(xyz, [part for part in _patches(xyz, load[body], scanned_z) if len(part) >= 3], pole)
    parts = [piece for part in parts for piece in split_stack(xyz, part, scanned_z) if len(piece) >= LEAST_VOXELS]
    parts = [part for part in parts if not _is_fitting(xyz[part], pole)]
    slender = np.setdiff1d(load, np.concatenate([load[:0], *parts]))
    parts += [part for part in _patches(xyz, slender, scanned_z) if _is_small_housing(xyz[part], pole)]
    parts = [np.union1d(part, _within(xyz, part, shaft, pole)) for part in parts]
    own = np.setdiff1d(np.union1d(shaft, load), np.concatenate([load[:0], *parts]))
    return _with_arms(pole, xyz[np.intersect1d(own, load)]), own, parts


def is_plate(xyz: Floats) -> bool:
    normal, offset_m = fit_plane(xyz)
    return spread(offset_m) < PLATE_NOISE_M and abs(normal[2]) < 0.6


def _is_body(xyz: Floats) -> Mask:
    """Over and under a point of an arm there is air; a plate or a head goes on."""
    pairs = KDTree(xyz * (1, 1, 0.25)).query_pairs(0.11, output_type="ndarray")
    first, second = np.concatenate([pairs, pairs[:, ::-1]]).T
    low, high = xyz[:, 2].copy(), xyz[:, 2].copy()
    np.minimum.at(low, first, xyz[second, 2])
    np.maximum.at(high, first, xyz[second, 2])
    return high - low > ARM_THICKNESS_M


def _patches(xyz: Floats, voxels: Ints, scanned_z: Floats) -> list[Ints]:
    """Joins near neighbours, and farther ones where the scan is thin."""
    if len(voxels) < 2:
        return []
    # Where even the shaft has no points, the scanner's lines left a gap and the thing did not: close it.
    closed_z = np.cumsum(np.diff(scanned_z, prepend=0).clip(0, 0.02))
    level = (np.interp(xyz[voxels, 2], scanned_z, closed_z) + 0.15 * xyz[voxels, 2]) * 0.6
    tree = KDTree(np.column_stack([xyz[voxels, :2], level]))
    gap_m, neighbour = tree.query(tree.data, min(10, len(voxels)))
    reach_m = gap_m[:, -1].clip(0.11, 0.45)
    row, column = np.nonzero(gap_m <= np.minimum(reach_m[:, None], 1.5 * reach_m[neighbour]))
    pairs = np.concatenate(
        [np.column_stack([row, neighbour[row, column]]), tree.query_pairs(0.11, output_type="ndarray")]
    )
    return [voxels[rows] for rows in groups(joined(pairs, len(voxels)))]


def _rejoin_plates(xyz: Floats, parts: list[Ints], pole: Pole) -> list[Ints]:
    """Taking the shaft out cuts a plate in two. The halves reach the shaft, at one height and in one plane."""
    touching = [place for place, part in enumerate(parts) if _borders_shaft(xyz[part], pole)]
    pairs = []
    for first, second in combinations(touching, 2):
        one, other = xyz[parts[first]], xyz[parts[second]]
        shared_m = min(one[:, 2].max(), other[:, 2].max()) - max(one[:, 2].min(), other[:, 2].min())
        if shared_m < 0.5 * min(np.ptp(one[:, 2]), np.ptp(other[:, 2])):
            continue
        both = np.concatenate([one, other])
        offset_m = fit_plane(both)[1]
        coplanar = max(spread(offset_m[: len(one)]), spread(offset_m[len(one) :])) < 1.3 * PLATE_NOISE_M
        if coplanar or fit_box(both).size_m[0] < 0.55:
            pairs.append((first, second))
    label = joined(np.array(pairs, int).reshape(-1, 2), len(parts))
    return [np.concatenate([parts[place] for place in places]) for places in groups(label)]


def _borders_shaft(xyz: Floats, pole: Pole) -> bool:
    """Along most of its height, unlike a head on a bracket."""
    distance_m = pole.distance_m(xyz)
    edge, beyond = (distance_m < pole.radius_m + 0.07), (distance_m < pole.radius_m + 0.21)
    return bool(edge.sum() >= max(2, 0.25 * beyond.sum()))


def split_stack(xyz: Floats, part: Ints, scanned_z: Floats) -> list[Ints]:
    """Cuts things that are mounted one over another: at a gap, at a waist, or where the outline steps."""
    z = xyz[part, 2]
    if len(part) < 4 * LEAST_VOXELS or np.ptp(z) < 2 * SMALLEST_M:
        return [part]
    cut_z = _gap(z, scanned_z) or _waist(xyz[part])
    if cut_z is None:
        return [part]
    return split_stack(xyz, part[z < cut_z], scanned_z) + split_stack(xyz, part[z >= cut_z], scanned_z)


def _gap(z: Floats, scanned_z: Floats) -> float | None:
    """A gap counts only if it is much wider than the others, and the scanner met something else at that level."""
    z = np.sort(z)
    gaps_m = np.diff(z)
    inner = (z[:-1] - z[0] > 0.6 * SMALLEST_M) & (z[-1] - z[1:] > 0.6 * SMALLEST_M)
    inner &= (
        np.searchsorted(scanned_z, z[1:] - 0.012) - np.searchsorted(scanned_z, z[:-1] + 0.012) >= 1 + gaps_m // 0.05
    )
    widest = int(np.argmax(gaps_m * inner))
    if inner[widest] and gaps_m[widest] > max(0.045, 1.8 * np.sort(gaps_m)[-4]):
        return float(z[widest] + gaps_m[widest] / 2)
    return None


def _waist(xyz: Floats) -> float | None:
    """The level at which the outline changes most, if it changes enough. Only flat plates have an outline to trust."""
    box = fit_box(xyz)
    across, z = box.local(xyz)[:, 0], xyz[:, 2]
    flat = is_plate(xyz)
    band_m = float(np.clip(14 * np.ptp(z) / len(z), 0.06, 0.25))
    bands = [rows for rows in groups(cell_of(z - z.min(), band_m)) if len(rows) >= 4]
    if len(bands) < 4 or (not flat and box.size_m[2] < TALLEST_HEAD_M):
        return None
    edges = np.array([np.quantile(across[rows], (0.03, 0.97)) for rows in bands])
    low_z, high_z = np.array([(z[rows].min(), z[rows].max()) for rows in bands]).T
    width_m = edges[:, 1] - edges[:, 0]
    best, best_z = 1.0, None
    for band in range(1, len(bands)):
        cut_z = float(high_z[band - 1] + low_z[band]) / 2
        if min(cut_z - z.min(), z.max() - cut_z) < (SMALLEST_M if flat else 0.4):
            continue
        below, above = edges[max(band - 2, 0) : band], edges[band : band + 2]
        # A step shows in both bands on each side, which the slant of a triangle or a diamond does not.
        step_m = np.abs(below[:, None] - above[None]).sum(axis=-1).min()
        slant_m = min(np.abs(np.diff(side, axis=0)).sum() for side in (below, above))
        step = (step_m - slant_m) / max(0.3 * width_m[band - 1 : band + 1].max(), 0.16 if flat else 0.3)
        shoulders_m = min(width_m[:band].max(), width_m[band:].max())
        narrows = shoulders_m - width_m[band - 1 : band + 1].min()
        waist = narrows / max(0.25 * shoulders_m, 0.12) if flat else narrows / max(0.5 * shoulders_m, 0.25)
        if max(step, waist) > best:
            best, best_z = max(step, waist), cut_z
    return best_z


def _is_fitting(xyz: Floats, pole: Pole) -> bool:
    """A thick base, noise along the shaft, a sloping arm, or the lamp itself."""
    distance_m = pole.distance_m(xyz)
    box = fit_box(xyz)
    hugs_m = 0.04 if box.size_m[2] < TALLEST_HEAD_M else 0.12
    if np.quantile(distance_m, 0.9) < pole.radius_m + hugs_m or box.centre[2] - pole.foot[2] < 0.7:
        return True
    along, _, up = box.local(xyz).T
    if box.size_m[0] > 0.5 and len(xyz) > 3:
        residual_m = up - np.polynomial.Polynomial.fit(along, up, 2)(along)
        if np.ptp(np.quantile(residual_m, (0.05, 0.95))) < 0.7 * ARM_THICKNESS_M < 0.6 * box.size_m[2]:
            return True
    at_top = xyz[:, 2].max() > pole.top[2] - 0.5 and box.centre[2] > pole.top[2] - 1
    return bool(at_top and pole.height_m > 6.5 and box.size_m[2] < 0.7 and not is_plate(xyz))


def _is_small_housing(xyz: Floats, pole: Pole) -> bool:
    """A camera or a small plate: no thicker than an arm, but short, and close to the shaft."""
    if len(xyz) < 2 * LEAST_VOXELS:
        return False
    width_m, _, height_m = fit_box(xyz).size_m
    distance_m = pole.distance_m(xyz)
    return bool(width_m > 0.15 and 0.12 < height_m < 0.45 and pole.radius_m + 0.12 < distance_m.max() < 1.0)


def _within(xyz: Floats, part: Ints, shaft: Ints, pole: Pole) -> Ints:
    """The voxels that were taken for shaft but are the middle of this plate or head."""
    box = fit_box(xyz[part])
    inside = np.abs(box.local(xyz[shaft])) <= box.size_m / 2 + 0.015
    if is_plate(xyz[part]):
        return shaft[inside.all(axis=1)]
    on_top = xyz[part, 2].max() > pole.top[2] - 0.15 and pole.distance_m(box.centre) < pole.radius_m + 0.1
    return shaft[inside[:, 2]] if on_top else shaft[:0]


def _with_arms(pole: Pole, xyz: Floats) -> Pole:
    distance_m = pole.distance_m(xyz)
    out = distance_m > pole.radius_m + 0.35
    if out.sum() < 3:
        return pole
    high = out & (xyz[:, 2] > pole.top[2] - 0.8)
    has_lamp = bool(high.sum() >= (1 if pole.height_m > 6.5 else 3) and pole.height_m > LOWEST_LAMP_M)
    # An arm that sweeps up is part of the asset's height.
    top = pole.at(max(pole.top[2], xyz[high, 2].max())) if has_lamp else pole.top
    return replace(pole, top=top, arm_m=float(distance_m.max()), has_lamp=has_lamp)
