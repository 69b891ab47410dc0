"""Which of the survey's points each asset was given."""

from collections.abc import Iterator

import numpy as np

from wayside.core.arrays import Ints
from wayside.core.errors import WaysideError
from wayside.core.records import Asset
from wayside.inventory import flat
from wayside.inventory.exports.source import found_by_last_drive
from wayside.inventory.store import Inventory


def point_indices(inventory: Inventory, asset: Asset) -> Ints:
    """Places in the survey's cloud files, taken in order."""
    if asset.points is None:
        return np.empty(0, np.int64)
    path = (inventory.folder / asset.points).with_suffix(".index.npy")
    try:
        return np.load(path).astype(np.int64)
    except (OSError, ValueError, EOFError) as error:
        raise WaysideError(f"{path}: cannot be read ({error}). Restore the evidence folder.") from error


def segmented_assets(inventory: Inventory) -> Iterator[tuple[Asset, Ints]]:
    """The last drive's assets that have points, without the rejected ones."""
    table = inventory.table()
    for asset in found_by_last_drive(inventory, table["id"][flat.standing(table)].tolist(), boxes=False):
        if asset.points:
            yield asset, point_indices(inventory, asset)
