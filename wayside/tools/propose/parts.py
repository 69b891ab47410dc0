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
from wayside.tools.shapes import PLATE_NOISE_M, UP, fit_box, fit_plane, frame_about, is_plate, spread
from wayside.tools.voxels import groups, joined

LOWEST_LAMP_M = 3.0
TALLEST_MAST_M = 5.8  # a pole that goes higher than signals and signs need is there to light the road
LARGEST_LAMP_M = 0.8  # in height, even when it dangles
LEAST_VOXELS = 5


def take_apart(standing: Standing, structure: Structure) -> tuple[Pole, Ints, list[Ints]]:
    """The pole with its arm and lamp noted, the voxels that are its own, and those of each mounted thing."""
    pole, voxels = structure.pole, np.union1d(structure.shaft, structure.load)
    # What is mounted leans with its pole, so the work is done with the pole stood upright.
    xyz = (standing.xyz[voxels] - pole.foot) @ frame_about(pole.axis).T
    upright = replace(pole, foot=np.zeros(3), top=UP * np.linalg.norm(pole.top - pole.foot))
    on_shaft = np.isin(voxels, structure.shaft)
    parts = _mounted_things(xyz, np.flatnonzero(on_shaft), np.flatnonzero(~on_shaft), upright)
    own = np.setdiff1d(np.arange(len(voxels)), np.concatenate([voxels[:0], *parts]))
    arm_m, lamp_m = _arms(upright, xyz[own], [xyz[part] for part in parts])
    # An arm that sweeps up is part of the asset's height.
    top = pole.foot + pole.axis * max(upright.height_m, lamp_m)
    return replace(pole, top=top, arm_m=arm_m, has_lamp=lamp_m > 0), voxels[own], [voxels[part] for part in parts]


def _mounted_things(xyz: Floats, shaft: Ints, load: Ints, pole: Pole) -> list[Ints]:
    scanned_z = np.sort(xyz[:, 2])
    bodies = _patches(xyz, load[_is_body(xyz[load])], scanned_z)
    parts = _rejoin_plates(xyz, [part for part in bodies if len(part) >= 3], pole)
    parts = [piece for part in parts for piece in off_arm(xyz, part)]
    parts = [piece for part in parts for piece in off_plates(xyz, part)]
    parts = [piece for part in parts for piece in unstack(xyz, part, scanned_z)]
    parts = [piece for part in parts for piece in either_side(xyz, part, pole) if len(piece) >= LEAST_VOXELS]
    parts = [part for part in parts if not _is_fitting(xyz[part], pole)]
    slender = np.setdiff1d(load, np.concatenate([load[:0], *parts]))
    for place, part in enumerate(parts):
        parts[place] = np.union1d(part, _fringe(xyz, part, slender))
        slender = np.setdiff1d(slender, parts[place])
    parts += [part for part in _patches(xyz, slender, scanned_z) if _is_small_housing(xyz[part], pole)]
    parts = _join_small(xyz, parts)
    return [np.union1d(part, _within(xyz, part, shaft, pole)) for part in parts]


def _join_small(xyz: Floats, parts: list[Ints]) -> list[Ints]:
    """A camera or a small head is often scanned as two separate faces."""
    pairs = []
    for first, second in combinations(range(len(parts)), 2):
        both = xyz[np.concatenate([parts[first], parts[second]])]
        if np.ptp(both, axis=0).max() < 0.65 and not is_plate(both):
            pairs.append((first, second))
    return _merged(parts, pairs)


def _merged(parts: list[Ints], pairs: list[tuple[int, int]]) -> list[Ints]:
    label = joined(np.array(pairs, int).reshape(-1, 2), len(parts))
    return [np.concatenate([parts[place] for place in places]) for places in groups(label)]


def _fringe(xyz: Floats, part: Ints, slender: Ints) -> Ints:
    """Corners and visors are as thin as arms, but lie close against their body."""
    gap_m = KDTree(xyz[part]).query(xyz[slender])[0]
    return slender[gap_m < (0.2 if fit_box(xyz[part]).size_m[2] < 0.4 or is_plate(xyz[part]) else 0.1)]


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
    return _merged(parts, pairs)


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
    return bool(at_top and pole.height_m > TALLEST_MAST_M and box.size_m[2] < LARGEST_LAMP_M and box.size_m[1] > 0.08)


def _is_small_housing(xyz: Floats, pole: Pole) -> bool:
    """A camera or a small plate: no thicker than an arm, but short, and close to the shaft."""
    if len(xyz) < 2 * LEAST_VOXELS:
        return False
    width_m, depth_m, height_m = fit_box(xyz).size_m
    distance_m = pole.distance_m(xyz)
    if (depth_m < 0.12 and not is_plate(xyz)) or (pole.height_m > TALLEST_MAST_M and xyz[:, 2].max() > pole.height_m):
        return False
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


def _arms(pole: Pole, own: Floats, mounted: list[Floats]) -> tuple[float, float]:
    """The reach of the longest arm and the height of the lamp, each 0 if there is none."""
    distance_m = pole.distance_m(own)
    out = distance_m > pole.radius_m + 0.35
    arm_m = float(distance_m.max()) if out.sum() >= 3 else 0.0
    high = out & (own[:, 2] > pole.height_m - 0.8)
    on_top = [fit_box(xyz) for xyz in mounted if xyz[:, 2].max() > pole.height_m - 0.6]
    if pole.height_m > TALLEST_MAST_M and all(box.size_m[2] < LARGEST_LAMP_M for box in on_top):
        return arm_m, float(own[high, 2].max(initial=0)) if arm_m else 0.0
    if pole.height_m < LOWEST_LAMP_M:
        return arm_m, 0.0
    if not on_top:
        return arm_m, float(own[high, 2].max()) if high.sum() >= 3 else 0.0
    # The arm of a lower pole is there for what it carries. A lantern sits squarely on top, as deep as it is wide.
    width_m, depth_m, height_m = on_top[0].size_m
    is_lantern = (
        pole.distance_m(on_top[0].centre) < 0.12 and depth_m > 0.6 * width_m > 0.4 * height_m and depth_m > 0.25
    )
    return arm_m, float(on_top[0].centre[2] + height_m / 2) if is_lantern else 0.0
