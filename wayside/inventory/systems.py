"""Coordinate systems as people name them."""

from pydantic import TypeAdapter, ValidationError
from pyproj import CRS

from wayside.core.errors import WaysideError
from wayside.survey.coordinates import SystemName


def system_named(written: str) -> str:
    try:
        return TypeAdapter(SystemName).validate_python(written)
    except ValidationError as error:
        raise WaysideError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}. Give it with --crs.") from error


def system_label(system: str | None) -> str:
    if system is None:
        return "a local frame, in metres"
    return f"{CRS(system).name} ({system})" if system.upper().startswith("EPSG:") else CRS(system).name
