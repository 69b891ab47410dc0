"""The review queue, most doubtful first, worked from the keyboard."""

from nicegui import ui

from wayside.core.records import Asset, Status
from wayside.inventory.scene import Scene
from wayside.web.asset_page import dossier
from wayside.web.corrections import Corrections
from wayside.web.site import Site, frame


def review_queue(scene: Scene) -> list[str]:
    """Assets in review, then those with a suspected defect that nobody has looked at; the least confident first."""
    table, notes = scene.table, scene.bookkeeping
    settled = table["status"] != Status.REVIEW
    waiting = scene.present & (~settled | ((notes["suspected"] != "") & ~notes["corrected"]))
    return table.assign(settled=settled)[waiting].sort_values(["settled", "confidence"], kind="stable")["id"].tolist()


def review_page(site: Site) -> None:
    visit, desk = frame(site, "Review"), site.desk
    queue, place = review_queue(desk.scene), 0

    def current() -> Asset | None:
        return desk.inventory.asset(queue[place]) if queue else None

    @ui.refreshable
    def body() -> None:
        if asset := current():
            ui.label(
                f"{place + 1:,} of {len(queue):,} waiting. Press j for the next and k for the one before."
            ).classes("quiet")
            dossier(desk, asset)
        else:
            ui.label("Nothing is waiting for review.").classes("title")

    def step(by: int) -> None:
        nonlocal place
        place = (place + by) % max(len(queue), 1)
        body.refresh()

    def done(asset: Asset) -> None:
        if asset.id in queue:
            queue.remove(asset.id)
        step(0)

    Corrections(visit, current, done).keys.update(j=lambda: step(1), k=lambda: step(-1))
    body()
