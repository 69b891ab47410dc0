"""The map with its filters, and the chat whose answers light up on it."""

import json
from collections import Counter

from nicegui import events, run, ui

from wayside.agents.inspector import Answer
from wayside.core.errors import WaysideError
from wayside.inventory.query_words import MOST_NAMED, spoken
from wayside.inventory.scene import Scene
from wayside.web.aerial import ZOOMS, has_orthophoto
from wayside.web.evidence import pictures, summary
from wayside.web.map_data import colour_of, filters
from wayside.web.site import Site, Visit, asset_address, frame

EXAMPLES = ["What should we fix first?", "How many signs are damaged?", "What is the tallest lamp post?"]


def map_page(site: Site, asset_id: str) -> None:
    visit = frame(site, "Map")
    ui.add_head_html('<script src="/static/map.js"></script>')
    with ui.element().classes("workspace"):
        with ui.column().classes("filters") as choices:
            _filters(site.desk.scene)
        leaflet = ui.leaflet(
            options={"minZoom": 0, "maxZoom": 24, "zoomSnap": 0.25, "attributionControl": bool(site.tiles)}
        )
        leaflet.layers.clear()  # its default background would be fetched unasked
        if site.tiles:
            credit = "© OpenStreetMap contributors" * ("openstreetmap" in site.tiles)
            leaflet.tile_layer(
                url_template=site.tiles, options={"maxNativeZoom": 19, "maxZoom": 24, "attribution": credit}
            )
        if has_orthophoto(site.desk):
            zooms = {"minZoom": ZOOMS[0], "maxZoom": ZOOMS[-1]}
            aerial = leaflet.tile_layer(url_template="/above/{z}/{x}/{y}.png", options=zooms)
            with choices:
                ui.switch("Orthophoto", value=True, on_change=lambda on: aerial.run_method("setOpacity", int(on.value)))
        leaflet.on("init", lambda: ui.run_javascript(f"attachAssetMap(getElement({leaflet.id}).map)"))
        with ui.column().classes("chat"):
            _chat(visit)
    card = ui.dialog()

    def open_card(event: events.GenericEventArguments) -> None:
        asset = site.desk.inventory.asset(str(event.args))
        with card.clear(), ui.card():
            summary(asset)
            pictures(asset.views[:2])
            ui.link("Open this asset", asset_address(asset.id))
        card.open()

    ui.on("asset_clicked", open_card)
    if asset_id:
        _tell_map("light", [asset_id])


def _tell_map(method: str, *arguments: object) -> None:
    ui.run_javascript(f"assetMap.then(map => map.{method}(...{json.dumps(arguments)}))")


def _filters(scene: Scene) -> None:
    def apply() -> None:
        _tell_map("filter", 1 << shown.value, [code for code, box in enumerate(boxes) if not box.value])

    choices = {bit: f"{name} ({mask.sum():,})" for bit, (name, mask) in enumerate(filters(scene).items())}
    shown = ui.select(choices, value=0, label="Show", on_change=apply).classes("w-full").props("dense")
    counts = Counter(scene.labels("category").codes[scene.present].tolist())
    boxes = [
        ui.checkbox(f"{spoken(name)} ({counts[code]:,})", value=True, on_change=apply)
        .props("dense")
        .style(f"--swatch: {colour_of(scene, name)}")
        for code, name in enumerate(scene.categories)
    ]


def _chat(visit: Visit) -> None:
    inspector, conversation = visit.site.inspector, ui.context.client.id
    ui.context.client.on_delete(lambda: inspector.forget(conversation))

    async def ask(question: str) -> None:
        if not question.strip() or not box.enabled:
            return
        box.value, box.enabled = "", False
        with log:
            ui.label(question).classes("asked")
            with ui.column().classes("answered") as bubble:
                ui.spinner()
        try:
            answer = await run.io_bound(inspector.ask, question, conversation, who=visit.desk.who)
        except WaysideError as error:
            answer = Answer(answer=str(error), declined=True)
        finally:
            box.enabled = True
        if answer:
            with bubble.clear():
                _answer(answer)
                if answer.awaits_confirmation:
                    with ui.row() as choices:
                        for reply in ("Yes", "No"):
                            ui.button(reply, on_click=lambda reply=reply: ask(reply)).on("click", choices.delete)
                _tell_map("light", answer.asset_ids)
            log.scroll_to(pixels=1e9)  # a share would be of the height before this answer
            box.run_method("focus")

    with ui.scroll_area().classes("grow w-full") as log:
        ui.label("Ask about the assets. Answers are computed from the inventory, and light up on the map.").classes(
            "quiet"
        )
        for example in EXAMPLES:
            ui.button(example, on_click=lambda example=example: ask(example)).props("flat dense no-caps")
    box = ui.input(placeholder="Ask a question").classes("w-full").props("outlined dense autofocus")
    box.on("keydown.enter", lambda event: ask(str(event.args)), js_handler="event => emit(event.target.value)")


def _answer(answer: Answer) -> None:
    for line in answer.answer.splitlines():
        ui.label(line).classes("quiet" if line.startswith("Read as") else "")
    with ui.row().classes("gap-x-3 gap-y-0"):
        for asset_id in answer.asset_ids[:MOST_NAMED]:
            ui.link(asset_id, asset_address(asset_id), new_tab=True)
