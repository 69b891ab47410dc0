"""Scores the points that a run gave its assets against the labels in the survey's cloud."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.core.errors import WaysideError
from wayside.core.tables import numbers, read_table
from wayside.evals import reporting
from wayside.evals.reporting import Panel, Report
from wayside.evals.segmentation_scores import HIT_IOU, Instance, Overlaps, match_instances, tabulate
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

WORST_SHOWN = 12
FARTHEST_POINT_M = 25.0  # from its asset, if the cloud is the one that was run
LEGEND = "Side views in metres.  Grey: right    green: missed    red: wrongly taken"


def _true_leans_deg(path: Path) -> dict[str, float]:
    table = read_table(path, ["id"])
    if "lean_deg" not in table:
        return {}
    leans_deg = numbers(table, ["lean_deg"], path, blank_is_nan=True)[:, 0]
    return {name: float(lean) for name, lean in zip(table["id"], leans_deg, strict=True) if np.isfinite(lean)}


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
    found = [
        Instance(a.id, a.category, index, bool(s), a.measured("lean_deg"))
        for (a, index), s in zip(assets, inside, strict=True)
    ]
    leans_deg = _true_leans_deg(survey_folder / "truth" / "assets.csv") if truth else {}
    true = [replace(one, scored=one.id not in unscored, lean_deg=leans_deg.get(one.id)) for one in cloud.instances()]
    overlaps = match_instances(found, true)
    exhaustive = truth is None or truth.exhaustive
    details = {
        "true": [
            {"id": one.id, "category": one.category, "found": found[best].id if best >= 0 else None, "iou": iou}
            for one, best, iou in zip(true, overlaps.closest, overlaps.iou, strict=True)
            if one.scored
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

    def instances(self) -> list[Instance]:
        names = dict(enumerate(load_schema().categories, 1))
        labels, label = np.unique(self._labels, axis=0, return_inverse=True)
        return [
            Instance(str(number), names[semantic], self._index[rows])
            for (semantic, number), rows in zip(labels.tolist(), groups(label), strict=True)
            if semantic in names
        ]


def _worst_panels(overlaps: Overlaps, cloud: _LabelledPoints, exhaustive: bool) -> list[Panel]:
    none = np.empty(0, int)
    strays = [row for row in np.flatnonzero(overlaps.false & exhaustive).tolist() if row not in overlaps.closest]
    worst = [
        (f"false {(f := overlaps.found[row]).category} {f.id}", none, f.index) for row in strays[: WORST_SHOWN // 3]
    ]
    for row in np.argsort(overlaps.iou, kind="stable").tolist():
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
