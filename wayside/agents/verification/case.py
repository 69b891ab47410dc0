"""What a rule is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from wayside.agents.job import Job, Place
from wayside.agents.perception.subjects import centre_of
from wayside.core.arrays import Floats
from wayside.core.records import Asset, RequestKind
from wayside.knowledge_base.schema import Category


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["pass", "doubt", "fail"]
    reason: str
    ask: RequestKind | None = None  # what could settle it
    subject: str | None = None
    question: str | None = None  # a prompt for the VLM, where geometry cannot decide; "Yes" speaks for the asset


@dataclass(frozen=True)
class Case:
    job: Job
    place: Place
    asset: Asset
    neighbours: Sequence[Asset]

    @property
    def category(self) -> Category:
        return self.job.schema.categories[self.asset.category]

    @property
    def noun(self) -> str:
        return self.asset.category.replace("_", " ")

    @cached_property
    def centre(self) -> Floats:
        return centre_of(self.job, self.asset)

    @cached_property
    def boxed_stations(self) -> set[int]:
        survey = self.job.survey
        return {survey.station[survey.frame_of[seen.image]] for seen in self.asset.observations if seen.detected}

    @cached_property
    def around(self) -> Floats | None:
        """The cloud within a few metres in plan, about the asset's centre. None where the place was not scanned."""
        xyz = self.place.points_around(self.centre, 3.0)
        return xyz - self.centre if np.count_nonzero(np.hypot(*(xyz - self.centre)[:, :2].T) < 2) >= 20 else None
