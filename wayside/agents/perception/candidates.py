"""Where a survey saw something that could be an asset, whatever it then made of it.

A later survey reads this to tell an asset that is new from one that was only overlooked.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wayside.agents.job import evidence_folder
from wayside.agents.perception.subjects import size_of
from wayside.core.arrays import Floats
from wayside.core.files import replacing
from wayside.core.records import Asset

NO_CANDIDATES = np.empty((0, 5))  # the columns are x, y, z, width and height


def save_candidates(out: Path, fingerprint: str, tile: str, candidates: Iterable[Asset]) -> None:
    rows = np.array([(*each.position, *size_of(each)) for each in candidates])
    with replacing(_folder(out, fingerprint) / f"{tile}.npy") as draft:
        np.save(draft, rows)


def load_candidates(out: Path, fingerprint: str) -> Floats:
    """Empty for a survey that came with its boxes, or whose evidence has been removed."""
    return np.vstack([NO_CANDIDATES, *map(np.load, sorted(_folder(out, fingerprint).glob("[!.]*.npy")))])


def _folder(out: Path, fingerprint: str) -> Path:
    return out / evidence_folder(fingerprint) / "candidates"
