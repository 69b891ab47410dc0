"""Puts the app together and serves it."""

import socket
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from nicegui import ui

from wayside.agents.inspector import Inspector
from wayside.core.errors import WaysideError
from wayside.core.progress import note
from wayside.core.settings import Settings
from wayside.web.aerial import aerial_tile
from wayside.web.asset_page import asset_page
from wayside.web.guard import Guard, is_loopback
from wayside.web.map_data import map_json
from wayside.web.map_page import map_page
from wayside.web.orders_page import orders_page
from wayside.web.review_page import review_page
from wayside.web.site import Site

SHORTEST_TOKEN = 12
ICON = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="M8 1 15 14H1z" fill="#1f4e5f"/></svg>'


def serve(
    folder: Path,
    settings: Settings | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    token: str | None = None,
    tiles: str | None = None,
    who: str | None = None,
) -> None:
    """Serves the web app until interrupted. `tiles` is the URL template of a background map."""
    if not token and not is_loopback(host):
        raise WaysideError(f"{host}: other machines could change the inventory. Give --token, or leave out --host.")
    if token and (len(token) < SHORTEST_TOKEN or not token.isascii()):
        raise WaysideError(f"--token: is too easy to guess. Give at least {SHORTEST_TOKEN} ASCII characters.")
    site = Site(Inspector(folder, settings, who=who), tiles)
    if tiles and not site.desk.inventory.crs.metric:
        raise WaysideError(f"{folder}: has no coordinate system, so no background map fits it. Leave out --tiles.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise WaysideError(
            f"{host}:{port}: cannot be listened on ({error.strerror}). Choose another --port."
        ) from error
    app = _app(site)
    map_json(site.desk)
    site.inspector.load()
    note(
        f"Serving {folder} at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        + "?token=..." * bool(token)
    )
    uvicorn.Server(uvicorn.Config(Guard(app, token, tiles), log_level="warning", access_log=False)).run([listener])


def _app(site: Site) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))

    @app.get("/map.json")
    def assets_for_the_map() -> Response:
        return Response(map_json(site.desk), media_type="application/json", headers={"Cache-Control": "no-store"})

    @app.get("/above/{zoom}/{column}/{row}.png")
    def orthophoto_tile(zoom: int, column: int, row: int) -> Response:
        with suppress(WaysideError):
            if tile := aerial_tile(site.desk, zoom, column, row):
                return Response(tile, media_type="image/png")
        raise HTTPException(404)

    @app.get("/picture")
    def picture(path: str) -> FileResponse:
        if Path(path).suffix.lower() not in (".jpg", ".jpeg", ".png"):
            raise HTTPException(404)
        try:
            return FileResponse(site.desk.evidence(path))
        except (WaysideError, ValueError, OSError):
            raise HTTPException(404) from None

    @ui.page("/", title="Map · Wayside")
    def show_map(asset: str = "") -> None:
        map_page(site, asset)

    @ui.page("/asset", title="Asset · Wayside")
    def show_asset(id: str) -> None:
        asset_page(site, id)

    @ui.page("/orders", title="Work orders · Wayside", response_timeout=30)
    def show_orders() -> None:
        orders_page(site)

    @ui.page("/review", title="Review · Wayside", response_timeout=30)
    def show_review() -> None:
        review_page(site)

    # Compressing a city's assets takes longer than sending them over loopback.
    ui.run_with(app, favicon=ICON, show_welcome_message=False, gzip_middleware_factory=None, reconnect_timeout=30)
    return app
