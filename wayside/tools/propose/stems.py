"""Finds thin upright shafts: posts, poles and, not yet told from them, tree trunks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints
from wayside.tools.propose.records import Pole
from wayside.tools.propose.standing import Standing
from wayside.tools.shapes import fit_upright_line
from wayside.tools.voxels import cell_of, components, group_means, groups, rows_near, voxelise

SLICE_M = 0.25
CLEARANCE_M = 0.2  # of free air around a shaft
THICKEST_M = 0.3  # radius
SEED_BELOW_M = 4.0  # vehicles and hedges hide a foot, but not all of this
HIGHEST_FOOT_M = 2.5
LORRY_M = 2.5  # how much more of a shaft a lorry can hide
LEAST_SLICES, LEAST_SLICES_OVER_LORRY = 3, 8
SHORTEST_M = 1.6  # anything lower is an upright thing, not a carrier
STEEPEST_LEAN = np.tan(np.radians(30))


class _Rings:
    """The small, free-standing patches of each level slice through the cloud."""

    def __init__(self, standing: Standing) -> None:
        level = cell_of(standing.over_m, SLICE_M)
        # Slices are set a metre apart, so that one search links within each and never between them.
        flat, member = voxelise(np.column_stack([standing.xyz[:, :2], level]), CLEARANCE_M / 2.5)
        self.label = components(flat, CLEARANCE_M)[member]
        self.centre = group_means(standing.xyz, self.label)
        self.count = np.bincount(self.label)
        self.level = np.zeros(len(self.count), int)
        self.level[self.label] = level
        self.radius_m = np.zeros(len(self.count))
        np.maximum.at(
            self.radius_m, self.label, np.linalg.norm((standing.xyz - self.centre[self.label])[:, :2], axis=1)
        )
        self.thin = np.flatnonzero(self.radius_m < THICKEST_M)
        self.plan_tree = KDTree(self.centre[self.thin, :2])

    def bare(self, rings: Ints) -> Ints:
        """Those of a shaft's rings that nothing is mounted on."""
        sized = rings[self.count[rings] >= min(4, np.median(self.count[rings]))]
        return rings[self.radius_m[rings] <= 1.4 * np.quantile(self.radius_m[sized], 0.35) + 0.025]


def find_stems(standing: Standing) -> list[Pole]:
    if not len(standing.xyz):
        return []
    rings = _Rings(standing)
    stems: list[Pole] = []
    for chain, from_m in _chains(rings):
        middle = np.median(rings.centre[chain], axis=0)
        if any(stem.distance_m(middle) < stem.radius_m + CLEARANCE_M for stem in stems):
            continue
        stem = _follow(standing, rings, chain)
        if stem and _stands_free(standing, stem, from_m):
            stems.append(stem)
    return stems


def _chains(rings: _Rings) -> Iterator[tuple[Ints, float]]:
    """Rings one above another, and the height from which they are judged: first low ones, then long ones higher up."""
    over_m = rings.level * SLICE_M
    for hidden_m, least_slices in ((0, LEAST_SLICES), (LORRY_M, LEAST_SLICES_OVER_LORRY)):
        seeds = rings.thin[(over_m[rings.thin] >= hidden_m) & (over_m[rings.thin] < hidden_m + SEED_BELOW_M)]
        # Height counts for a fifth, so a chain steps over two empty slices but not sideways.
        chains = [seeds[rows] for rows in groups(components(rings.centre[seeds] * (1, 1, 0.2), 0.17))]
        for chain in sorted(chains, key=len, reverse=True):
            if len(set(rings.level[chain])) >= least_slices and over_m[chain].min() <= hidden_m + HIGHEST_FOOT_M:
                yield chain, float(over_m[chain].min()) if hidden_m else 0.0


def shaft_voxels(standing: Standing, pole: Pole, reach_m: float | None = None, above_m: float = 0.0) -> Ints:
    """The voxels within `reach_m` of a pole's axis (by default its own), up to `above_m` over its top."""
    reach_m = reach_m or pole.radius_m
    top = pole.at(pole.top[2] + above_m)
    near = rows_near(standing.plan_tree, (pole.foot + top)[:2] / 2, reach_m + np.hypot(*(top - pole.foot)[:2]) / 2)
    return near[(pole.distance_m(standing.xyz[near]) <= reach_m) & (standing.xyz[near, 2] <= top[2] + 1e-6)]


def unbroken_top(heights_m: Floats, known_m: float) -> float:
    """Where a column of points ends, above a height that it is known to reach. Scans thin out with height."""
    above = np.sort(np.append(heights_m[heights_m > known_m], known_m))
    breaks = np.flatnonzero(np.diff(above) > np.maximum(0.5, 0.17 * above[:-1]))
    return float(above[breaks[0]] if len(breaks) else above[-1])


def _follow(standing: Standing, rings: _Rings, chain: Ints) -> Pole | None:
    """Fits a line to a chain of rings, and follows it up through whatever is mounted on it."""
    known_z = np.median(rings.centre[chain, 2])
    for _ in range(3):
        bare = rings.bare(chain)
        if len(set(rings.level[bare])) < LEAST_SLICES:
            return None
        point, step = fit_upright_line(rings.centre[bare])
        if np.hypot(*step[:2]) > STEEPEST_LEAN:
            return None
        foot = point + step * (standing.ground.height(point) - point[2])
        pole = Pole(foot, foot + step * 4, THICKEST_M)
        near = shaft_voxels(standing, pole, 2 * THICKEST_M)
        own = near[np.isin(rings.label[near], bare)]
        if len(own) < 2 * LEAST_SLICES:
            return None
        radius_m = 1.15 * float(np.quantile(pole.distance_m(standing.xyz[own]), 0.9)) + 0.015
        pole = replace(pole, radius_m=radius_m)
        column = shaft_voxels(standing, pole, radius_m + 0.04, above_m=18)
        height_m = unbroken_top(standing.xyz[column, 2] - foot[2], known_z - foot[2])
        if height_m < SHORTEST_M:
            return None
        pole = replace(pole, top=foot + step * height_m)
        others = rings.thin[rows_near(rings.plan_tree, point[:2], 1 + height_m * np.hypot(*step[:2]))]
        centres = rings.centre[others]
        chain = others[(pole.distance_m(centres) < radius_m + 0.06) & (centres[:, 2] <= pole.top[2])]
        if len(chain) < LEAST_SLICES:
            return None
    return pole if radius_m < THICKEST_M else None


def _stands_free(standing: Standing, pole: Pole, from_m: float) -> bool:
    """Scan lines on a wall or a vehicle also chain up, but they have neighbours at every height."""
    near = shaft_voxels(standing, pole, pole.radius_m + 0.45)
    near = near[(standing.over_m[near] >= from_m) & (standing.over_m[near] < from_m + SEED_BELOW_M)]
    level = cell_of(standing.over_m[near] - from_m, SLICE_M)
    inside = pole.distance_m(standing.xyz[near]) <= pole.radius_m
    own, others = np.bincount(level, inside), np.bincount(level, ~inside)
    return bool((own > 2 * others).sum() > LEAST_SLICES and (own > 0).mean() >= 0.5)
