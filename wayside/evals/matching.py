"""Scores cross-view matching by homogeneity and completeness, and the assets that it places by the inventory's rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.evals import inventory, reporting
from wayside.evals.detection_protocol import Protocol
from wayside.evals.inventory import Outcome
from wayside.evals.matching_bearings import PLAN_RADIUS_M, RAY_FILE, score_bearings
from wayside.evals.matching_boxes import LabelledBoxes, read_labelled
from wayside.evals.reporting import Report, Row
from wayside.evals.truth import read_truth, survey_folders
from wayside.knowledge_base.schema import load_schema
from wayside.tools.match import match_scene
from wayside.tools.match.affinity import Affinity, load_affinity
from wayside.tools.match.appearance import embed_boxes
from wayside.tools.sightings import Scene, scene_of

LEARNED = "learned"  # as a matcher's name: train one on the surveys, by the protocol
BELIEVED = 0.5


@dataclass(frozen=True)
class Trial:
    name: str
    outcome: Outcome
    cameras: Floats
    # A row for each true box: its category, its asset, and its track (a number of its own where it has none).
    boxes: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["category", "asset", "track"]))


def evaluate_matching(
    sources: Sequence[Path],
    settings: Settings | None = None,
    *,
    matcher: str = "rays",
    refine: bool = True,
    appearance: bool = False,
    true_boxes: bool = False,
    protocol: Protocol = Protocol.IN_DOMAIN,
    out: Path | None = None,
) -> Report:
    """Pools surveys, WHU-Infra3D cities, or sets of bearings. With `out`, writes scores.json and worst.png there."""
    folders, settings = survey_folders(sources), settings or Settings()
    of_bearings = [(folder / RAY_FILE).is_file() for folder in folders]
    if any(of_bearings):
        if not all(of_bearings) or matcher != "rays" or appearance or not refine:
            where = folders[of_bearings.index(True)]
            raise WaysideError(f"{where}: bearings have their own matcher and rule. Score them alone, with no options.")
        trials, rule = (
            [Trial(folder.name, *score_bearings(folder)) for folder in folders],
            f"{PLAN_RADIUS_M:g} m in plan",
        )
    else:
        chosen = None if matcher == LEARNED else load_affinity(matcher)
        labelled = [read_labelled(folder, true_boxes=true_boxes) for folder in folders]
        scenes = [_scene(boxes, settings, appearance or matcher == "visual") for boxes in labelled]
        if chosen:
            affinities = [chosen] * len(scenes)
        else:
            from wayside.evals.matching_protocols import held_out_affinities

            affinities = held_out_affinities([*zip(scenes, (boxes.ids for boxes in labelled), strict=True)], protocol)
        trials = [_try(*parts, refine) for parts in zip(labelled, scenes, affinities, strict=True)]
        rule = f"{inventory.HIT_RADIUS_M:g} m"

    rows = _tabulate(trials)
    if protocol is Protocol.LEAVE_ONE_CITY_OUT:
        rows = {trial.name: _tabulate([trial])["all"] for trial in trials} | {"all": rows["all"]}
    details = {
        "settings": {"matcher": matcher, "refine": refine, "appearance": appearance, "protocol": protocol},
        "surveys": [
            {"name": trial.name, **inventory.samples(trial.outcome, np.arange(len(trial.outcome.hit)))}
            for trial in trials
        ],
    }
    title = f"Matching on {', '.join(trial.name for trial in trials)}, at {rule}"
    report = Report(title, rows, details, inventory.caveats([trial.outcome for trial in trials]))
    if out:
        reporting.save(report, out)
        panels = inventory.in_turn([inventory.worst_panels(trial.outcome, trial.cameras) for trial in trials])
        reporting.save_pictures(out / "worst.png", panels, inventory.PLAN_LEGEND)
    return report


def _scene(boxes: LabelledBoxes, settings: Settings, by_appearance: bool) -> Scene:
    appearance = embed_boxes(boxes.survey, boxes.detections, settings.model("embedder")) if by_appearance else None
    return scene_of(boxes.survey, boxes.detections, load_schema(settings.kb), appearance)


def _try(boxes: LabelledBoxes, scene: Scene, affinity: Affinity, refine: bool) -> Trial:
    truth, tracks = read_truth(boxes.survey), match_scene(scene, affinity, refine=refine)
    believed = tracks.confidence >= BELIEVED
    outcome = inventory.score_assets(tracks.category[believed], tracks.centre[believed], truth)
    track = np.where(np.append(believed, False)[tracks.label], tracks.label, -1 - np.arange(len(scene)))
    table = pd.DataFrame({"category": boxes.detections.category, "asset": boxes.ids, "track": track})
    return Trial(boxes.survey.name, outcome, boxes.survey.positions, table[boxes.ids != ""])


def _tabulate(trials: Sequence[Trial]) -> dict[str, Row]:
    boxes = pd.concat([trial.boxes.assign(survey=number) for number, trial in enumerate(trials)])
    rows = inventory.tabulate([trial.outcome for trial in trials])
    return {
        name: _clustering(boxes if name == "all" else boxes[boxes["category"] == name]) | row
        for name, row in rows.items()
    }


def _clustering(boxes: pd.DataFrame) -> Row:
    if boxes.empty:
        return {"homogeneity": None, "completeness": None}
    from sklearn.metrics import homogeneity_completeness_v_measure

    asset, track = (boxes.groupby(["survey", column]).ngroup() for column in ("asset", "track"))
    homogeneity, completeness, _ = homogeneity_completeness_v_measure(asset, track)
    return {"homogeneity": float(homogeneity), "completeness": float(completeness)}
