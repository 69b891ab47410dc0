"""Writes a simulated survey, with its truth."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from wayside.core.errors import WaysideError
from wayside.simulation import boxes, layout, teaching, truth
from wayside.simulation.capture import capture
from wayside.simulation.drive import CRS, Drive, drive, reported_poses
from wayside.simulation.resurvey import revisit
from wayside.simulation.scenario import Scenario
from wayside.simulation.things import place
from wayside.simulation.whu import write_whu


@dataclass(frozen=True)
class Summary:
    folder: Path
    frames: int
    assets: int
    observations: int


def simulate(out: Path, **options: Any) -> Summary:
    """Writes a survey into `out`, which must be absent or empty. The options are the fields of `Scenario`."""
    try:
        scenario = Scenario(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
        raise WaysideError(f"{out}: cannot be simulated ({cause}). Change that option.") from None
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise WaysideError(f"{out}: is not empty. Name a new folder for the simulated survey.")
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=out.parent) as drafts:
        plain, city = Path(drafts, "plain"), Path(drafts, "city")
        counts = _write(plain, scenario)
        if scenario.whu:
            write_whu(plain, city, scenario.whu)
        (city if scenario.whu else plain).replace(out)
    return Summary(out, *counts)


def _write(folder: Path, scenario: Scenario) -> tuple[int, int, int]:
    (folder / "truth").mkdir(parents=True)
    street = earlier = layout.lay_out(scenario)
    route = drive(street.road, scenario, folder)
    survey, tables = route.survey, {"poses.csv": reported_poses(route, scenario)}
    if scenario.later:
        street, fates = revisit(earlier, scenario)
        tables["truth/changes.csv"] = truth.change_table(earlier, street, fates, survey)
    if scenario.decoys:
        tables["truth/decoys.csv"] = truth.decoy_table(street, survey)

    seen = capture(street, route, scenario) if scenario.traced else _sight_outlines(street, route, scenario)
    if scenario.images:
        teaching.write_crops(survey, street.things, seen, scenario.seed)
        (folder / "truth" / "coco.json").write_text(teaching.coco(survey, seen, "../images/"), encoding="utf-8")
    if scenario.boxes:
        seen = boxes.blur_edges(survey, seen, scenario)
        tables["detections.csv"] = boxes.detect(survey, seen, scenario)
    tables["truth/assets.csv"] = truth.asset_table(street, survey, seen, scenario.orthophoto)
    tables["truth/observations.csv"] = truth.observation_table(survey, seen)

    for name, table in tables.items():
        table.to_csv(folder / name, index=False, lineterminator="\n")
    (folder / "survey.toml").write_text(_description(route, scenario), encoding="utf-8")
    (folder / "truth" / "scenario.json").write_text(scenario.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return len(survey), len(tables["truth/assets.csv"]), int(seen.is_asset.sum())


def _sight_outlines(street: layout.Street, route: Drive, scenario: Scenario) -> boxes.Sightings:
    survey, vehicles = route.survey, place(street.vehicles, street.road)
    things = [thing for thing in street.things if thing.id]
    placed = place(things, street.road)
    pairs = boxes.pairs_within(survey, placed.centre, boxes.RANGE_M)
    parts = [boxes.outline_sightings(survey, things, placed, pairs, vehicles)]
    if scenario.decoys:
        lorries = map(layout.lorry_ahead, route.along_m, route.left_m)
        plates = {frame: lorry[0] for frame, lorry in enumerate(lorries) if lorry}
        things, pairs = list(plates.values()), (np.array(list(plates), int), np.arange(len(plates)))
        parts.append(boxes.outline_sightings(survey, things, place(things, street.road), pairs, vehicles))
    return boxes.Sightings.join(parts)


def _description(route: Drive, scenario: Scenario) -> str:
    lines = [f'name = "{route.survey.name}"', f"date = {route.survey.date}", f'crs = "{CRS}"']
    # As a receiver would, the survey owns up to poses that are worse than a reader assumes.
    if scenario.position_noise_m > route.survey.position_sigma_m:
        lines.append(f"position_sigma_m = {scenario.position_noise_m}")
    if scenario.angle_noise_deg > route.survey.angle_sigma_deg:
        lines.append(f"angle_sigma_deg = {scenario.angle_noise_deg}")
    for name, camera in zip(route.camera_names, route.survey.cameras, strict=True):
        lines += ["", f"[cameras.{name}]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in camera.model_dump().items()]
    return "\n".join(lines) + "\n"
