"""Proposing assets from a cloud, and giving each its points, on a short and a long simulated street."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from wayside.core.arrays import Ints
from wayside.core.records import Asset, Observation
from wayside.evals.benchmarks.timing import Timing, seconds
from wayside.evals.segmentation_scores import Instance, match_instances, tabulate
from wayside.evals.truth import read_observations, read_truth
from wayside.knowledge_base.schema import load_schema
from wayside.simulation.write import simulate
from wayside.survey.clouds import read_point_labels
from wayside.survey.readers import read_survey
from wayside.survey.survey import Survey
from wayside.survey.tiles import Points, open_cloud
from wayside.tools.ground import Ground
from wayside.tools.project import place_in_box
from wayside.tools.propose import propose
from wayside.tools.propose.standing import FLOOR_M, VOXEL_M
from wayside.tools.propose.structures import LINK_M
from wayside.tools.segment import segment
from wayside.tools.voxels import voxelise

FRUSTUM_REACH_M = 2.0


def points(folder: Path, large: bool) -> list[Timing]:
    from sklearn.cluster import DBSCAN

    timings, schema = [], load_schema()
    for length_m in (40, 200) if large else (15, 40):
        street = simulate(folder / f"points-{length_m}", seed=3, length_m=length_m, images=False, boxes=True)
        survey = read_survey(street.folder)
        tiles = open_cloud(survey, folder / f"points-{length_m}-tiles")
        assert tiles is not None
        cloud = tiles.around(np.zeros(3), 2 * length_m + 50)
        ground, assets = Ground(cloud), true_assets(survey)

        own_s = seconds(partial(propose, cloud, ground, survey, schema))
        start = time.perf_counter()
        DBSCAN(LINK_M).fit(voxelise(cloud.xyz[ground.over(cloud.xyz) > FLOOR_M], VOXEL_M)[0])
        job = f"propose from {len(cloud):,} points"
        timings.append(Timing(job, own_s, "DBSCAN alone, on the same voxels", time.perf_counter() - start))

        score = partial(_time_masks, survey, cloud, assets)
        own_s, own_f1 = score(partial(segment, survey, cloud, ground, assets, schema))
        baseline_s, baseline_f1 = score(partial(_in_frustums, survey, cloud, assets))
        job, remark = f"segment {len(assets)} assets", f"F1 {own_f1:.2f} against {baseline_f1:.2f}"
        timings.append(Timing(job, own_s, "nearby points inside most boxes", baseline_s, remark))
    return timings


def true_assets(survey: Survey) -> list[Asset]:
    """The true assets that have boxes, with them, so that segmentation can be judged apart from finding them."""
    truth, (boxes, ids) = read_truth(survey), read_observations(survey)
    return [
        Asset(
            id=name,
            category=category,
            position=position + survey.origin,
            observations=[
                Observation(image=survey.images[boxes.frame[row]], xyxy=boxes.xyxy[row])
                for row in np.flatnonzero(ids == name)
            ],
        )
        for name, category, position in zip(truth.ids, truth.category, truth.position, strict=True)
        if name in ids
    ]


def _time_masks(
    survey: Survey, cloud: Points, assets: Sequence[Asset], masks: Callable[[], list[Ints]]
) -> tuple[float, float]:
    start = time.perf_counter()
    rows = masks()
    elapsed_s, instance = time.perf_counter() - start, read_point_labels(survey)[1][cloud.index]
    found = [Instance(asset.id, asset.category, own) for asset, own in zip(assets, rows, strict=True)]
    true = [Instance(asset.id, asset.category, np.flatnonzero(instance == int(asset.id))) for asset in assets]
    return elapsed_s, float(tabulate(match_instances(found, true))["all"]["f1"] or 0)


def _in_frustums(survey: Survey, cloud: Points, assets: Sequence[Asset]) -> list[Ints]:
    masks = []
    for asset in assets:
        rows = np.flatnonzero(np.hypot(*(cloud.xyz[:, :2] - (asset.position - survey.origin)[:2]).T) < FRUSTUM_REACH_M)
        inside = [
            np.abs(place_in_box(survey, survey.frame_of[seen.image], seen.xyxy, cloud.xyz[rows])).max(axis=1) <= 1
            for seen in asset.observations
        ]
        masks.append(rows[np.mean(inside, axis=0) > 0.5])
    return masks
