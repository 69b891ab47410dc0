"""Every write to an inventory."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.arrays import Floats
from wayside.core.records import Point
from wayside.inventory.entries import Correction, HistoryEntry, SurveyEntry, WorkOrder
from wayside.inventory.flat import COLUMNS, flat_row
from wayside.inventory.store import BOXES, FRAME_COLUMNS, Inventory
from wayside.knowledge_base.schema import Schema, load_schema
from wayside.survey.coordinates import CoordinateSystem

_FIELDS = (*COLUMNS, "attributes")
_PUT_ASSET = (
    f"INSERT INTO assets VALUES ({', '.join('?' * len(_FIELDS))}) "
    f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _FIELDS[1:])}"
)


@contextmanager
def writing(inventory: Inventory) -> Iterator["Ledger"]:
    """All that is written within this is stored, or none of it."""
    with inventory.snapshot(writing=True) as held, held.connection() as connection:
        yield Ledger(held, connection)


class Ledger:
    def __init__(self, inventory: Inventory, connection: sqlite3.Connection) -> None:
        self.inventory = inventory  # which reads what has been written so far
        self._connection = connection

    @cached_property
    def _highest_number(self) -> Counter[str]:
        highest: Counter[str] = Counter()
        for (asset_id,) in self._connection.execute("SELECT id FROM ids"):
            if parts := re.fullmatch(r"(.+)-([0-9]{1,18})", asset_id):
                highest[parts[1]] = max(highest[parts[1]], int(parts[2]))
        return highest

    def new_id(self, category: str, schema: Schema) -> str:
        """Such as SL-014. No id is given twice, even after its asset has gone."""
        known = schema.categories.get(category)
        prefix = (known and known.prefix) or category.upper()
        self._highest_number[prefix] += 1
        return f"{prefix}-{self._highest_number[prefix]:03d}"

    def put_survey(self, entry: SurveyEntry, schema: Schema) -> None:
        self._connection.execute(
            "INSERT INTO surveys VALUES (?, ?, ?) "
            "ON CONFLICT (number) DO UPDATE SET entry = excluded.entry, schema = excluded.schema",
            (entry.number, entry.model_dump_json(), schema.model_dump_json()),
        )

    def adopt(self, kb: Path) -> None:
        """Remembers a knowledge base, and takes up what its schema now counts as defects."""
        surveys, stored, place = self.inventory.surveys(), self.inventory.schema, str(kb.resolve())
        schema = stored.updated(load_schema(kb))
        if not surveys or (schema == stored and surveys[-1].kb == place):
            return
        self.put_survey(surveys[-1].model_copy(update={"kb": place}), schema)
        if schema != stored:
            self._refresh(self.inventory.ids())

    def add_frames(self, number: int, frames: pd.DataFrame) -> None:
        rows = ((number, *row) for row in frames[FRAME_COLUMNS].itertuples(index=False))
        self._connection.executemany("INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def put_history(self, entries: Iterable[HistoryEntry]) -> None:
        """Stores what the latest survey made of each asset."""
        schema, execute = self.inventory.schema, self._connection.execute
        for entry in entries:
            asset, change = entry.asset, entry.change.value if entry.change else ""
            record = asset.model_dump_json(exclude={"observations"}) if asset else None
            boxes = BOXES.dump_json(asset.observations).decode() if asset else None
            execute("INSERT OR IGNORE INTO ids VALUES (?)", [entry.asset_id])
            execute(
                "INSERT OR REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?)",
                (entry.asset_id, entry.survey, change, json.dumps(entry.reasons), record, boxes),
            )
            if asset:
                execute(_PUT_ASSET, flat_row(asset, schema, entry.survey, corrected=False))
            else:
                execute("UPDATE assets SET change = ? WHERE id = ?", (change, entry.asset_id))
        self._refresh(_concerned(self.inventory.corrections()))

    def remove_last_survey(self) -> None:
        """Puts every asset back as it was before. Ids and corrections stay."""
        self._connection.execute("DELETE FROM surveys WHERE number = (SELECT max(number) FROM surveys)")
        ids = self.inventory.ids()
        self._connection.execute("DELETE FROM assets")
        self._refresh(ids)

    def add_corrections(self, corrections: Sequence[Correction]) -> None:
        for correction in corrections:
            self._connection.execute("INSERT OR IGNORE INTO ids VALUES (?)", [correction.asset_id])
            self._connection.execute(
                "INSERT INTO corrections (asset_id, entry) VALUES (?, ?)",
                (correction.asset_id, correction.model_dump_json()),
            )
        self._refresh(_concerned(corrections))

    def put_work_orders(self, orders: Sequence[WorkOrder]) -> None:
        rows = [(order.rank, order.model_dump_json()) for order in orders]
        if rows != self._connection.execute("SELECT rank, entry FROM work_orders ORDER BY rank").fetchall():
            self._connection.execute("DELETE FROM work_orders")
            self._connection.executemany("INSERT INTO work_orders VALUES (?, ?)", rows)

    def move_everything(self, move: Callable[[Floats], Floats], metric: str | None) -> None:
        """Puts all stored positions into another metric system."""
        execute = self._connection.execute

        def moved(point: Point) -> Point:
            return tuple(move(np.array([point]))[0].tolist())

        for entry in self.inventory.surveys():
            frames = self.inventory.frames(entry.number)
            frames[["x", "y", "z"]] = move(frames[["x", "y", "z"]].to_numpy(float))
            execute("DELETE FROM frames WHERE survey = ?", [entry.number])
            self.add_frames(entry.number, frames)
            entry.crs = CoordinateSystem(own=entry.crs.own or metric, metric=metric)
            execute("UPDATE surveys SET entry = ? WHERE number = ?", (entry.model_dump_json(), entry.number))
        places = "SELECT rowid, json_extract(record, '$.position') FROM history WHERE record IS NOT NULL"
        rows = execute(places).fetchall()
        xyz = move(np.array([json.loads(position) for _, position in rows]).reshape(-1, 3))
        self._connection.executemany(
            "UPDATE history SET record = json_set(record, '$.position', json(?)) WHERE rowid = ?",
            ((json.dumps(position), rowid) for position, (rowid, _) in zip(xyz.tolist(), rows, strict=True)),
        )
        for number, stored in execute("SELECT number, entry FROM corrections").fetchall():
            correction = Correction.model_validate_json(stored)
            for holder in (correction, correction.asset):
                if holder and holder.position:
                    holder.position = moved(holder.position)
            execute("UPDATE corrections SET entry = ? WHERE number = ?", (correction.model_dump_json(), number))
        self._refresh(self.inventory.ids())

    def _refresh(self, ids: Sequence[str]) -> None:
        schema = self.inventory.schema
        for state in self.inventory.states(ids):
            self._connection.execute(_PUT_ASSET, flat_row(state.current, schema, state.seen_in, state.corrected))


def _concerned(corrections: Sequence[Correction]) -> list[str]:
    return list(dict.fromkeys(name for each in corrections for name in (each.asset_id, each.into) if name))
