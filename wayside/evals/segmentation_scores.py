"""Matches point instances at IoU 0.5 and tabulates the result, as the WHU-Infra3D paper does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from wayside.core.arrays import Floats, Ints, Mask, Strings
from wayside.core.assignment import assign
from wayside.evals import reporting
from wayside.evals.reporting import Row

HIT_IOU = 0.5


@dataclass(frozen=True)
class Instance:
    id: str
    category: str
    index: Ints  # its points' places in the survey's cloud files
    scored: bool = True
    lean_deg: float | None = None


@dataclass(frozen=True)
class Overlaps:
    """What became of each found and each true instance."""

    found: Sequence[Instance]
    true: Sequence[Instance]
    hit: Ints  # each found one's true one, or -1
    false: Mask
    closest: Ints  # each true one's best found one of its category, or -1
    iou: Floats  # of each true one with that

    @property
    def is_hit(self) -> Mask:
        return np.isin(np.arange(len(self.true)), self.hit)


def match_instances(found: Sequence[Instance], true: Sequence[Instance]) -> Overlaps:
    """One to one within a category. A match to an unscored instance is neither a hit nor an error."""
    points = np.unique(np.concatenate([np.empty(0, int), *(instance.index for instance in (*found, *true))]))
    (found_points, found_sizes), (true_points, true_sizes) = _members(found, points), _members(true, points)
    shared = (found_points @ true_points.T).tocoo()
    alike = _categories(found)[shared.row] == _categories(true)[shared.col]
    left, right, count = shared.row[alike], shared.col[alike], shared.data[alike]
    iou = count / (found_sizes[left] + true_sizes[right] - count)
    closest, best_iou = np.full(len(true), -1), np.zeros(len(true))
    for pair in np.argsort(iou):
        closest[right[pair]], best_iou[right[pair]] = left[pair], iou[pair]
    pairs = np.flatnonzero(iou >= HIT_IOU)
    pairs = pairs[assign(left[pairs], right[pairs], iou[pairs])]
    false = _scored(found)
    false[left[pairs]] = False
    pairs = pairs[_scored(true)[right[pairs]]]
    hit = np.full(len(found), -1)
    hit[left[pairs]] = right[pairs]
    return Overlaps(found, true, hit, false, closest, best_iou)


def tabulate(overlaps: Overlaps, exhaustive: bool = True) -> dict[str, Row]:
    """`iou` is over the hits, as in the paper; `iou_all` is over every true instance, so misses count."""
    found, true, is_hit = _categories(overlaps.found), _categories(overlaps.true), overlaps.is_hit

    def row(wanted: Mask, false: Mask) -> Row:
        hits, count = int((wanted & is_hit).sum()), int(wanted.sum())
        rates = reporting.detection_rates(hits, hits + int(false.sum()), count)
        return {
            "true": count,
            "predicted": hits + int(false.sum()),
            "hits": hits,
            **(rates if exhaustive else rates | {"precision": None, "f1": None}),
            "iou": reporting.ratio(overlaps.iou[wanted & is_hit].sum(), hits),
            "iou_all": reporting.ratio(overlaps.iou[wanted].sum(), count),
            **_lean_errors(overlaps, wanted),
        }

    wanted = _scored(overlaps.true)
    names = sorted({*true[wanted].tolist(), *found[overlaps.false].tolist()})
    rows = {name: row(wanted & (true == name), overlaps.false & (found == name)) for name in names}
    mean: Row = {}
    for column in ("precision", "recall", "f1", "iou", "iou_all"):
        values = [value for each in rows.values() if isinstance(value := each[column], float)]
        mean[column] = reporting.ratio(sum(values), len(values))
    return rows | {"mean": mean, "all": row(wanted, overlaps.false)}


def _lean_errors(overlaps: Overlaps, wanted: Mask) -> Row:
    """Over the hits whose lean is both known and measured. Empty if there are none."""
    hits = [
        (found, overlaps.true[hit])
        for found, hit in zip(overlaps.found, overlaps.hit, strict=True)
        if hit >= 0 and wanted[hit]
    ]
    errors_deg = [abs(a.lean_deg - b.lean_deg) for a, b in hits if a.lean_deg is not None and b.lean_deg is not None]
    if not errors_deg:
        return {}
    return {"leans": len(errors_deg), "lean_error_deg": float(np.mean(errors_deg)), "worst_deg": max(errors_deg)}


def _members(instances: Sequence[Instance], points: Ints) -> tuple[csr_array, Ints]:
    sizes = np.array([len(instance.index) for instance in instances], int)
    columns = np.searchsorted(points, np.concatenate([np.empty(0, int), *(instance.index for instance in instances)]))
    return csr_array((np.ones(len(columns)), columns, np.append(0, sizes.cumsum())), (len(sizes), len(points))), sizes


def _categories(instances: Sequence[Instance]) -> Strings:
    return np.array([instance.category for instance in instances], str)


def _scored(instances: Sequence[Instance]) -> Mask:
    return np.array([instance.scored for instance in instances], bool)
