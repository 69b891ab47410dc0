"""Matching and triangulating as many boxes as WHU-Infra3D holds, and a tenth as many."""

import time
from pathlib import Path

from wayside.evals.benchmarks.timing import Timing
from wayside.evals.inventory import score_assets, tabulate
from wayside.evals.matching import BELIEVED
from wayside.evals.matching_boxes import FAULTS
from wayside.evals.truth import read_truth
from wayside.knowledge_base.schema import load_schema
from wayside.simulation.write import simulate
from wayside.survey.readers import read_survey
from wayside.survey.survey import Survey
from wayside.tools.match import match_scene
from wayside.tools.match.affinity import Affinity, geometry, rays
from wayside.tools.sightings import scene_of

WHU_SIZED_M = 47_000  # of simulated street, which gives about 175,000 boxes


def matching(folder: Path, large: bool) -> list[Timing]:
    timings = []
    for length_m in (WHU_SIZED_M / 10, WHU_SIZED_M) if large else (WHU_SIZED_M / 100, WHU_SIZED_M / 10):
        street = simulate(folder / f"matching-{length_m:.0f}", boxes_only=True, length_m=length_m, seed=1, **FAULTS)
        survey = read_survey(street.folder)
        (own_s, own_f1), (baseline_s, baseline_f1) = _time(survey, rays, True), _time(survey, geometry, False)
        job = f"match and triangulate {len(survey.detections or ()):,} boxes"
        remark = f"F1 {own_f1:.3f} against {baseline_f1:.3f}"
        timings.append(Timing(job, own_s, "geometry cue, clustered with no refinement", baseline_s, remark))
    return timings


def _time(survey: Survey, affinity: Affinity, refine: bool) -> tuple[float, float]:
    assert survey.detections is not None
    start = time.perf_counter()
    tracks = match_scene(scene_of(survey, survey.detections, load_schema()), affinity, refine=refine)
    elapsed_s, believed = time.perf_counter() - start, tracks.confidence >= BELIEVED
    outcome = score_assets(tracks.category[believed], tracks.centre[believed], read_truth(survey))
    return elapsed_s, float(tabulate([outcome])["all"]["f1"] or 0)
