"""Chooses the assets and the writer for an export."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from wayside.core.errors import WaysideError
from wayside.core.records import Status
from wayside.core.tables import spelled_plainly
from wayside.inventory.exports.osm import write_osm
from wayside.inventory.flat import standing
from wayside.inventory.sheets import XYZ, asset_sheet, date_stamp, write_csv, write_layer
from wayside.inventory.store import Inventory
from wayside.inventory.systems import system_named
from wayside.survey.coordinates import WGS84, lies_in

FORMATS = {"gpkg": ".gpkg", "geojson": ".geojson", "csv": ".csv", "osm": ".osm", "coco": ".json", "laz": ".laz"}
_OTHER_NAMES = {"geopackage": "gpkg", "labelledlaz": "laz", "labeledlaz": "laz"}
_OPTIONS_OF = {"--crs": ("gpkg", "csv"), "--field": ("gpkg", "geojson", "csv"), "--images": ("coco",)}


def export(
    inventory: Inventory,
    format: str,
    out: Path | None = None,
    *,
    crs: str | None = None,
    fields: Mapping[str, str] | None = None,
    ids: Collection[str] | None = None,
    rejected: bool = False,
    images: bool = False,
    survey_folder: Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes one file, by default in the inventory's `exports` folder, and returns its path.

    `fields` renames columns, or drops those renamed to "". Rejected assets are left out unless `rejected` is set or
    `ids` names them. `images` adds blurred copies of the frames to a COCO export. They and a LAZ export need the last
    survey, which is sought where it was, or in `survey_folder`. A file outside `exports` is replaced only with
    `overwrite`.
    """
    name = spelled_plainly(format).replace("_", "")
    name = _OTHER_NAMES.get(name, name)
    if name not in FORMATS:
        raise WaysideError(f"{format}: is not an export format. Choose from {', '.join(FORMATS)}.")
    for (option, formats), given in zip(_OPTIONS_OF.items(), (crs, fields, images), strict=True):
        if given and name not in formats:
            raise WaysideError(f"{option} applies only to {', '.join(formats)}. Leave it out for {name}.")
    folder = out if out and out.is_dir() else inventory.folder / "exports"
    path = out if out and not out.is_dir() else folder / f"assets{FORMATS[name]}"
    if path.suffix.lower() not in (FORMATS[name], {"geojson": ".json", "osm": ".xml"}.get(name)):
        raise WaysideError(f"{path}: is not the name of a {name} file. End it with {FORMATS[name]}.")
    if path.exists() and not overwrite and path.resolve().parent != (inventory.folder / "exports").resolve():
        raise WaysideError(f"{path}: exists, and all that it holds would be lost. Name a new file, or add --overwrite.")

    with inventory.snapshot() as held:
        system = _system(held, WGS84 if name in ("geojson", "osm") else crs, name)
        table = asset_sheet(held, system)
        table = table[table["id"].isin(ids) if ids is not None else (table["status"] != Status.REJECTED) | rejected]
        if crs and system and len(table) and not lies_in(system, table[XYZ].median().to_numpy()):
            raise WaysideError(f"{crs}: was not made for the place where these assets are. Choose another --crs.")
        match name:
            case "csv":
                write_csv(path, _renamed(table, fields or {}))
            case "gpkg" | "geojson":
                driver = "GPKG" if name == "gpkg" else "GeoJSON"
                write_layer(
                    path, _renamed(table, fields or {}), table[XYZ].to_numpy(), system, driver, date_stamp(held)
                )
            case "osm":
                write_osm(path, table[standing(table)], held.surveys()[-1].day)
            case "coco":
                from wayside.inventory.exports.coco import write_coco

                write_coco(path, held, table["id"].tolist(), images, survey_folder)
            case "laz":
                from wayside.inventory.exports.laz import write_laz

                write_laz(path, held, table["id"].tolist(), survey_folder)
    return path


def _system(inventory: Inventory, wanted: str | None, format: str) -> str | None:
    own = inventory.crs.own
    if wanted and own is None:
        raise WaysideError(
            f"{inventory.folder}: is in a local frame, with no place on Earth, so it cannot be given as {format} in "
            f"{wanted}. Export gpkg or csv as it is, or give the survey a crs and run it again."
        )
    return system_named(wanted) if wanted else own


def _renamed(table: pd.DataFrame, fields: Mapping[str, str]) -> pd.DataFrame:
    if strangers := [name for name in fields if name not in table]:
        raise WaysideError(f"No field is named {strangers[0]}. Choose from {', '.join(table)}.")
    renamed = table.drop(columns=[name for name, new in fields.items() if not new]).rename(columns=fields)
    if (again := renamed.columns.str.lower().duplicated()).any():
        raise WaysideError(f"Two fields would be named {renamed.columns[again][0]}. Give each its own name.")
    return renamed
