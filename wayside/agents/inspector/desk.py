"""What the inspector's tools and the web app work on: one inventory, kept loaded and up to date."""

import copy
import getpass
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from pydantic import BaseModel

from wayside.core.errors import WaysideError
from wayside.core.images import read_image
from wayside.core.records import Asset, Status
from wayside.core.settings import Settings
from wayside.inventory import review
from wayside.inventory.entries import WorkOrder
from wayside.inventory.scene import Scene, load_scene
from wayside.inventory.store import Inventory

if TYPE_CHECKING:
    from wayside.agents.inspector.surroundings import Surroundings

Loaded = TypeVar("Loaded")
Action = Literal["accept", "reject", "change", "merge"]


class Amendment(BaseModel):
    """What a person wants done to one asset's record."""

    asset_id: str
    action: Action
    attributes: dict[str, str] = {}
    category: str | None = None
    into: str | None = None

    def words(self) -> str:
        changes = ({"category": self.category} if self.category else {}) | self.attributes
        details = {
            "change": ": " + ", ".join(f"{name} to {value}" for name, value in changes.items()),
            "merge": f" into {self.into}",
        }
        return f"{self.action} {self.asset_id}{details.get(self.action, '')}"


class Desk:
    def __init__(self, folder: Path, settings: Settings, who: str | None = None) -> None:
        self.inventory, self.settings = Inventory(folder), settings
        self.who = who or getpass.getuser()
        self._lock = threading.RLock()
        self._loaded: dict[str, tuple[int, Any]] = {}

    def for_person(self, who: str | None) -> Self:
        """The same desk, with corrections made in another name."""
        other = copy.copy(self)
        other.who = who or self.who
        return other

    def current(self, name: str, load: Callable[[], Loaded]) -> Loaded:
        """What `load` gives, loaded again once a run or a correction has changed the inventory."""
        with self._lock:
            revision = self.inventory.revision
            if name not in self._loaded or self._loaded[name][0] != revision:
                self._loaded[name] = revision, load()
            return self._loaded[name][1]

    @property
    def scene(self) -> Scene:
        return self.current("scene", lambda: load_scene(self.inventory))

    @property
    def work_orders(self) -> list[WorkOrder]:
        return self.current("work_orders", self.inventory.work_orders)

    @property
    def surroundings(self) -> "Surroundings":
        from wayside.agents.inspector.surroundings import Surroundings

        return self.current("surroundings", lambda: Surroundings(self.inventory))

    def evidence(self, relative: str) -> Path:
        """A file that a record names. Records are data, so they cannot point outside the inventory."""
        path = (self.inventory.folder / relative).resolve()
        if not path.is_relative_to(self.inventory.folder.resolve()) or not path.is_file():
            raise WaysideError(f"{relative}: is not a file in the inventory's folder. Run the survey again.")
        return path

    def amend(self, amendment: Amendment) -> Asset:
        """Stores the correction. `follow_up` does the slower rest."""
        inventory, asset_id = self.inventory, amendment.asset_id
        if amendment.action == "change":
            review.correct(inventory, asset_id, self.who, amendment.attributes, amendment.category)
        elif amendment.action == "merge":
            review.merge(inventory, asset_id, amendment.into or "", self.who)
        else:
            (review.accept if amendment.action == "accept" else review.reject)(inventory, asset_id, self.who)
        return inventory.asset(asset_id)

    def follow_up(self, asset: Asset) -> Path | None:
        """Updates a corrected asset's work orders, and makes its best picture an exemplar in the returned folder."""
        from wayside.agents.decision import decide

        decide(self.inventory, self.settings, only={asset.id})
        if not asset.views or asset.status == Status.REJECTED:
            return None
        from wayside.knowledge_base.exemplars import add_exemplar

        kb = self.settings.kb or self.inventory.folder / "kb"
        known = self.inventory.schema.categories[asset.category].attributes
        labels = {
            name: found.value
            for name, found in asset.attributes.items()
            if found.value and "person" in found.sources and name in known
        }
        picture = read_image(self.evidence(asset.views[0].crop))
        add_exemplar(
            replace(self.settings, kb=kb), picture, asset.category, labels, asset.id, f"reviewed by {self.who}"
        )
        return kb

    def refresh_files(self) -> None:
        from wayside.inventory.outputs import write_outputs

        write_outputs(self.inventory)
