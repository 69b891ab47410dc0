"""The stored inventory: surveys, each asset's history, people's corrections and work orders."""

import copy
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd
from pydantic import TypeAdapter

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.records import Asset, Change, Observation
from wayside.inventory.corrections import corrected
from wayside.inventory.database import connect, create_database
from wayside.inventory.entries import Correction, HistoryEntry, SurveyEntry, WorkOrder
from wayside.inventory.flat import read_flat_table
from wayside.knowledge_base.schema import Schema, load_schema
from wayside.survey.coordinates import CoordinateSystem

DATABASE = "inventory.db"
FRAME_COLUMNS = ["image", "width", "height", "station", "x", "y", "z"]
BOXES = TypeAdapter(list[Observation])

_parse_schema = lru_cache(maxsize=4)(Schema.model_validate_json)


class AssetState(NamedTuple):
    found: Asset  # as last found, before any correction
    current: Asset
    seen_in: int  # the survey that last found it
    corrected: bool


class Inventory:
    """Reads an inventory. Each call opens its own connection, so threads may share one, and a run may write meanwhile.

    Positions are in the metric system of `crs`. `wayside.inventory.ledger` does the writing.
    """

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = Path(folder)
        self._held: sqlite3.Connection | None = None
        if not self.exists(self.folder):
            if not create:
                raise WaysideError(f"{folder}: holds no inventory. Make one with `wayside run` or `wayside import`.")
            create_database(self.folder / DATABASE)
        self.surveys()  # so that a newer or damaged file is refused now

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / DATABASE).is_file()

    def connection(self, *, writing: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        return nullcontext(self._held) if self._held else connect(self.folder / DATABASE, writing=writing)

    @contextmanager
    def snapshot(self, *, writing: bool = False) -> Iterator[Self]:
        """The inventory within one transaction, so that several reads agree with each other."""
        with self.connection(writing=writing) as connection:
            held = copy.copy(self)
            held._held = connection
            yield held

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self.connection() as connection:
            return connection.execute(query, values).fetchall()

    def _entries(self, kind: Any, query: str, *values: object) -> list[Any]:
        with self.connection() as connection:
            return [kind.model_validate_json(entry) for (entry,) in connection.execute(query, values)]

    @property
    def revision(self) -> int:
        """Rises with every write."""
        return self._rows("SELECT number FROM revision")[0][0]

    @property
    def schema(self) -> Schema:
        with self.connection() as connection:
            last = connection.execute("SELECT schema FROM surveys ORDER BY number DESC LIMIT 1").fetchone()
            return _parse_schema(last[0]) if last else load_schema()

    @property
    def crs(self) -> CoordinateSystem:
        surveys = self.surveys()
        return surveys[-1].crs if surveys else CoordinateSystem()

    @property
    def kb(self) -> Path | None:
        """The knowledge base that was last used with it."""
        return next((Path(entry.kb) for entry in reversed(self.surveys()) if entry.kb), None)

    def surveys(self) -> list[SurveyEntry]:
        return self._entries(SurveyEntry, "SELECT entry FROM surveys ORDER BY number")

    def frames(self, number: int) -> pd.DataFrame:
        rows = self._rows(f"SELECT {', '.join(FRAME_COLUMNS)} FROM frames WHERE survey = ? ORDER BY rowid", number)
        return pd.DataFrame(rows, columns=FRAME_COLUMNS)

    def route(self, number: int | None = None) -> Floats:
        """The stations (n, 3) of a survey, by default the last, in driving order."""
        frames = self.frames(number or len(self.surveys()))
        return frames.groupby("station")[["x", "y", "z"]].mean().to_numpy(float)

    def table(self) -> pd.DataFrame:
        """Every asset as one row: `flat.COLUMNS`, then a column for each attribute."""
        with self.connection() as connection:
            return read_flat_table(connection)

    def ids(self) -> list[str]:
        return [asset_id for (asset_id,) in self._rows("SELECT id FROM assets ORDER BY rowid")]

    def first_seen_in(self, number: int) -> list[str]:
        """The assets that no survey before this one knew, with those that people added after it."""
        before = "SELECT 1 FROM history WHERE asset_id = id AND survey < ?1"
        query = f"SELECT id FROM assets WHERE NOT EXISTS ({before}) AND NOT (source = 'person' AND seen_in < ?1)"
        return [asset_id for (asset_id,) in self._rows(f"{query} ORDER BY rowid", number)]

    def asset(self, asset_id: str) -> Asset:
        return self.state(asset_id).current

    def assets(self, ids: Iterable[str] | None = None, *, boxes: bool = True) -> Iterator[Asset]:
        """Streams assets, with people's corrections. Leaving out their boxes is quicker."""
        return (state.current for state in self.states(ids, boxes=boxes))

    def state(self, asset_id: str) -> AssetState:
        if states := list(self.states([asset_id])):
            return states[0]
        raise WaysideError(f"{self.folder}: has no asset {asset_id}. Its ids are listed in assets.csv.")

    def states(self, ids: Iterable[str] | None = None, *, boxes: bool = True) -> Iterator[AssetState]:
        """Ids that the inventory lacks are passed over."""
        with self.snapshot() as held:
            schema = held.schema
            corrections, merged = defaultdict(list), defaultdict(list)
            for correction in held.corrections():
                corrections[correction.asset_id].append(correction)
                if correction.into:
                    merged[correction.into].append(correction.asset_id)
            for asset_id in held.ids() if ids is None else ids:
                if state := held._fold(asset_id, corrections.get(asset_id, []), schema, boxes):
                    for other in merged.get(asset_id, []):
                        state = _with_evidence(state, held._fold(other, corrections[other], schema, boxes))
                    yield state

    def _fold(self, asset_id: str, corrections: Sequence[Correction], schema: Schema, boxes: bool) -> AssetState | None:
        query = "SELECT survey, change, record, iif(?, boxes, NULL) FROM history WHERE asset_id = ? ORDER BY survey"
        history = self._rows(query, boxes, asset_id)
        if sightings := [row for row in history if row[2]]:
            seen_in, _, record, stored_boxes = sightings[-1]
            found = _parse_asset(record, stored_boxes)
        elif corrections and corrections[0].asset:
            seen_in, found = corrections[0].survey, corrections[0].asset.model_copy()
        else:
            return None
        found.change = Change(history[-1][1]) if history and history[-1][1] else None
        if not corrections:
            return AssetState(found, found, seen_in, False)
        moved_in = max((survey for survey, change, *_ in history if change == Change.MOVED), default=0)
        return AssetState(found, corrected(found, corrections, schema, seen_in, moved_in), seen_in, True)

    def history(self, asset_id: str) -> list[HistoryEntry]:
        query = "SELECT survey, change, reasons, record, boxes FROM history WHERE asset_id = ? ORDER BY survey"
        with self.connection() as connection:
            return [
                HistoryEntry(
                    survey=survey,
                    asset_id=asset_id,
                    change=change or None,
                    reasons=json.loads(reasons),
                    asset=_parse_asset(record, boxes) if record else None,
                )
                for survey, change, reasons, record, boxes in connection.execute(query, [asset_id])
            ]

    def change_reasons(self) -> dict[str, list[str]]:
        """Why the last survey gave each asset its `change`, where there is something to say."""
        last = "SELECT max(number) FROM surveys"
        rows = self._rows(f"SELECT asset_id, reasons FROM history WHERE survey = ({last}) AND reasons != '[]'")
        return {asset_id: json.loads(reasons) for asset_id, reasons in rows}

    def corrections(self, asset_id: str | None = None) -> list[Correction]:
        query = "SELECT entry FROM corrections WHERE coalesce(asset_id = ?, TRUE) ORDER BY number"
        return self._entries(Correction, query, asset_id)

    def work_orders(self) -> list[WorkOrder]:
        return self._entries(WorkOrder, "SELECT entry FROM work_orders ORDER BY rank")


def knowledge_base_for(folder: Path, named: Path | None) -> Path | None:
    """The one named, or else the inventory's own: without it, taught defects and the policy would be lost."""
    kb = named or (Inventory(folder).kb if Inventory.exists(folder) else None)
    if named and not named.is_dir():
        raise WaysideError(f"{named}: no such knowledge base. Make one with `wayside learn`.")
    if kb and not kb.is_dir():
        raise WaysideError(
            f"{folder}: was made with the knowledge base {kb}, which is gone. Give its new place with --kb, or an "
            "empty folder to go on without it."
        )
    return kb


def _parse_asset(record: str, boxes: str | None) -> Asset:
    asset = Asset.model_validate_json(record)
    if boxes:
        asset.observations = BOXES.validate_json(boxes)
    return asset


def _with_evidence(state: AssetState, duplicate: AssetState | None) -> AssetState:
    """Adds the boxes and views of a duplicate that a person merged in, if the same survey found both."""
    if duplicate is None or duplicate.seen_in != state.seen_in:
        return state
    kept, other = state.current, duplicate.current
    both = {"observations": kept.observations + other.observations, "views": kept.views + other.views}
    return state._replace(current=kept.model_copy(update=both))
