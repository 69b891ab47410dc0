"""A survey's own coordinate system, and the metric one that the work is done in.

Positions are x, y, z with x east or longitude. Heights change unit but never datum: where a geoid grid is absent, PROJ
passes them through in silence, so it is never asked.
"""

from functools import cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict
from pyproj import CRS, Transformer
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import UTMConversion
from pyproj.exceptions import CRSError

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError

WGS84 = "EPSG:4326"
METRES_IN = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937}
Unit = Literal["m", "ft", "us-ft"]

# Their "metre" is a metre only near the equator.
_STRETCHED_PROJECTIONS = ("Popular Visualisation", "Mercator", "Equidistant Cylindrical")


def _usable(name: str) -> str:
    try:
        system = _plan(name)
    except CRSError:
        raise ValueError(f"{name[:60]!r} is not a coordinate system; write one such as EPSG:32610") from None
    if not (system.is_projected or system.is_geographic):
        raise ValueError(f"{name[:60]} is neither projected nor latitude and longitude")
    return name


SystemName = Annotated[
    str, BeforeValidator(lambda name: f"EPSG:{name}" if str(name).isdigit() else name), AfterValidator(_usable)
]


class CoordinateSystem(BaseModel):
    """Both are None for a local frame. They differ when the survey's own is in degrees or feet."""

    model_config = ConfigDict(frozen=True)

    own: str | None = None
    metric: str | None = None

    @classmethod
    def around(cls, own: str | None, point: Floats) -> Self:
        """`own` with a metric system that suits the surroundings of `point`, which is given in `own`."""
        if own is None:
            return cls()
        plan = _plan(own)
        directions = {axis.direction for axis in plan.axis_info}
        method = plan.coordinate_operation.method_name if plan.coordinate_operation else ""
        if plan.is_geographic or method.startswith(_STRETCHED_PROJECTIONS) or directions != {"east", "north"}:
            return cls(own=own, metric=_utm_zone(own, point))
        if plan_unit_m(own) == height_unit_m(own) == 1:
            return cls(own=own, metric=own)
        description = plan.to_json_dict()
        description.pop("id", None)
        description["name"] += " in metres"
        for axis in description["coordinate_system"]["axis"]:
            axis["unit"] = "metre"
        return cls(own=own, metric=CRS.from_json_dict(description).to_wkt())

    @property
    def in_degrees(self) -> bool:
        return in_degrees(self.own)

    def to_metric(self, xyz: Floats) -> Floats:
        return convert(xyz, self.own, self.metric)

    def to_own(self, xyz: Floats) -> Floats:
        return convert(xyz, self.metric, self.own)

    def to_wgs84(self, xyz: Floats) -> Floats:
        """Longitude, latitude and height in metres, of positions in the metric system."""
        if self.metric is None:
            raise WaysideError("The survey is in a local frame, with no place on Earth. Give its crs in survey.toml.")
        return convert(xyz, self.metric, WGS84)

    def north_deg(self, xyz: Floats, system: str | None = WGS84) -> Floats:
        """At metric positions, the bearing of true north, or of another system's +y, clockwise from the metric +y."""
        xyz = np.asarray(xyz, float)
        if self.metric is None or system == self.metric:
            return np.zeros(xyz.shape[:-1])
        there = convert(xyz, self.metric, system)
        step = np.array([0, 1e-4 if in_degrees(system) else 10, 0])
        along = convert(there + step, system, self.metric) - convert(there - step, system, self.metric)
        return np.degrees(np.arctan2(along[..., 0], along[..., 1]))


class Placement(BaseModel):
    """How a file's numbers depart from the survey's own coordinate system."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    crs: SystemName | None = None
    unit: Unit | None = None  # of x, y and z; by default the system's
    z_unit: Unit | None = None
    swap_xy: bool = False
    z_offset_m: float = 0

    def convert(self, xyz: Floats, usual: str | None, target: str | None) -> Floats:
        """A file's positions (n, 3) in `target`. They are in the `usual` system unless `crs` names another."""
        source = self.crs or usual
        if self.swap_xy:
            xyz = xyz[:, [1, 0, 2]]
        if self.unit or self.z_unit or self.z_offset_m:
            plan = METRES_IN[self.unit] / plan_unit_m(source) if self.unit and not in_degrees(source) else 1
            z_unit = self.z_unit or self.unit
            height = METRES_IN[z_unit] / height_unit_m(source) if z_unit else 1
            xyz = xyz * (plan, plan, height) + (0, 0, self.z_offset_m / height_unit_m(source))
        return convert(xyz, source, target)


def convert(xyz: Floats, source: str | None, target: str | None) -> Floats:
    """Positions (3,) or (n, 3) in another system; infinite where they cannot lie. None is a local frame in metres."""
    xyz = np.asarray(xyz, float)
    if source == target:
        return xyz
    z = xyz[..., 2] * (height_unit_m(source) / height_unit_m(target))
    if source is None or target is None:
        x, y = (xyz[..., axis] * (plan_unit_m(source) / plan_unit_m(target)) for axis in (0, 1))
    else:
        x, y = _transformer(source, target).transform(xyz[..., 0], xyz[..., 1])
    return np.stack([np.reshape(x, z.shape), np.reshape(y, z.shape), z], axis=-1)


def in_degrees(name: str | None) -> bool:
    return name is not None and _plan(name).is_geographic


def lies_in(name: str, point: Floats, margin_deg: float = 6) -> bool:
    """Whether a position is on Earth, and in or near the region that its system was made for."""
    longitude, latitude, _ = convert(point, name, WGS84)
    if not (abs(longitude) <= 360 and abs(latitude) <= 90):
        return False
    if (area := _plan(name).area_of_use) is None:
        return True
    span = (area.east - area.west) % 360 or 360
    beside = (longitude - area.west + margin_deg) % 360 <= span + 2 * margin_deg
    return bool(beside and area.south - margin_deg <= latitude <= area.north + margin_deg)


@cache
def _plan(name: str) -> CRS:
    system = CRS(name)
    system = system.sub_crs_list[0] if system.is_compound else system
    return (system.source_crs if system.is_bound and system.source_crs else system).to_2d()


def plan_unit_m(name: str | None) -> float:
    return 1.0 if name is None or in_degrees(name) else _plan(name).axis_info[0].unit_conversion_factor


@cache
def height_unit_m(name: str | None) -> float:
    """A system with no height axis is taken to measure heights as it measures its plan."""
    axes = CRS(name).axis_info if name else []
    return axes[2].unit_conversion_factor if len(axes) > 2 else plan_unit_m(name)


@cache
def _transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(_plan(source), _plan(target), always_xy=True)


def _utm_zone(own: str, point: Floats) -> str:
    longitude, latitude, _ = convert(point, own, WGS84)
    zone = int((longitude + 180) % 360 // 6) + 1
    geodetic = _plan(own).geodetic_crs
    if geodetic is None or geodetic.name.startswith("WGS 84"):
        return f"EPSG:{(32600 if latitude >= 0 else 32700) + zone}"
    # On the survey's own datum, so that no datum shift comes between the two systems.
    conversion = UTMConversion(str(zone), "N" if latitude >= 0 else "S")
    return ProjectedCRS(conversion, f"{geodetic.name} / UTM zone {zone}", geodetic_crs=geodetic).to_wkt()
