"""One asset with all its evidence."""

from urllib.parse import urlencode

from nicegui import ui

from wayside.agents.inspector.desk import Desk
from wayside.core.errors import WaysideError
from wayside.core.records import Asset
from wayside.inventory.query_words import spoken
from wayside.web import evidence
from wayside.web.corrections import Corrections
from wayside.web.site import Site, asset_address, frame


def asset_page(site: Site, asset_id: str) -> None:
    visit, desk = frame(site, ""), site.desk
    try:
        desk.inventory.asset(asset_id)
    except WaysideError:
        ui.label(f"The inventory has no asset {asset_id}.").classes("problem")
        return

    @ui.refreshable
    def body() -> None:
        asset = desk.inventory.asset(asset_id)
        with dossier(desk, asset):
            with evidence.panel("Before and after"):
                evidence.before_and_after(desk, asset)
            with evidence.panel("Work orders"):
                _orders(desk, asset)

    def done(asset: Asset) -> None:
        if asset.id == asset_id:
            body.refresh()
        else:
            ui.navigate.to(asset_address(asset.id))

    Corrections(visit, lambda: desk.inventory.asset(asset_id), done)
    body()


def dossier(desk: Desk, asset: Asset) -> ui.element:
    """What a reviewer needs to judge an asset. More panels may be put into the returned grid."""
    with ui.row().classes("items-baseline"):
        evidence.summary(asset)
        ui.link("Show on the map", f"/?{urlencode({'asset': asset.id})}")
    with ui.element().classes("panels") as grid:
        with evidence.panel("Best views"):
            evidence.pictures(asset.views)
        with evidence.panel("In the frame"):
            evidence.pictures(asset.views[:1], frames=True)
        with evidence.panel("Points"):
            evidence.points(desk, asset)
        with evidence.panel("Record"):
            evidence.record(desk, asset)
        with evidence.panel("Verification"):
            evidence.trail(desk, asset)
    return grid


def _orders(desk: Desk, asset: Asset) -> None:
    orders = [order for order in desk.work_orders if order.asset_id == asset.id]
    for order in orders:
        ui.label(f"{order.task} ({spoken(order.finding)}; {order.priority_name}; due {order.due} by policy)")
        if order.citation:
            ui.label(f"{order.citation}: {order.clause_text}").classes("quiet")
    if not orders:
        ui.label("None.").classes("quiet")
