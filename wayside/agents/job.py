"""Everything that a step needs besides its unit of work, each part loaded when first used."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wayside.core.arrays import Floats, Mask
from wayside.core.settings import Settings
from wayside.knowledge_base.schema import Schema, load_schema
from wayside.survey.fingerprint import Fingerprint, fingerprint
from wayside.survey.readers import read_survey
from wayside.survey.survey import Survey
from wayside.survey.tiles import TILE_M, Cloud, Points, open_cloud
from wayside.tools.ground import Ground
from wayside.tools.segment import Outliner
from wayside.tools.views import Frames
from wayside.tools.visibility import Occluders

if TYPE_CHECKING:
    from wayside.agents.comprehension import Comprehension
    from wayside.tools.detect.detector import Detector
    from wayside.tools.naming import Namer

CLOUD_MARGIN_M = 15.0  # the longest mast arm, and most of what can hide a tile from the road
SHARED_MARGIN_M = 2.5  # neighbouring tiles both weigh what stands here, so that they agree on who owns it


def tile_name(i: int, j: int) -> str:
    return f"{i}_{j}"


def evidence_folder(fingerprint: str) -> str:
    """A survey's own, within the inventory's folder."""
    return f"evidence/{fingerprint[:12]}"


class Place:
    """One tile, with the cloud around it where there is one."""

    def __init__(self, name: str, cloud: Cloud | None) -> None:
        self.name, self._cloud = name, cloud
        self.low_xy = np.array(name.split("_"), float) * TILE_M
        self.high_xy = self.low_xy + TILE_M

    def holds(self, points: Floats, margin_m: float = 0) -> Mask:
        xy = np.asarray(points)[..., :2]
        return ((xy >= self.low_xy - margin_m) & (xy < self.high_xy + margin_m)).all(axis=-1)

    @cached_property
    def points(self) -> Points | None:
        if self._cloud is None:
            return None
        points = self._cloud.within(self.low_xy - CLOUD_MARGIN_M, self.high_xy + CLOUD_MARGIN_M)
        return points if len(points) else None

    @cached_property
    def ground(self) -> Ground | None:
        return None if self.points is None else Ground(self.points)

    @cached_property
    def occluders(self) -> Occluders | None:
        return None if self.points is None else Occluders(self.points)

    def points_around(self, centre: Floats, reach_m: float) -> Floats:
        """Positions within a square in plan."""
        if self.points is None:
            return np.empty((0, 3))
        xyz = self.points.xyz[np.abs(self.points.xyz[:, 0] - centre[0]) < reach_m]
        return xyz[np.abs(xyz[:, 1] - centre[1]) < reach_m]


class Job:
    def __init__(self, folder: Path, out: Path, settings: Settings) -> None:
        self.folder, self.out, self.settings = folder, out, settings
        self.work = out / "work"

    @cached_property
    def survey(self) -> Survey:
        return read_survey(self.folder)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return fingerprint(self.survey)

    @cached_property
    def cloud(self) -> Cloud | None:
        return open_cloud(self.survey, self.work / "tiles")

    @cached_property
    def schema(self) -> Schema:
        return load_schema(self.settings.kb)

    @cached_property
    def frames(self) -> Frames:
        return Frames(self.survey)

    @property
    def has_images(self) -> bool:
        return self.survey.image_folder is not None

    @property
    def detects(self) -> bool:
        """Whether the run seeks assets in the images itself, having been given no boxes."""
        return self.has_images and self.survey.detections is None

    @cached_property
    def detector(self) -> "Detector":
        from wayside.tools.detect.loading import load_detector

        return load_detector(self.settings)

    @cached_property
    def namer(self) -> "Namer":
        from wayside.tools.naming import Namer

        return Namer(self.settings)

    @cached_property
    def comprehension(self) -> "Comprehension":
        from wayside.agents.comprehension import Comprehension

        return Comprehension(self.settings)

    @cached_property
    def outliner(self) -> Outliner | None:
        """SAM is used only when it is named: on the data measured so far, geometry alone does as well."""
        if not (self.settings.segmenter_model and self.has_images):
            return None
        from wayside.models.segmenter import Segmenter
        from wayside.tools.segment_outlines import MaskOutliner

        return MaskOutliner(self.frames, Segmenter(self.settings.segmenter_model))

    def place(self, tile: str) -> Place:
        return Place(tile, self.cloud)

    def evidence_stem(self, *content: object) -> str:
        """Named by content, so that a repeated step writes the same file and never another survey's."""
        return f"{evidence_folder(self.fingerprint.whole)}/{hashlib.sha256(repr(content).encode()).hexdigest()[:16]}"
