"""What all pages share: the inspector, the frame around each page, and the work that follows a correction."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import unquote, urlencode

from nicegui import ui

from wayside.agents.inspector import Inspector
from wayside.agents.inspector.desk import Desk
from wayside.core.errors import WaysideError
from wayside.core.progress import note
from wayside.core.records import Asset

PAGES = {"Map": "/", "Work orders": "/orders", "Review": "/review"}


class Site:
    def __init__(self, inspector: Inspector, tiles: str | None) -> None:
        self.inspector, self.desk, self.tiles = inspector, inspector.desk, tiles
        self.problems: list[str] = []  # of work done in the background; the next page shows them
        self._worker = ThreadPoolExecutor(1)
        self._files_revision = self.desk.inventory.revision

    def later(self, job: Callable[[], object]) -> None:
        def reported() -> None:
            try:
                job()
            except (WaysideError, OSError) as error:
                note(str(error))
                self.problems.append(str(error))

        self._worker.submit(reported)

    def after_correction(self, desk: Desk, asset: Asset) -> None:
        """The reviewer does not wait for the embedder or for the files."""
        self.later(lambda: desk.follow_up(asset))
        self.later(self._refresh_files)

    def _refresh_files(self) -> None:
        if self._files_revision != (revision := self.desk.inventory.revision):
            self.desk.refresh_files()
            self._files_revision = revision


@dataclass(frozen=True)
class Visit:
    site: Site
    name: ui.input

    @property
    def desk(self) -> Desk:
        return self.site.desk.for_person((self.name.value or "").strip())


def frame(site: Site, current: str) -> Visit:
    ui.add_head_html('<link rel="stylesheet" href="/static/app.css">')
    ui.colors(primary="#1f4e5f")
    request = ui.context.client.request
    with ui.header().classes("bar"):
        ui.label("Wayside").classes("brand")
        for title, address in PAGES.items():
            ui.link(title, address).classes("current" if title == current else "")
        ui.space()
        name = ui.input("Your name", value=unquote(request.cookies.get("wayside_name", "")) or site.desk.who)
        name.props("dense dark borderless maxlength=80")
        name.on(
            "update:value",
            js_handler="name => document.cookie = `wayside_name=${encodeURIComponent(name)}; path=/; samesite=strict`",
        )
    while site.problems:
        ui.label(site.problems.pop()).classes("problem")
    return Visit(site, name)


def asset_address(asset_id: str) -> str:
    return f"/asset?{urlencode({'id': asset_id})}"
