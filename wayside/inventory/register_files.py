"""Reads an authority's register as a table of text, with its positions and its coordinate system."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.tables import MAX_TABLE_BYTES, column_name, numbers, read_table
from wayside.survey.coordinates import WGS84

GIS_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp")
_USUAL_NAMES = {
    "id": ["asset_id"],
    "x": ["easting", "longitude", "lon", "lng"],
    "y": ["northing", "latitude", "lat"],
    "z": ["elevation", "altitude"],
    "color": ["colour"],
}


@dataclass(frozen=True)
class RegisterFile:
    table: pd.DataFrame  # indexed by line or feature number
    xyz: Floats  # z is NaN where the register gives none
    crs: str | None


def read_register(path: Path, columns: Mapping[str, str], layer: str | None) -> RegisterFile:
    """`columns` gives, for a name of Wayside's, the register's own name for that column."""
    own_names = {column_name(ours): column_name(theirs) for ours, theirs in columns.items()}
    if path.suffix.lower() in GIS_SUFFIXES:
        layer_file = _read_layer(path, layer)
        table, xyz = _renamed(layer_file.table, own_names, path)[0], layer_file.xyz
        if "z" in table and np.isnan(xyz[:, 2]).all():
            xyz[:, 2:] = numbers(table, ["z"], path, blank_is_nan=True)
        return RegisterFile(table.drop(columns=["x", "y", "z"], errors="ignore"), xyz, layer_file.crs)

    table, names = _renamed(read_table(path), own_names, path)
    for axis in "xy":
        if axis not in table:
            raise WaysideError(f"{path}: no column named {axis} among {', '.join(table)}. Use --column {axis}=NAME.")
    table["z"] = table.get("z", "")
    xyz = np.column_stack([numbers(table, ["x", "y"], path), numbers(table, ["z"], path, blank_is_nan=True)])
    in_degrees = names.get("y") in ("lat", "latitude")
    return RegisterFile(table.drop(columns=["x", "y", "z"]), xyz, WGS84 if in_degrees else None)


def _renamed(table: pd.DataFrame, own_names: Mapping[str, str], path: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    if absent := [name for name in own_names.values() if name not in table]:
        raise WaysideError(f"{path}: no column named {absent[0]} among {', '.join(table)}. Correct --column.")
    names = dict(own_names)
    for ours, usual in _USUAL_NAMES.items():
        theirs = next((name for name in usual if name in table and name not in own_names.values()), None)
        if theirs and ours not in table and ours not in names:
            names[ours] = theirs
    displaced = {ours: f"register_{ours}" for ours in names}
    return table.rename(columns=displaced | {theirs: ours for ours, theirs in names.items()}), names


def _read_layer(path: Path, layer: str | None) -> RegisterFile:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    if not path.is_file():
        raise WaysideError(f"{path}: no such file. Restore it or correct its name.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise WaysideError(f"{path}: is over the limit of {MAX_TABLE_BYTES:,} bytes for a register. Split it.")
    try:
        layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
        if layer is None and len(layers) > 1:
            raise WaysideError(f"{path}: has the layers {', '.join(layers)}. Choose one with --layer.")
        meta, _, shapes, fields = pyogrio.raw.read(path, layer=layer or next(iter(layers), 0), datetime_as_string=True)
    except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
        raise WaysideError(f"{path}: cannot be read as a GIS layer ({error}). Export it again.") from error
    if shapes is None:
        raise WaysideError(f"{path}: has no geometry. Export it as points.")
    geometry = shapely.from_wkb(shapes)
    points = np.where(shapely.get_num_coordinates(geometry) == 1, geometry, shapely.centroid(geometry))
    if (placeless := shapely.get_num_coordinates(points) != 1).any():
        raise WaysideError(f"{path}: feature {placeless.argmax() + 1} has no position. Give it one, or remove it.")
    cells = {column_name(name): _as_text(field) for name, field in zip(meta["fields"], fields, strict=True)}
    table = pd.DataFrame(cells, index=np.arange(len(points)) + 1, dtype=str)
    return RegisterFile(table, shapely.get_coordinates(points, include_z=True), meta["crs"])


def _as_text(field: np.ndarray) -> list[str]:
    """GDAL gives whole numbers as floats when a field has blanks; an id of 17 must not become 17.0."""
    return [
        "" if cell is None or cell != cell else f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()
        for cell in (cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in field.tolist())
    ]
