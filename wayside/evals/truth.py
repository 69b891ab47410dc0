"""Reads what is true of a survey: its truth/ folder, or the labels of the WHU-Infra3D layout."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from wayside.core.arrays import Floats, Mask, Strings
from wayside.core.detections import Detections
from wayside.core.errors import WaysideError
from wayside.core.tables import numbers, read_table, spelled_plainly
from wayside.survey.survey import Survey
from wayside.survey.whu import is_whu, whu_cities
from wayside.survey.whu_labels import read_whu_assets, read_whu_boxes


@dataclass(frozen=True)
class Truth:
    """Positions and the region are in the survey's local frame."""

    ids: Strings
    category: Strings
    position: Floats
    ignore: Mask  # neither a hit nor a miss
    region: shapely.Geometry | None = None  # nothing outside it is scored
    exhaustive: bool = True  # False: real assets are missing from the list, so precision is not defined

    def inside(self, points: Floats) -> Mask:
        if self.region is None:
            return np.ones(len(points), bool)
        return shapely.intersects_xy(self.region, points[:, 0], points[:, 1])


def survey_folders(sources: Sequence[Path]) -> list[Path]:
    """The sources, with the folder of WHU-Infra3D's cities replaced by those cities."""
    return [folder for source in sources for folder in whu_cities(source) or [source]]


def read_truth(survey: Survey) -> Truth:
    if is_whu(survey.folder):
        assets = read_whu_assets(survey)
        position = to_local(survey, assets[["x", "y", "z"]].to_numpy(float))
        return Truth(
            assets["id"].to_numpy(str), assets["category"].to_numpy(str), position, np.zeros(len(assets), bool)
        )
    path = survey.folder / "truth" / "assets.csv"
    if not path.is_file():
        raise WaysideError(f"{path}: no such file. An evaluation needs the true assets: id,category,x,y,z.")
    table = read_table(path, ["id", "category", "x", "y", "z"])
    if len(blank := table.index[table["category"] == ""]):
        raise WaysideError(f"{path}: line {blank[0]} has no category. Write one there.")
    ignore = numbers(table, ["ignore"], path, blank_is_nan=True)[:, 0] > 0 if "ignore" in table else None
    region, exhaustive = _read_scope(path.with_name("truth.toml"), survey)
    return Truth(
        ids=table["id"].to_numpy(str),
        category=table["category"].map(spelled_plainly).to_numpy(str),
        position=to_local(survey, numbers(table, ["x", "y", "z"], path)),
        ignore=np.zeros(len(table), bool) if ignore is None else ignore,
        region=region,
        exhaustive=exhaustive,
    )


def has_observations(survey: Survey) -> bool:
    return is_whu(survey.folder) or (survey.folder / "truth" / "observations.csv").is_file()


def read_observations(survey: Survey) -> tuple[Detections, Strings]:
    """The true boxes, and the id of each one's asset."""
    if is_whu(survey.folder):
        boxes = read_whu_boxes(survey)
        return boxes.detections, boxes.ids
    path = survey.folder / "truth" / "observations.csv"
    if not path.is_file():
        raise WaysideError(f"{path}: no such file. This evaluation needs each box's asset: image,x1,y1,x2,y2,id.")
    table, truth = read_table(path, ["image", "x1", "y1", "x2", "y2", "id"]), read_truth(survey)
    frame = table["image"].map(survey.frame_of)
    category = table["id"].map(dict(zip(truth.ids, truth.category, strict=True)))
    for found, column, source in ((frame, "image", "the poses"), (category, "id", "assets.csv")):
        if found.isna().any():
            line = found.index[pd.isna(found)][0]
            raise WaysideError(f"{path}: line {line} has the {column} {table[column][line]}, which is not in {source}.")
    xyxy = numbers(table, ["x1", "y1", "x2", "y2"], path)
    return Detections(frame.to_numpy(), category.to_numpy(str), xyxy, np.ones(len(table))), table["id"].to_numpy(str)


def to_local(survey: Survey, own_xyz: Floats) -> Floats:
    return survey.crs.to_metric(own_xyz) - survey.origin


def _read_scope(path: Path, survey: Survey) -> tuple[shapely.Geometry | None, bool]:
    if not path.is_file():
        return None, True
    try:
        scope = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        region = shapely.from_wkt(scope.get("region"))
    except (ValueError, TypeError, shapely.errors.GEOSException) as error:
        raise WaysideError(f"{path}: cannot be read ({error}). Give region as a WKT polygon in quotes.") from error
    exhaustive = scope.get("exhaustive", True)
    if not isinstance(exhaustive, bool):
        raise WaysideError(f"{path}: exhaustive is {exhaustive!r}. Write true or false, without quotes.")
    return shapely.transform(region, lambda xy: to_local(survey, np.pad(xy, ((0, 0), (0, 1))))[:, :2]), exhaustive
