"""Reads any table of poses into the plain layout's columns."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.errors import WaysideError
from wayside.core.tables import column_name, numbers, read_table
from wayside.survey.manifest import PoseSettings
from wayside.survey.names import Names, list_files

POSES = "poses.csv"
QUATERNION = ["qw", "qx", "qy", "qz"]
ANGLES = ["heading", "pitch", "roll"]
OMEGA_PHI_KAPPA = ["omega", "phi", "kappa"]

# Other names for each column, best first. They cover Trimble MX, CHC, NavVis and Panoramax.
_ALIASES = {
    "image": ["panorama_file_name", "filename", "file_name", "image_name", "file", "photo", "picture", "name", "id"],
    "camera": [],
    "station": [],
    "time": ["gps_seconds", "timestamp", "gps_time"],
    "x": ["easting", "pano_pos_x"],
    "y": ["northing", "pano_pos_y"],
    "z": ["altitude_ellipsoidal", "altitude", "alt", "elevation", "height", "pano_pos_z"],
    "longitude": ["lon", "lng", "long"],
    "latitude": ["lat"],
    "heading": ["azimuth", "azimut", "bearing", "direction", "compass_angle", "pan"],
    "pitch": ["tilt"],
    "roll": [],
    **{name: [f"pano_ori_{name[1]}"] for name in QUATERNION},
    **{name: [] for name in OMEGA_PHI_KAPPA},
}
_TEXT_COLUMNS = ("image", "camera", "station")
_WITH_UNIT = re.compile(r"(.*?)_?(?:[\[(](\w+)[\])]|_(deg|rad|gon|m|ft|s))?")
_DEGREES_IN = {"deg": 1.0, "rad": 180 / np.pi, "gon": 0.9}


def read_pose_table(path: Path, settings: PoseSettings) -> tuple[pd.DataFrame, list[str]]:
    """The columns that the file has, under the plain layout's names and indexed by line, and notes for the user.

    Numbers are floats, NaN where blank; angles are in degrees. Of x, y and longitude, latitude only one pair is kept.
    """
    mapped = {name: column_name(written) for name, written in settings.columns.items()}
    table = read_table(path, list(mapped.values()), names=settings.header)
    columns = _recognise(table) | mapped
    if "image" not in columns:
        raise WaysideError(f"{path}: no column named image. Add it, or name it under [poses.columns] in survey.toml.")
    in_plan = {"x", "y"} <= columns.keys() and "latitude" not in mapped
    for name in ("longitude", "latitude") if in_plan else ("x", "y"):
        columns.pop(name, None)
    poses, notes = pd.DataFrame(index=table.index), []
    for name, written in columns.items():
        if name in _TEXT_COLUMNS:
            poses[name] = table[written]
            continue
        try:
            poses[name] = numbers(table, [written], path, blank_is_nan=True)[:, 0]
        except WaysideError:
            if name != "time":
                raise
            notes.append(f"{path}: {written} is not in seconds, so the rows' order is taken as the drive's.")
        unit = _split_unit(written)[1]
        if name in ANGLES + OMEGA_PHI_KAPPA:
            poses[name] *= _DEGREES_IN.get(unit, _DEGREES_IN[settings.angle_unit])
        elif unit == "ft" and not (settings.unit or settings.z_unit):
            notes.append(f'{path}: {written} is in feet. Unless the crs is too, set unit = "ft" under [poses].')
    return poses, notes


def find_pose_table(folder: Path, images: list[str], settings: PoseSettings) -> tuple[Path | None, list[str]]:
    """The table that survey.toml names, or poses.csv, or the one table that gives the images positions or headings.

    The notes name the tables that could not be read, since one of them may have been meant.
    """
    if settings.file or (folder / POSES).exists():
        return folder / (settings.file or POSES), []
    names, found, notes = Names(images), [], []
    tables = list_files(folder, (".csv", ".tsv", ".txt")) if images else []
    for path in (folder / name for name in tables if name.count("/") <= 2):
        try:
            found += [path] * _holds_poses(read_table(path, names=settings.header), names, settings)
        except WaysideError as error:
            if path.suffix.lower() != ".txt":
                notes.append(f"{error} Until then any poses in it are not used.")
    if len(found) > 1:
        raise WaysideError(
            f"{folder}: both {found[0].relative_to(folder)} and {found[1].relative_to(folder)} hold poses. "
            "Name one as file under [poses] in survey.toml."
        )
    return (found[0], []) if found else (None, notes)


def _holds_poses(table: pd.DataFrame, images: Names, settings: PoseSettings) -> bool:
    columns = _recognise(table) | {name: column_name(written) for name, written in settings.columns.items()}
    has = {name for name, written in columns.items() if written in table}
    placed = {"x", "y", "z"} <= has or {"longitude", "latitude"} <= has or "heading" in has
    return "image" in has and placed and any(images.find(name) >= 0 for name in table[columns["image"]].tolist())


def _recognise(table: pd.DataFrame) -> dict[str, str]:
    bare = {_split_unit(written)[0]: written for written in reversed(table.columns)}
    found = {name: [bare[alias] for alias in [name, *aliases] if alias in bare] for name, aliases in _ALIASES.items()}
    return {name: written[0] for name, written in found.items() if written}


def _split_unit(column: str) -> tuple[str, str]:
    """Gives ("roll", "deg") for "roll[deg]"."""
    parts = _WITH_UNIT.fullmatch(column)
    return (parts[1], parts[2] or parts[3] or "") if parts else (column, "")
