"""The files beside inventory.db, which are all made from it."""

from wayside.inventory.report import write_report
from wayside.inventory.sheets import XYZ, asset_sheet, date_stamp, order_sheet, write_csv, write_layer
from wayside.inventory.store import Inventory


def write_outputs(inventory: Inventory) -> None:
    """Writes assets.csv, work_orders.csv, inventory.gpkg and report.html, from one state of the inventory."""
    with inventory.snapshot() as held:
        folder, system = held.folder, held.crs.own
        assets = asset_sheet(held, system)
        write_csv(folder / "assets.csv", assets)
        write_csv(folder / "work_orders.csv", order_sheet(held.work_orders(), assets))
        write_layer(folder / "inventory.gpkg", assets, assets[XYZ].to_numpy(), system, "GPKG", date_stamp(held))
        del assets
        write_report(held, folder / "report.html")
