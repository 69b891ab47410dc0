"""A made-up register of any size, to put questions to."""

from pathlib import Path

import numpy as np
import pandas as pd

from wayside.agents.decision import decide
from wayside.core.settings import Settings
from wayside.inventory.register import import_register
from wayside.inventory.store import Inventory
from wayside.knowledge_base.schema import load_schema

AREA_PER_ASSET_M2 = 400
DEFECT_WEIGHT = 0.3


def made_up_register(count: int = 300, seed: int = 0) -> pd.DataFrame:
    """Assets of every category, with the schema's attributes and two columns that the schema does not know."""
    random = np.random.default_rng(seed)
    categories = load_schema().categories
    shares = random.dirichlet(np.full(len(categories), 12.0))
    side_m = (count * AREA_PER_ASSET_M2) ** 0.5
    parts = []
    for (name, category), size in zip(categories.items(), random.multinomial(count, shares), strict=True):
        columns = {
            "id": [f"{category.prefix}-{number + 1:03}" for number in range(size)],
            "category": name,
            "x": random.uniform(0, 2 * side_m, size).round(2),
            "y": random.uniform(0, side_m / 2, size).round(2),
            "z": random.uniform(*category.centre_height_m, size).round(2),
            "height_m": random.uniform(*category.height_m, size).round(2),
            "owner": random.choice(["council", "county", "private"], size),
            "install_year": random.integers(1990, 2025, size),
        }
        for attribute, kept in category.attributes.items():
            weights = np.array([DEFECT_WEIGHT if value in kept.defects else 1 for value in kept.values])
            columns[attribute] = random.choice(kept.values, size, p=weights / weights.sum())
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True).fillna("")


def made_up_inventory(folder: Path, count: int = 300, seed: int = 0) -> Inventory:
    """Loaded as `wayside import` loads a register."""
    folder.mkdir(parents=True, exist_ok=True)
    made_up_register(count, seed).to_csv(folder / "register.csv", index=False)
    inventory = import_register(folder / "register.csv", folder, load_schema())
    decide(inventory, Settings())
    return inventory
