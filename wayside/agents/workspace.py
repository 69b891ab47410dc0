"""Finished pieces of work, kept so that a repeated command skips them."""

import hashlib
import json
import sqlite3
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from wayside.core.records import Asset, Box

TILES_KEPT = 4


class Piece(BaseModel):
    """What one step made of one unit of work, which is a frame or a tile."""

    assets: list[Asset] = []
    boxes: list[tuple[int, str, Box, float]] = []  # frame, category, pixels, score
    skipped: dict[str, str] = {}  # unreadable images, with the cause
    warnings: list[str] = []


def step_key(name: str, *inputs: object) -> str:
    """Names a step by everything that its results depend on, so that a changed input finds nothing done."""
    return f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}"


class Workspace:
    def __init__(self, path: Path) -> None:
        # The graph runs its nodes on other threads, one at a time.
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS pieces (step, unit, waiting, piece, PRIMARY KEY (step, unit));"""
        )

    def close(self) -> None:
        self._db.close()

    def units(self, step: str) -> list[str]:
        return [unit for (unit,) in self._db.execute("SELECT unit FROM pieces WHERE step = ? ORDER BY unit", [step])]

    def waiting(self, step: str) -> list[str]:
        """The units in which the step left a request unanswered."""
        rows = self._db.execute("SELECT unit FROM pieces WHERE step = ? AND waiting ORDER BY unit", [step])
        return [unit for (unit,) in rows]

    def save_all(self, step: str, pieces: Iterable[tuple[str, Piece]]) -> None:
        """All of them or none."""
        rows = (
            (step, unit, any(asset.waiting for asset in piece.assets), piece.model_dump_json(exclude_defaults=True))
            for unit, piece in pieces
        )
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?)", rows)

    def latest(self, steps: Sequence[str], unit: str) -> Piece:
        """The unit as the last of `steps` that worked on it left it."""
        row = self._latest("piece", steps, unit)
        return Piece.model_validate_json(row[0]) if row else Piece()

    def outline(self, steps: Sequence[str], unit: str) -> tuple[int, dict[str, str], bool]:
        """Without building its assets: their number, the images skipped, and whether any asset has views."""
        columns = """json_array_length(piece, '$.assets'), json_extract(piece, '$.skipped'), instr(piece, '"views":')"""
        count, skipped, views = self._latest(columns, steps, unit) or (0, None, 0)
        return count or 0, json.loads(skipped or "{}"), views > 0

    def _latest(self, columns: str, steps: Sequence[str], unit: str) -> Any:
        query = f"SELECT {columns} FROM pieces WHERE step = ? AND unit = ?"
        return next(filter(None, (self._db.execute(query, [step, unit]).fetchone() for step in reversed(steps))), None)

    def keep_only(self, steps: Collection[str]) -> None:
        with self._db:
            self._db.execute(f"DELETE FROM pieces WHERE step NOT IN ({','.join('?' * len(steps))})", list(steps))


class StoredAssets(Sequence[Asset]):
    """The assets of some tiles, read back a tile at a time, since a city's would not fit in memory."""

    def __init__(self, workspace: Workspace, steps: Sequence[str], tiles: Sequence[str]) -> None:
        self._tiles, self._piece = tiles, lru_cache(TILES_KEPT)(partial(workspace.latest, steps))
        self._starts, self.skipped, self.pictured = [0], dict[str, str](), False
        for count, skipped, pictured in (workspace.outline(steps, tile) for tile in tiles):
            self._starts.append(self._starts[-1] + count)
            self.skipped |= skipped
            self.pictured |= pictured

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Asset]:
        return (asset for tile in self._tiles for asset in self._piece(tile).assets)

    def __getitem__(self, number: Any) -> Any:
        tile = bisect_right(self._starts, number) - 1
        return self._piece(self._tiles[tile]).assets[number - self._starts[tile]]
