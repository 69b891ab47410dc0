"""Scores point instance masks as the WHU-Infra3D paper does: precision and recall at IoU 0.5, and mean IoU."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from wayside.core.arrays import Floats, Ints, Mask, Strings
from wayside.core.assignment import assign
from wayside.core.errors import WaysideError
from wayside.evals import reporting
from wayside.evals.reporting import Panel, Report, Row
from wayside.evals.truth import read_truth
from wayside.inventory.labelled_points import segmented_assets
from wayside.inventory.store import Inventory
from wayside.knowledge_base.schema import load_schema
from wayside.survey.clouds import read_points
from wayside.survey.readers import read_survey
from wayside.survey.survey import Survey
from wayside.survey.whu import is_whu
from wayside.tools.shapes import fit_box
from wayside.tools.voxels import groups

HIT_IOU = 0.5
WORST_SHOWN = 12
FARTHEST_POINT_M = 25.0  # from its asset, if the cloud is the one that was run
LEGEND = "Side views in metres.  Grey: right    green: missed    red: wrongly taken"


@dataclass(frozen=True)
class Instance:
    id: str
    category: str
    index: Ints  # its points' places in the survey's cloud files
    scored: bool = True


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
        }

    wanted = _scored(overlaps.true)
    names = sorted({*true[wanted].tolist(), *found[overlaps.false].tolist()})
    rows = {name: row(wanted & (true == name), overlaps.false & (found == name)) for name in names}
    mean: Row = {}
    for column in ("precision", "recall", "f1", "iou", "iou_all"):
        values = [value for each in rows.values() if isinstance(value := each[column], float)]
        mean[column] = reporting.ratio(sum(values), len(values))
    return rows | {"mean": mean, "all": row(wanted, overlaps.false)}


def evaluate_segmentation(inventory: Path, survey_folder: Path, out: Path | None = None) -> Report:
    """Scores the last run in `inventory` against the cloud's labels. With `out`, writes scores.json and worst.png."""
    survey = read_survey(survey_folder)
    assets = list(segmented_assets(Inventory(inventory)))
    cloud = _LabelledPoints(survey, [index for _, index in assets])
    places = np.array([asset.position for asset, _ in assets]).reshape(-1, 3) - survey.origin
    for place, (asset, index) in zip(places, assets, strict=True):
        if index.max() >= cloud.count or np.abs(cloud.xyz(index[:1]) - place).max() > FARTHEST_POINT_M:
            raise WaysideError(f"{survey_folder}: its cloud does not hold {asset.id}. Give the survey that was run.")
    # WHU-Infra3D labels every instance in its clouds, and has no list of exceptions.
    truth = None if is_whu(survey_folder) else read_truth(survey)
    unscored = set(truth.ids[truth.ignore | ~truth.inside(truth.position)]) if truth else set()
    inside = truth.inside(places) if truth else np.ones(len(places), bool)
    found = [Instance(a.id, a.category, index, bool(s)) for (a, index), s in zip(assets, inside, strict=True)]
    overlaps = match_instances(found, cloud.instances(unscored))
    exhaustive = truth is None or truth.exhaustive
    details = {
        "true": [
            {"id": true.id, "category": true.category, "found": found[best].id if best >= 0 else None, "iou": iou}
            for true, best, iou in zip(overlaps.true, overlaps.closest, overlaps.iou, strict=True)
            if true.scored
        ],
        "false": [found[row].id for row in np.flatnonzero(overlaps.false)],
    }
    notes = ["mean: over the categories, so its iou is the mIoU. iou_all counts missed instances too."]
    notes += [] if exhaustive else ["The labels are not exhaustive, so precision is not defined."]
    report = Report(
        f"Point instances of {survey.name}, at IoU {HIT_IOU}", tabulate(overlaps, exhaustive), details, notes
    )
    if out:
        reporting.save(report, out)
        reporting.save_pictures(out / "worst.png", _worst_panels(overlaps, cloud, exhaustive), LEGEND)
    return report


class _LabelledPoints:
    """Only the points that the labels or a run gave to an asset, so that a long drive fits in memory."""

    def __init__(self, survey: Survey, claimed: list[Ints]) -> None:
        if not survey.cloud_files:
            raise WaysideError(f"{survey.folder}: has no cloud. Give a survey with labelled points.")
        wanted, parts, self.count = np.sort(np.concatenate([np.empty(0, int), *claimed])), [], 0
        for chunk in read_points(survey, ["Semantic", "Instance"]):
            labels = np.column_stack([chunk.extra["Semantic"], chunk.extra["Instance"]]).astype(int)
            keep = labels[:, 0] > 0
            keep[wanted[slice(*np.searchsorted(wanted, [self.count, self.count + len(keep)]))] - self.count] = True
            parts.append((self.count + np.flatnonzero(keep), chunk.xyz[keep], labels[keep]))
            self.count += len(keep)
        self._index, self._xyz, self._labels = (np.concatenate(column) for column in zip(*parts, strict=True))

    def xyz(self, index: Ints) -> Floats:
        return self._xyz[np.searchsorted(self._index, index)]

    def instances(self, unscored: set[str]) -> list[Instance]:
        names = dict(enumerate(load_schema().categories, 1))
        labels, label = np.unique(self._labels, axis=0, return_inverse=True)
        return [
            Instance(str(number), names[semantic], self._index[rows], str(number) not in unscored)
            for (semantic, number), rows in zip(labels.tolist(), groups(label), strict=True)
            if semantic in names
        ]


def _members(instances: Sequence[Instance], points: Ints) -> tuple[csr_array, Ints]:
    sizes = np.array([len(instance.index) for instance in instances], int)
    columns = np.searchsorted(points, np.concatenate([np.empty(0, int), *(instance.index for instance in instances)]))
    return csr_array((np.ones(len(columns)), columns, np.append(0, sizes.cumsum())), (len(sizes), len(points))), sizes


def _categories(instances: Sequence[Instance]) -> Strings:
    return np.array([instance.category for instance in instances], str)


def _scored(instances: Sequence[Instance]) -> Mask:
    return np.array([instance.scored for instance in instances], bool)


def _worst_panels(overlaps: Overlaps, cloud: _LabelledPoints, exhaustive: bool) -> list[Panel]:
    none = np.empty(0, int)
    strays = [row for row in np.flatnonzero(overlaps.false & exhaustive) if row not in overlaps.closest]
    worst = [
        (f"false {(f := overlaps.found[row]).category} {f.id}", none, f.index) for row in strays[: WORST_SHOWN // 3]
    ]
    for row in np.argsort(overlaps.iou, kind="stable"):
        true, best = overlaps.true[row], overlaps.closest[row]
        if true.scored and len(worst) < WORST_SHOWN:
            title = f"{true.category} {true.id}: IoU {overlaps.iou[row]:.2f}"
            worst.append((title, true.index, overlaps.found[best].index if best >= 0 else none))
    return [(title, partial(_draw_side, cloud, true, found)) for title, true, found in worst]


def _draw_side(cloud: _LabelledPoints, true: Ints, found: Ints, axes: Any) -> None:
    box = fit_box(cloud.xyz(np.union1d(true, found)))
    for index, colour in (
        (np.intersect1d(true, found), "grey"),
        (np.setdiff1d(true, found), reporting.TRUE_COLOUR),
        (np.setdiff1d(found, true), reporting.FOUND_COLOUR),
    ):
        across, depth, up = box.local(cloud.xyz(index)).T
        # A cover has no side, so it is drawn from above.
        axes.scatter(across, up if box.size_m[2] > box.size_m[1] / 2 else depth, s=6, color=colour, linewidths=0)
    axes.set_aspect("equal", "datalim")
