"""Takes a pole's load apart: arms, a lamp, and each plate or head on its own."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask
from wayside.tools.propose.cuts import ARM_THICKNESS_M, TALLEST_HEAD_M, either_side, off_arm, off_plates, unstack
from wayside.tools.propose.records import Pole
from wayside.tools.propose.standing import Standing
from wayside.tools.propose.structures import Structure
from wayside.tools.shapes import PLATE_NOISE_M, fit_box, fit_plane, is_plate, spread
from wayside.tools.voxels import groups, joined

LOWEST_LAMP_M = 3.0
LEAST_VOXELS = 5


def take_apart(standing: Standing, structure: Structure) -> tuple[Pole, Ints, list[Ints]]:
    """The pole with its arm and lamp noted, the voxels that are its own, and those of each mounted thing."""
    pole, shaft, load = structure.pole, structure.shaft, structure.load
    xyz = standing.xyz
    body = _is_body(xyz[load])
    scanned_z = np.sort(xyz[np.union1d(shaft, load), 2])
    parts = _rejoin_plates(xyz, [part for part in _patches(xyz, load[body], scanned_z) if len(part) >= 3], pole)
    parts = [piece for part in parts for piece in off_arm(xyz, part)]
    parts = [piece for part in parts for piece in off_plates(xyz, part)]
    parts = [piece for part in parts for piece in unstack(xyz, part, scanned_z)]
    parts = [piece for part in parts for piece in either_side(xyz, part, pole) if len(piece) >= LEAST_VOXELS]
    parts = [part for part in parts if not _is_fitting(xyz[part], pole)]
    slender = np.setdiff1d(load, np.concatenate([load[:0], *parts]))
    parts += [part for part in _patches(xyz, slender, scanned_z) if _is_small_housing(xyz[part], pole)]
    parts = [np.union1d(part, _within(xyz, part, shaft, pole)) for part in parts]
    own = np.setdiff1d(np.union1d(shaft, load), np.concatenate([load[:0], *parts]))
    return _with_arms(pole, xyz[np.intersect1d(own, load)]), own, parts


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
        coplanar = max(spread(offset_m[: len(one)]), spread(offset_m[len(one) :])) < 2 * PLATE_NOISE_M
        if coplanar or fit_box(both).size_m[0] < 0.55:
            pairs.append((first, second))
    label = joined(np.array(pairs, int).reshape(-1, 2), len(parts))
    return [np.concatenate([parts[place] for place in places]) for places in groups(label)]


def _borders_shaft(xyz: Floats, pole: Pole) -> bool:
    """Along most of its height, unlike a head on a bracket."""
    distance_m = pole.distance_m(xyz)
    edge, beyond = (distance_m < pole.radius_m + 0.07), (distance_m < pole.radius_m + 0.21)
    return bool(edge.sum() >= max(2, 0.25 * beyond.sum()))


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
        normal, offset_m = fit_plane(xyz[part])
        off_m = (xyz[shaft] - xyz[part[0]]) @ normal + offset_m[0]
        return shaft[inside.all(axis=1) & (np.abs(off_m) <= 2.5 * spread(offset_m) + 0.003)]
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
