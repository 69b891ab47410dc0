"""Assets as the rows of one table."""

import json
import sqlite3
from collections.abc import Iterator

import pandas as pd

from wayside.core.records import Asset, Change, Finding, Status
from wayside.knowledge_base.schema import Schema

UNKNOWN = "unknown"
PERSON = "person"
MEASUREMENTS = (
    "height_m", "width_m", "depth_m", "mounting_height_m", "centre_height_m", "facing_deg", "lean_deg", "reflectivity",
)  # fmt: skip
COLUMNS = (
    "id", "category", "x", "y", "z", "status", "change", "confidence", "source", "seen_in", "corrected", "boxes",
    "crop", "defects", "suspected", *MEASUREMENTS,
)  # fmt: skip


def defects_of(asset: Asset, schema: Schema) -> Iterator[tuple[str, str, Finding, bool]]:
    """Each defect that the asset shows or may show: its name, the attribute, the finding, and whether it is sure."""
    for attribute, finding in asset.attributes.items():
        if defect := schema.defect(asset.category, attribute, finding.value):
            yield defect, attribute, finding, True
        # Beside a person's value, the best guess is what a later survey has read.
        elif (finding.value is None or PERSON in finding.sources) and (
            defect := schema.defect(asset.category, attribute, finding.best_guess)
        ):
            yield defect, attribute, finding, False


def flat_row(asset: Asset, schema: Schema, seen_in: int, corrected: bool) -> tuple[object, ...]:
    """The values of COLUMNS, then the attributes as JSON."""
    defects = [(defect, sure) for defect, _, _, sure in defects_of(asset, schema)]
    return (
        asset.id,
        asset.category,
        *asset.position,
        asset.status.value,
        asset.change.value if asset.change else "",
        asset.confidence,
        asset.source,
        seen_in,
        corrected,
        len(asset.observations),
        asset.views[0].crop if asset.views else "",
        " ".join(sorted({defect for defect, sure in defects if sure})),
        " ".join(sorted({defect for defect, sure in defects if not sure})),
        *map(asset.measured, MEASUREMENTS),
        json.dumps({name: finding.value or UNKNOWN for name, finding in asset.attributes.items()}),
    )


def read_flat_table(connection: sqlite3.Connection) -> pd.DataFrame:
    rows = connection.execute(f"SELECT {', '.join(COLUMNS)}, attributes FROM assets ORDER BY rowid").fetchall()
    table = pd.DataFrame(rows, columns=[*COLUMNS, "attributes"])
    numeric = dict.fromkeys(["x", "y", "z", "confidence", *MEASUREMENTS], float)
    table = table.astype(numeric | {"corrected": bool, "seen_in": int, "boxes": int})
    # Assets share few combinations of values, so each combination is parsed once.
    combination, distinct = pd.factorize(table.pop("attributes"))
    attributes = pd.DataFrame(json.loads(f"[{','.join(distinct)}]"), dtype=str).fillna("")
    attributes = attributes[sorted(attributes)].rename(columns={name: f"attribute_{name}" for name in COLUMNS})
    return pd.concat([table, attributes.take(combination).reset_index(drop=True)], axis=1)


def standing(table: pd.DataFrame) -> pd.Series:
    """Which rows are assets that are believed to be there."""
    return (table["status"] != Status.REJECTED) & (table["change"] != Change.MISSING)
