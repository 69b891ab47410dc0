"""Which asset of a new survey is which of the inventory, and how far the two are shifted against each other."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask, Strings
from wayside.core.assignment import assign
from wayside.core.groups import best_rows
from wayside.core.records import Asset, Status

SAME_PLACE_M = 1.0
WIDEST_GATE_M = 4.0
LARGEST_OFFSET_M = 5.0
LEAST_PAIRS_FOR_OFFSET = 3
LEAST_PAIRS_FOR_ERROR = 5
DRIFT_NEIGHBOURS = 21
_MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class Places:
    """Where assets stand. An asset that a person moved or renamed has two rows, since a survey may find either."""

    owner: Ints  # the asset's number
    category: Strings
    xyz: Floats
    sigma_m: Floats
    sway_m: Floats  # how far its lean carries its centre from its foot; NaN if no lean was measured
    size_m: Floats  # width and height; NaN where there is only a guess from boxes
    live: Mask  # not rejected
    surveyed: Mask  # a register's z may be the ground, the centre or nothing
    in_cloud: Mask

    @classmethod
    def of(cls, assets: Iterable[tuple[int, Asset, bool]]) -> "Places":
        """From each asset's number, its record, and whether it is live."""
        categories, rows = [], []
        for owner, asset, live in assets:
            variance = asset.covariance_m2[0][0] + asset.covariance_m2[1][1] if asset.covariance_m2 else 0
            lean_deg = asset.measured("lean_deg")
            slope = math.nan if lean_deg is None else math.tan(min(abs(math.radians(lean_deg)), 1))
            sway_m = abs((asset.measured("centre_height_m") or 0) * slope)
            listed = asset.source != "survey"
            sides = (asset.measurements.get(name) for name in ("width_m", "height_m"))
            size_m = (side.value if side and (listed or side.sigma is not None) else math.nan for side in sides)
            flags = live, not listed, bool(asset.measured("point_count"))
            categories.append(asset.category)
            rows.append((owner, *asset.position, math.sqrt(max(variance, 0)), sway_m, *size_m, *flags))
        table = np.array(rows, float).reshape(-1, 11).T
        owners, names = table[0].astype(int), np.array(categories, str)
        return cls(owners, names, table[1:4].T, table[4], table[5], table[6:8].T, *(table[8:] > 0))

    @classmethod
    def of_survey(cls, assets: Iterable[Asset]) -> "Places":
        return cls.of((number, asset, asset.status != Status.REJECTED) for number, asset in enumerate(assets))

    def __getitem__(self, rows: Ints | Mask) -> "Places":
        return Places(*(column[rows] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.owner)

    def less(self, offsets: Floats) -> "Places":
        return replace(self, xyz=self.xyz - offsets)

    def without(self, owners: Iterable[int]) -> "Places":
        return self[~np.isin(self.owner, list(owners))]


def neighbours(old: Places, new: Places, reach_m: float) -> tuple[Ints, Ints]:
    """The rows of every pair of one category within `reach_m` in plan."""
    _, codes = np.unique(np.concatenate([old.category, new.category]), return_inverse=True)
    apart = np.column_stack([np.concatenate([old.xyz, new.xyz])[:, :2], codes * 2 * reach_m])
    near = KDTree(apart[: len(old)]).sparse_distance_matrix(KDTree(apart[len(old) :]), reach_m, output_type="ndarray")
    return near["i"], near["j"]


def systematic_offsets(old: Places, new: Places) -> Floats:
    """For each new asset (n, 3), how far its survey lies from the old assets there; 0 where that is not significant."""
    offsets = np.zeros((len(new), 3))
    i, j = neighbours(old, new, LARGEST_OFFSET_M)
    live = old.live[i] & new.live[j]
    i, j = i[live], j[live]
    shifts = new.xyz[j] - old.xyz[i]
    shifts[~old.surveyed[i], 2] = 0
    # A row of bollards agrees with itself at several offsets, so assets with one candidate count for more.
    rivals = np.bincount(j)[j]
    agreeing = np.linalg.norm(shifts[:, :2] - _commonest(shifts[:, :2], 1 / rivals), axis=1) < SAME_PLACE_M
    if len(set(j[agreeing])) >= max(LEAST_PAIRS_FOR_OFFSET, len(set(j)) / 3):
        offsets += _significant_median(shifts[agreeing][None])

    # Satellite positioning drifts along a drive, so a long one has no single offset.
    alone = rivals == 1
    if alone.sum() >= 2 * DRIFT_NEIGHBOURS:
        _, nearest = KDTree(new.xyz[j[alone], :2]).query(new.xyz[:, :2], DRIFT_NEIGHBOURS)
        offsets += _significant_median(shifts[alone][nearest] - offsets[0])
    return offsets


def _commonest(shifts_xy: Floats, weights: Floats) -> Floats:
    edges = np.linspace(-LARGEST_OFFSET_M, LARGEST_OFFSET_M, 102)
    votes, _, _ = np.histogram2d(shifts_xy[:, 0], shifts_xy[:, 1], edges, weights=weights)
    centres = (edges[1:] + edges[:-1]) / 2
    # Of equally good offsets, the smallest is the likeliest.
    support = gaussian_filter(votes, 3) / (1 + 0.1 * np.hypot(centres[:, None], centres))
    return centres[list(np.unravel_index(support.argmax(), support.shape))]


def _significant_median(shifts: Floats) -> Floats:
    """The median of each set of shifts (sets, n, 3); its plan part and its height are each 0 unless beyond chance."""
    median = np.median(shifts, axis=1)
    scatter = _MAD_TO_SIGMA * np.median(np.abs(shifts - median[:, None]), axis=1)
    error = 1.25 * scatter / np.sqrt(shifts.shape[1])
    in_plan = np.linalg.norm(median[:, :2], axis=1) > 2.5 * np.linalg.norm(error[:, :2], axis=1)
    return median * np.column_stack([in_plan, in_plan, np.abs(median[:, 2]) > 3 * error[:, 2]])


def distances_m(old: Places, new: Places, i: Ints, j: Ints) -> Floats:
    """Plan distance, with enough of the height to tell apart plates on one post."""
    shift = new.xyz[j] - old.xyz[i]
    height_weight = np.where(old.surveyed[i], 0.3, 0.1)
    return np.hypot(np.linalg.norm(shift[:, :2], axis=1), height_weight * np.abs(shift[:, 2]).clip(max=3))


def register_error_m(old: Places, new: Places) -> float | None:
    """How far out a listed position may be. A register states no accuracy, so its scatter about the survey tells."""
    listed = old[~old.surveyed]
    i, j = neighbours(listed, new, WIDEST_GATE_M)
    nearest_m = np.full(len(new), np.inf)
    np.minimum.at(nearest_m, j, distances_m(listed, new, i, j))
    nearest_m = nearest_m[np.isfinite(nearest_m)]
    return 3 * float(np.median(nearest_m)) if len(nearest_m) >= LEAST_PAIRS_FOR_ERROR else None


def same_place(old: Places, new: Places) -> dict[int, int]:
    """The old asset for each new one that stands in its place, by their numbers."""
    i, j = neighbours(old, new, WIDEST_GATE_M)
    distance_m = distances_m(old, new, i, j)
    gate_m = np.maximum(SAME_PLACE_M, 3 * np.hypot(old.sigma_m[i], new.sigma_m[j]))
    listed = ~old.surveyed[i]
    gate_m[listed] = np.maximum(gate_m[listed], register_error_m(old, new) or 0)
    swung_m = np.abs(np.nan_to_num(old.sway_m[i]) - np.nan_to_num(new.sway_m[j]))
    gate_m = np.minimum(gate_m + swung_m, WIDEST_GATE_M)
    closeness = (distance_m < gate_m) * np.exp(-distance_m / SAME_PLACE_M)
    # A rejected duplicate must not take the partner of the asset beside it.
    return one_to_one(old.owner[i], new.owner[j], closeness * np.where(old.live[i] & new.live[j], 1, 0.1))


def one_to_one(old: Ints, new: Ints, gain: Floats) -> dict[int, int]:
    """Of the candidate pairs, those with the greatest total gain, as {new: old}."""
    old, new, gain = old[gain > 0], new[gain > 0], gain[gain > 0]
    # An asset with two rows may pair with the same partner twice; the better of the two counts.
    best = best_rows(np.unique(old * (new.max(initial=0) + 1) + new, return_inverse=True)[1], gain)
    chosen = best[assign(old[best], new[best], gain[best])]
    return dict(zip(new[chosen].tolist(), old[chosen].tolist(), strict=True))
