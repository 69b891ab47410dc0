"""An asset and its evidence: what the agents hand to each other, and what the inventory stores."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

Point = tuple[float, float, float]
Box = tuple[float, float, float, float]
RequestKind = Literal["other_views", "closer_crop", "split", "merge", "another_category"]


class Status(StrEnum):
    VERIFIED = "verified"
    REVIEW = "review"
    REJECTED = "rejected"


class Change(StrEnum):
    UNCHANGED = "unchanged"
    NEW = "new"
    CHANGED = "changed"
    MOVED = "moved"
    MISSING = "missing"
    NOT_SEEN = "not_seen"


class Observation(BaseModel):
    """The asset's box in one image."""

    image: str
    xyxy: Box
    score: float = 1.0
    detected: bool = True  # False: geometry put the box there, so it is no independent evidence of position


class View(BaseModel):
    """One of the few best pictures of an asset. Paths are relative to the inventory's folder."""

    image: str
    xyxy: Box
    range_m: float
    bearing_deg: float  # from the asset to the camera, clockwise from +y
    crop: str  # the box with a quarter of its size as context on each side
    context: str | None = None  # a wider picture with the box drawn on it


class Reference(BaseModel):
    """Two crops from a like angle: one from a survey that found the asset sound, and one of now."""

    survey: int
    earlier: str
    now: str


class Finding(BaseModel):
    """The answer for one attribute. `value` is None, shown as `unknown`, when the evidence is too weak."""

    value: str | None
    confidence: float
    best_guess: str
    sources: list[str] = []  # such as measurement, exemplars, zero_shot, vlm, register, person
    views: list[str] = []  # crops behind the answer
    exemplars: list[str] = []  # ids of the exemplars behind the answer


class Measurement(BaseModel):
    value: float
    sigma: float | None = None


class Support(BaseModel):
    """Why perception believes in an asset. Beliefs run from 0 to 1, and are None where that evidence is absent."""

    boxes: float | None = None  # that its boxes show one thing in one place
    ray_misfit: float | None = None  # RMS, in sigmas
    parallax_deg: float | None = None
    shape: float | None = None  # that its points, or a patch of ground, have the category's shape
    looks: dict[str, dict[str, float]] = {}  # by image: the belief in each category that its form allows


class Check(BaseModel):
    """One test by the verification agent, with its result in words."""

    name: str
    outcome: Literal["pass", "doubt", "fail"]
    reason: str


class Request(BaseModel):
    """What verification asked of an earlier agent, and what came back."""

    kind: RequestKind
    round: int
    reason: str
    subject: str | None = None  # the attribute, other asset or category in question
    reply: str | None = None


class Asset(BaseModel):
    id: str
    category: str
    position: Point  # in the survey's metric coordinate system, not about its local origin
    covariance_m2: tuple[Point, Point, Point] | None = None
    confidence: float = 1.0  # that the asset exists and has this category
    status: Status = Status.REVIEW
    change: Change | None = None
    source: Literal["survey", "register", "person"] = "survey"
    support: Support | None = None
    observations: list[Observation] = []
    views: list[View] = []
    reference: Reference | None = None
    points: str | None = None  # a .npy of its cloud points (n, 4): x, y, z about `position`, and intensity
    # Names carry units: height_m, width_m, depth_m, mounting_height_m (lowest point over the ground),
    # centre_height_m (over the ground), facing_deg, lean_deg, reflectivity (0 to 1), point_count.
    measurements: dict[str, Measurement] = {}
    attributes: dict[str, Finding] = {}
    checks: list[Check] = []
    requests: list[Request] = []

    @property
    def waiting(self) -> list[Request]:
        return [request for request in self.requests if request.reply is None]

    def measured(self, name: str) -> float | None:
        measurement = self.measurements.get(name)
        return measurement.value if measurement else None
