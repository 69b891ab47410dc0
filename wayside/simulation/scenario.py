"""What to simulate."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

LONGEST_TRACED_M = 5_000
MOST_FRAMES = 400_000
WhuConvention = Literal["compass", "east", "rear"]


class Scenario(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # The street. A re-survey of it needs the same values.
    seed: int = Field(0, ge=0)
    length_m: float = Field(80, ge=10, le=1_000_000)
    gap_m: float = Field(4, ge=3, le=100)  # the mean, between neighbours on one footway
    defect_share: float = Field(0.25, ge=0, le=1)
    decoys: bool = False
    covered_share: float = Field(0, ge=0, le=1)  # of manholes, which lie under a parked car during the first drive

    # What is written.
    boxes_only: bool = False  # stands for boxes with no images and no cloud
    images: bool = True
    cloud: bool = True
    boxes: bool = False
    orthophoto: bool = False
    drone: bool = False
    whu: WhuConvention | None = None  # writes the WHU-Infra3D layout, with angles in this convention

    # The drive.
    camera: Literal["panorama", "forward"] = "panorama"
    image_width_px: int = Field(6144, ge=256, le=16_384, multiple_of=32)  # of a panorama
    spacing_m: float = Field(10, ge=1, le=100)
    second_pass: bool = False
    position_noise_m: float = Field(0.02, ge=0, le=20)
    angle_noise_deg: float = Field(0.05, ge=0, le=20)

    # The faults of the supplied boxes.
    missed_share: float = Field(0, ge=0, le=1)
    false_share: float = Field(0, ge=0, le=0.9)
    box_noise_share: float = Field(0.02, ge=0, le=0.2)  # of the box's size, for each edge

    # The re-survey.
    later: bool = False
    offset_m: float = Field(0.5, ge=0, le=20)
    change_share: float = Field(0.05, ge=0, le=0.2)  # for each of new, missing, moved and leaning
    worn_share: float = Field(0, ge=0, le=1)  # of the remaining signs, which have faded or been damaged

    @model_validator(mode="before")
    @classmethod
    def _expand_boxes_only(cls, options: dict[str, object]) -> dict[str, object]:
        return options | {"images": False, "cloud": False, "boxes": True} if options.get("boxes_only") else options

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if not (self.images or self.cloud or self.boxes):
            raise ValueError("the survey would be empty; keep images, a cloud or boxes")
        if self.drone and not self.images:
            raise ValueError("drone photos are images; keep the images")
        if self.whu and (self.camera != "panorama" or self.drone or self.orthophoto or not self.images):
            raise ValueError("the WHU-Infra3D layout holds panoramas, and no other pictures")
        if self.length_m / self.spacing_m * (1 + self.second_pass) > MOST_FRAMES:
            raise ValueError(f"the drive would have over {MOST_FRAMES} frames; shorten it or widen the spacing")
        if self.traced and self.length_m > LONGEST_TRACED_M:
            raise ValueError(
                f"images and clouds stop at {LONGEST_TRACED_M} m; shorten the street or ask for boxes only"
            )
        return self

    @property
    def traced(self) -> bool:
        """Whether the street has to be built in 3D."""
        return self.images or self.cloud or self.orthophoto

    def generator(self, purpose: str) -> np.random.Generator:
        """Each purpose has its own stream, so that one option never reshuffles what another governs."""
        return np.random.default_rng([self.seed, self.later, *purpose.encode()])
