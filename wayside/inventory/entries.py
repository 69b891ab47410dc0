"""What an inventory stores beside its assets.

These are stored as JSON, and every later release must read them: add fields with defaults, and rename none.
"""

import datetime
from typing import Literal

from pydantic import BaseModel, Field

from wayside.core.records import Asset, Change, Point
from wayside.survey.coordinates import CoordinateSystem

Action = Literal["inspect", "repair", "replace", "clean", "clear", "empty", "make_safe"]


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC).replace(microsecond=0)


class SurveyEntry(BaseModel):
    """One drive, or the register that the inventory began with."""

    number: int
    kind: Literal["survey", "register"] = "survey"
    name: str
    date: datetime.date | None = None
    fingerprint: str = ""  # of the survey's content
    results_digest: str = ""  # of what the run found in it
    folder: str = ""
    kb: str = ""  # the folder of the knowledge base that its work orders were last decided with
    crs: CoordinateSystem = CoordinateSystem()  # its own system, and the inventory's metric one
    models: dict[str, str] = {}
    notes: list[str] = []
    offset_m: Point = (0, 0, 0)  # taken off its positions, to agree with what came before
    recorded_at: datetime.datetime = Field(default_factory=_now)

    @property
    def day(self) -> datetime.date:
        return self.date or self.recorded_at.date()


class HistoryEntry(BaseModel):
    """What one survey made of one asset, before any correction."""

    survey: int
    asset_id: str
    change: Change | None = None
    reasons: list[str] = []
    asset: Asset | None = None  # None when the survey did not find it


class Correction(BaseModel):
    asset_id: str
    kind: Literal["accept", "reject", "attribute", "category", "position", "merge", "add"]
    who: str
    at: datetime.datetime = Field(default_factory=_now)
    survey: int  # the latest one when the correction was made
    note: str = ""
    attribute: str | None = None
    value: str | None = None
    was: str | None = None  # the survey's own reading of the attribute
    category: str | None = None
    position: Point | None = None
    into: str | None = None
    asset: Asset | None = None


class WorkOrder(BaseModel):
    rank: int = 0
    asset_id: str
    category: str
    finding: str
    action: Action
    task: str
    priority: int  # 1 comes first
    priority_name: str
    due: datetime.date
    deadline_basis: str
    sure: bool
    confidence: float
    evidence: str
    crop: str = ""
    clause_id: str = ""  # empty when no stored clause bears on the finding
    citation: str = ""
    clause_text: str = ""
