"""survey.toml: the cameras, the coordinate system, and how the files depart from the plain layout."""

import datetime
import tomllib
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, field_validator

from wayside.core.cameras import Camera
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.survey.coordinates import Placement, SystemName
from wayside.survey.limits import MAX_IMAGE_PIXELS, MAX_MANIFEST_BYTES

MANIFEST = "survey.toml"

Triple = tuple[float, float, float]
Order = Literal[
    "heading pitch roll", "heading roll pitch", "pitch heading roll",
    "pitch roll heading", "roll heading pitch", "roll pitch heading",
]  # fmt: skip
PoseColumn = Literal[
    "image", "camera", "station", "time", "x", "y", "z", "longitude", "latitude",
    "heading", "pitch", "roll", "qw", "qx", "qy", "qz", "omega", "phi", "kappa",
]  # fmt: skip
CheckName = Literal["images", "duplicates", "gaps", "units", "heading", "cloud"]
Changes = dict[str, dict[str, Any]]  # new values for keys of survey.toml, by table


class Mount(BaseModel):
    """Where a camera sits on what the poses describe."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    lever_arm_m: Triple = (0, 0, 0)  # right, forward, up
    boresight_deg: Triple = (0, 0, 0)  # heading, pitch, roll


class Convention(Mount):
    """What turns the rotations as written into the plain layout's, in the order of these fields."""

    world_to_camera: bool = False
    reverse_heading: bool = False
    reverse_pitch: bool = False
    reverse_roll: bool = False
    order: Order = "heading pitch roll"
    heading_offset_deg: float = 0


class PoseSettings(Convention, Placement):
    file: str | None = None
    header: list[str] | None = None  # for a file without one
    columns: dict[PoseColumn, str] = {}
    angle_unit: Literal["deg", "rad", "gon"] = "deg"
    north: Literal["grid", "true"] | None = None  # by default true with degrees, and grid otherwise
    headings: Literal["written", "track"] | None = None


class Manifest(BaseModel):
    # Owners may keep their own keys at the top; the reader names them, in case one is a slip.
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)

    name: str | None = Field(None, min_length=1)
    date: datetime.date | None = None
    crs: SystemName | None = None
    position_sigma_m: PositiveFloat | None = None
    angle_sigma_deg: PositiveFloat | None = None
    ignore_checks: list[CheckName] = []
    cameras: dict[str, Camera] = {}
    mounts: dict[str, Mount] = {}
    poses: PoseSettings = PoseSettings()
    clouds: Placement = Placement()

    @field_validator("date", mode="before")
    @classmethod
    def _day(cls, written: object) -> object:
        return written.date() if isinstance(written, datetime.datetime) else written

    @field_validator("cameras", mode="before")
    @classmethod
    def _in_any_case(cls, cameras: object) -> object:
        for camera in cameras.values() if isinstance(cameras, dict) else ():
            if isinstance(camera, dict) and isinstance(camera.get("model"), str):
                camera["model"] = camera["model"].lower()
        return cameras

    @field_validator("cameras")
    @classmethod
    def _within_limit(cls, cameras: dict[str, Camera]) -> dict[str, Camera]:
        for name, camera in cameras.items():
            if camera.width * camera.height > MAX_IMAGE_PIXELS:
                raise ValueError(f"{name} is over the limit of {MAX_IMAGE_PIXELS:,} pixels")
        return cameras


def read_manifest(folder: Path, changes: Changes | None = None) -> Manifest:
    """The folder's survey.toml, or the defaults if it has none, with `changes` laid over it."""
    path = folder / MANIFEST
    try:
        written = tomllib.loads(_text(path))
        for table, values in (changes or {}).items():
            written[table] = written.get(table, {}) | values
        return Manifest.model_validate(written)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = "no such key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        raise WaysideError(f"{path}: {'.'.join(map(str, fault['loc']))}: {cause}. Correct that key.") from None
    except (ValueError, RecursionError) as error:
        raise WaysideError(f"{path}: is not TOML in UTF-8 ({error}). Correct that line.") from None


def write_changes(folder: Path, changes: Changes) -> None:
    """Sets keys in survey.toml, keeping its comments and everything else."""
    path = folder / MANIFEST
    document = tomlkit.parse(_text(path))
    for table, values in changes.items():
        document.setdefault(table, tomlkit.table()).update(values)
    try:
        with replacing(path) as draft:
            draft.write_text(tomlkit.dumps(document), encoding="utf-8")
    except OSError as error:
        raise WaysideError(
            f"{path}: cannot be written ({error.strerror}). In a copy of the survey, set {spelled_changes(changes)}."
        ) from error


def spelled_changes(changes: Changes) -> str:
    """Such as "swap_xy = true under [poses]"."""
    return " and ".join(
        f"{', '.join(tomlkit.dumps(values).splitlines())} under [{table}]" for table, values in changes.items()
    )


def _text(path: Path) -> str:
    if not path.exists():
        return ""
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise WaysideError(f"{path}: is over the limit of {MAX_MANIFEST_BYTES:,} bytes. Keep only settings in it.")
    return path.read_text(encoding="utf-8-sig")
