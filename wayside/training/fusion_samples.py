"""The labelled assets of a survey, each with the views and points that a run would give it."""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from wayside.agents.comprehension.fusion import image_rows
from wayside.agents.job import Job, tile_name
from wayside.agents.perception.evidence import attach_points, attach_views
from wayside.agents.perception.subjects import centre_of, sized
from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.core.images import read_image
from wayside.core.progress import track
from wayside.core.records import Asset, Finding
from wayside.core.settings import Settings
from wayside.core.tables import numbers, read_table
from wayside.knowledge_base.index import Features
from wayside.models.fusion import CATEGORY, Inputs
from wayside.survey.tiles import TILE_M
from wayside.tools.point_descriptor import describe_points

VIEWS = 2
_ASSETS = TypeAdapter(list[Asset])


@dataclass(frozen=True)
class Sample:
    asset: Asset  # its attributes are the true ones
    features: Features  # a row for each view
    points: Floats  # (n, 4)

    @property
    def labels(self) -> dict[str, str]:
        own = {f"{self.asset.category}/{name}": finding.best_guess for name, finding in self.asset.attributes.items()}
        return {CATEGORY: self.asset.category} | own

    @property
    def images(self) -> Floats:
        return image_rows(self.features)

    @property
    def descriptor(self) -> Floats | None:
        return describe_points(self.points, self.asset.measurements)

    def having(self, inputs: Inputs) -> "Sample":
        """The same asset, as if the other input had not been taken."""
        if inputs == "image":
            return replace(self, asset=self.asset.model_copy(update={"measurements": {}}), points=self.points[:0])
        return replace(self, features=self.features[:0]) if inputs == "points" else self


def read_samples(surveys: Sequence[Path], settings: Settings) -> list[Sample]:
    """They are kept in the knowledge base's cache, so that training again costs seconds."""
    return [sample for folder in surveys for sample in _samples_of(folder, settings)]


def _samples_of(folder: Path, settings: Settings) -> list[Sample]:
    with tempfile.TemporaryDirectory() as work:
        job = Job(folder, Path(work), settings)
        assets = _true_assets(job)
        content = (version("wayside"), job.fingerprint.whole, settings.model("embedder"), _ASSETS.dump_json(assets))
        path = (
            (settings.kb or Path(work))
            / "cache"
            / f"samples-{hashlib.sha256(repr(content).encode()).hexdigest()[:16]}.npz"
        )
        if not path.exists():
            with replacing(path) as draft:
                np.savez(draft, allow_pickle=False, **_gather(job, assets))
        with np.load(path) as stored:
            assets = _ASSETS.validate_json(stored["assets"].tobytes())
            features = Features(stored["embeddings"], stored["textures"], stored["parts"])
            clouds = np.split(stored["points"], np.cumsum(stored["point_counts"])[:-1])
    ends = np.cumsum([len(asset.views) for asset in assets])
    return [
        Sample(asset, features[end - len(asset.views) : end], points)
        for asset, end, points in zip(assets, ends, clouds, strict=True)
    ]


def _true_assets(job: Job) -> list[Asset]:
    survey, path = job.survey, job.folder / "truth" / "assets.csv"
    if not path.is_file():
        raise WaysideError(
            f"{path}: no such file. Fusion learns from the true assets: id,category,x,y,z and attributes."
        )
    table = read_table(path, ["id", "category", "x", "y", "z"])
    positions = survey.crs.to_metric(numbers(table, ["x", "y", "z"], path))
    extras = numbers(
        table.reindex(columns=["width_m", "height_m", "ignore"], fill_value=""),
        ["width_m", "height_m", "ignore"],
        path,
        blank_is_nan=True,
    )
    assets = []
    for row, position, (width_m, height_m, ignore) in zip(table.to_dict("records"), positions, extras, strict=True):
        name = job.schema.require_category(row["category"])
        category = job.schema.categories[name]
        written = {key: attribute.spelling(row.get(key, "")) for key, attribute in category.attributes.items()}
        known = {key: value for key, value in written.items() if value in category.attributes[key].values}
        usual_m = np.sqrt([np.prod(category.width_m), np.prod(category.height_m)])
        if not ignore > 0:
            assets.append(
                Asset(
                    id=row["id"],
                    category=name,
                    position=position.tolist(),
                    measurements=sized(*np.where(np.isnan([width_m, height_m]), usual_m, [width_m, height_m])),
                    attributes={
                        key: Finding(value=value, confidence=1, best_guess=value) for key, value in known.items()
                    },
                )
            )
    if not assets:
        raise WaysideError(f"{path}: lists no asset. Give a survey with labelled assets.")
    return assets


def _gather(job: Job, assets: list[Asset]) -> dict[str, Floats]:
    by_tile = defaultdict(list)
    for asset in assets:
        by_tile[tile_name(*(centre_of(job, asset)[:2] // TILE_M).astype(int))].append(asset)
    assets, rows = [], []
    for tile, own in track(by_tile.items(), f"Reading {job.survey.name}"):
        place = job.place(tile)
        attach_points(job, place, own, own)
        attach_views(job, place, own, VIEWS)
        if crops := [read_image(job.out / view.crop) for asset in own for view in asset.views]:
            rows += Features.of(crops, job.settings.model("embedder")).rows()
        assets += own
    features = Features.stack(rows)
    clouds = [np.load(job.out / asset.points) if asset.points else np.empty((0, 4), np.float32) for asset in assets]
    return {
        "assets": np.frombuffer(_ASSETS.dump_json(assets), np.uint8),
        "embeddings": features.embeddings,
        "textures": features.textures,
        "parts": features.parts,
        "points": np.concatenate(clouds),
        "point_counts": np.array([len(points) for points in clouds]),
    }
