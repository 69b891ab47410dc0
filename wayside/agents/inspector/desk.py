"""What the inspector's tools and the web app work on: one inventory, kept loaded and up to date."""

import getpass
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from wayside.core.errors import WaysideError
from wayside.core.images import read_image
from wayside.core.records import Asset
from wayside.core.settings import Settings
from wayside.inventory.entries import WorkOrder
from wayside.inventory.scene import Scene, load_scene
from wayside.inventory.store import Inventory


class Desk:
    def __init__(self, folder: Path, settings: Settings, who: str | None = None) -> None:
        self.inventory, self.settings = Inventory(folder), settings
        self.who = who or getpass.getuser()
        self._lock = threading.Lock()
        self._scene: tuple[int, Scene] | None = None
        self._orders: tuple[int, list[WorkOrder]] | None = None

    @property
    def scene(self) -> Scene:
        """Loaded again once a run or a correction has changed the inventory."""
        with self._lock:
            revision = self.inventory.revision
            if not self._scene or self._scene[0] != revision:
                self._scene = revision, load_scene(self.inventory)
            return self._scene[1]

    @property
    def work_orders(self) -> list[WorkOrder]:
        revision = self.inventory.revision
        if not self._orders or self._orders[0] != revision:
            self._orders = revision, self.inventory.work_orders()
        return self._orders[1]

    def evidence(self, relative: str) -> Path:
        """A file that a record names. Records are data, so they cannot point outside the inventory."""
        path = (self.inventory.folder / relative).resolve()
        if not path.is_relative_to(self.inventory.folder.resolve()) or not path.is_file():
            raise WaysideError(f"{relative}: is not a file in the inventory's folder. Run the survey again.")
        return path

    def follow_up(self, *asset_ids: str) -> None:
        """Brings the work orders in line with a correction."""
        from wayside.agents.decision import decide

        decide(self.inventory, self.settings, only=set(asset_ids))

    def teach(self, asset: Asset, labels: Mapping[str, str], who: str) -> Path | None:
        """Makes the asset's best picture an exemplar, and returns the knowledge base that took it."""
        if not asset.views:
            return None
        from wayside.knowledge_base.exemplars import add_exemplar

        kb = self.settings.kb or self.inventory.folder / "kb"
        known = {name: value for name, value in labels.items() if value != "unknown"}
        picture = read_image(self.evidence(asset.views[0].crop))
        add_exemplar(replace(self.settings, kb=kb), picture, asset.category, known, asset.id, f"corrected by {who}")
        return kb

    def refresh_files(self) -> None:
        from wayside.inventory.outputs import write_outputs

        write_outputs(self.inventory)
