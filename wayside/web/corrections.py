"""The five things that a reviewer can do, each with its key and its form."""

from collections.abc import Awaitable, Callable
from functools import partial

import numpy as np
from nicegui import events, run, ui

from wayside.agents.inspector.desk import Amendment
from wayside.core.errors import WaysideError
from wayside.core.records import Asset
from wayside.inventory import review
from wayside.inventory.flat import UNKNOWN
from wayside.inventory.query_words import spoken
from wayside.web.site import Visit

MERGE_CHOICES = 8


class Corrections:
    def __init__(self, visit: Visit, current: Callable[[], Asset | None], done: Callable[[Asset], None]) -> None:
        self._visit, self._current, self._done = visit, current, done
        self._dialog = ui.dialog().props("transition-duration=0")
        self._busy = False
        self.keys: dict[str, Callable[[], Awaitable[None] | None]] = {}
        acts = {"a": ("Accept", self._accept), "r": ("Reject", self._reject), "c": ("Correct", self._correct),
                "m": ("Merge", self._merge), "n": ("Add new", self._add)}  # fmt: skip
        with ui.row():
            for key, (label, act) in acts.items():
                self.keys[key] = partial(self._begin, act)
                ui.button(f"{label} ({key})", on_click=self.keys[key]).props("no-caps outline")
        ui.keyboard(self._pressed, repeating=False, ignore=["input", "select", "textarea"])

    async def _pressed(self, event: events.KeyEventArguments) -> None:
        plain = event.action.keydown and not (event.modifiers.ctrl or event.modifiers.meta or event.modifiers.alt)
        if (
            plain
            and not self._dialog.value
            and not self._busy
            and event.key.name in self.keys
            and (waiting := self.keys[event.key.name]())
        ):
            await waiting

    async def _begin(self, act: Callable[[Asset], Awaitable[None]]) -> None:
        if asset := self._current():
            await act(asset)

    async def _store(self, write: Callable[[], Asset], words: str) -> None:
        if self._busy:
            return
        self._busy = True
        try:
            asset = await run.io_bound(write)
        except WaysideError as error:
            ui.notify(str(error), type="negative")
            return
        finally:
            self._busy = False
        if asset:
            self._dialog.close()
            ui.notify(f"Saved: {words}", type="positive")
            self._visit.site.after_correction(self._visit.desk, asset)
            self._done(asset)

    async def _amend(self, amendment: Amendment) -> None:
        await self._store(partial(self._visit.desk.amend, amendment), amendment.words())

    async def _accept(self, asset: Asset) -> None:
        await self._amend(Amendment(asset_id=asset.id, action="accept"))

    async def _reject(self, asset: Asset) -> None:
        await self._amend(Amendment(asset_id=asset.id, action="reject"))

    async def _correct(self, asset: Asset) -> None:
        categories = self._visit.desk.inventory.schema.categories
        fields: dict[str, tuple[ui.select, str]] = {}

        @ui.refreshable
        def attributes() -> None:
            fields.clear()
            for name, attribute in categories[category.value].correctable(asset.attributes).items():
                finding = asset.attributes.get(name) if category.value == asset.category else None
                now = finding.value if finding and finding.value else UNKNOWN
                options = list(dict.fromkeys([*attribute.values, now, UNKNOWN]))
                fields[name] = ui.select(options, value=now, label=spoken(name)).classes("w-full"), now

        async def save() -> None:
            changed = {name: select.value for name, (select, before) in fields.items() if select.value != before}
            other = category.value if category.value != asset.category else None
            await self._amend(Amendment(asset_id=asset.id, action="change", attributes=changed, category=other))

        with self._form(f"Correct {asset.id}"):
            category = self._category_choice(asset)
            attributes()
            category.on_value_change(lambda: attributes.refresh())
            ui.button("Save", on_click=save)

    async def _merge(self, asset: Asset) -> None:
        scene = await run.io_bound(lambda: self._visit.desk.scene)
        if scene is None:
            return
        rows = np.flatnonzero(scene.present & (scene.ids != asset.id))
        distances_m = np.linalg.norm(scene.xyz[rows] - asset.position, axis=1)
        with self._form(f"{asset.id} is a duplicate of"):
            for rank, index in enumerate(np.argsort(distances_m)[:MERGE_CHOICES]):
                other = scene.ids[rows[index]]
                label = f"{other}, {spoken(scene.categories_of([other])[0])}, {distances_m[index]:.1f} m away"
                merge = partial(self._amend, Amendment(asset_id=asset.id, action="merge", into=other))
                ui.button(label, on_click=merge).props("flat no-caps" + " autofocus" * (rank == 0))

    async def _add(self, beside: Asset) -> None:
        desk = self._visit.desk
        inventory = desk.inventory

        def write() -> Asset:
            own = np.array([np.nan if box.value is None else box.value for box in boxes], float)
            x, y, z = inventory.crs.to_metric(own).tolist()
            return inventory.asset(review.add(inventory, category.value, (x, y, z), desk.who))

        with self._form("Add an asset that the survey missed"):
            category = self._category_choice(beside)
            ui.label(f"The position starts at that of {beside.id}.").classes("quiet")
            start = inventory.crs.to_own(np.array(beside.position)).round(7 if inventory.crs.in_degrees else 2)
            boxes = [ui.number(axis, value=value) for axis, value in zip("xyz", start.tolist(), strict=True)]
            ui.button("Save", on_click=lambda: self._store(write, f"add a {spoken(category.value)}"))

    def _category_choice(self, asset: Asset) -> ui.select:
        options = {name: spoken(name) for name in self._visit.desk.inventory.schema.categories}
        return ui.select(options, value=asset.category, label="category").classes("w-full").props("autofocus")

    def _form(self, heading: str) -> ui.card:
        with self._dialog.clear(), ui.card().classes("w-96") as card:
            ui.label(heading).classes("heading")
        self._dialog.open()
        return card
