"""Finished pieces of work, kept so that a repeated command skips them."""

import hashlib
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from wayside.core.records import Asset, Box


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

    def save_all(self, step: str, pieces: Mapping[str, Piece]) -> None:
        """All of them or none."""
        rows = (
            (step, unit, any(asset.waiting for asset in piece.assets), piece.model_dump_json(exclude_defaults=True))
            for unit, piece in pieces.items()
        )
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?)", rows)

    def latest(self, steps: Sequence[str], unit: str) -> Piece:
        """The unit as the last of `steps` that worked on it left it."""
        for step in reversed(steps):
            if row := self._db.execute("SELECT piece FROM pieces WHERE step = ? AND unit = ?", [step, unit]).fetchone():
                return Piece.model_validate_json(row[0])
        return Piece()

    def keep_only(self, steps: Collection[str]) -> None:
        with self._db:
            self._db.execute(f"DELETE FROM pieces WHERE step NOT IN ({','.join('?' * len(steps))})", list(steps))
