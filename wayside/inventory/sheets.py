"""The tables that leave an inventory, and the writers of CSV and GIS files."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import shapely

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.inventory.entries import WorkOrder
from wayside.inventory.flat import MEASUREMENTS
from wayside.inventory.store import Inventory
from wayside.survey.coordinates import convert, in_degrees

XYZ = ["x", "y", "z"]
_FORMULA = r"\s*[=@]|[\t\r]|\s*[+-](?!\d*\.?\d*$)"  # a plain signed number is none


def positions_in(table: pd.DataFrame, metric: str | None, system: str | None) -> Floats:
    """To a tenth of a millimetre."""
    xyz = convert(table[XYZ].to_numpy(float), metric, system)
    xyz = xyz.round(9 if in_degrees(system) else 4)
    xyz[:, 2] = xyz[:, 2].round(4)
    return xyz


def asset_sheet(inventory: Inventory, system: str | None) -> pd.DataFrame:
    """Every asset, placed in `system`."""
    table = inventory.table().drop(columns=["seen_in"])
    table[XYZ] = positions_in(table, inventory.crs.metric, system)
    return table.round(dict.fromkeys(["confidence", *MEASUREMENTS], 3))


def order_sheet(orders: Sequence[WorkOrder], assets: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame(map(vars, orders), columns=list(WorkOrder.model_fields))
    return table.join(assets.set_index("id")[XYZ], on="asset_id") if len(table) else table.assign(x=[], y=[], z=[])


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.apply(lambda column: _defused(column) if pd.api.types.is_string_dtype(column) else column)
    with replacing(path) as draft:
        safe.to_csv(draft, index=False, header=_defused(pd.Series(table.columns)).tolist(), lineterminator="\r\n")


def _defused(cells: pd.Series) -> pd.Series:
    distinct = pd.Series(cells.unique(), dtype=str)
    return cells.mask(cells.isin(distinct[distinct.str.match(_FORMULA)]), "'" + cells)


def write_layer(path: Path, table: pd.DataFrame, xyz: Floats, crs: str | None, driver: str, stamp: str) -> None:
    """A GeoPackage or GeoJSON layer of points. `stamp` is its date, so that equal inventories give equal files."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    names = [f"attribute_{name}" if name.lower() in ("fid", "geom") else name for name in table]
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": "9"} if driver == "GeoJSON" else {}
    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": stamp})
    try:
        with replacing(path) as draft, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.raw.write(
                str(draft),
                shapely.to_wkb(shapely.points(xyz)),
                [table[name].to_numpy() for name in table],
                names,
                layer="assets",
                driver=driver,
                geometry_type="Point Z",
                crs=crs,
                layer_options=options,
                # Older GIS releases warn about 1.4, and nothing here needs it.
                dataset_options={"VERSION": "1.2"} if driver == "GPKG" else {},
            )
    except (DataSourceError, DataLayerError) as error:
        raise WaysideError(f"{path}: cannot be written ({error}). Check the folder and its free space.") from error
    finally:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": None})


def date_stamp(inventory: Inventory) -> str:
    return f"{max((entry.day for entry in inventory.surveys()), default='1970-01-01')}T00:00:00.000Z"
