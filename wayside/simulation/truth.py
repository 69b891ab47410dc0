"""The tables under truth/."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wayside.core.records import Change
from wayside.knowledge_base.schema import load_schema
from wayside.simulation import boxes
from wayside.simulation.drive import ORIGIN
from wayside.simulation.layout import Street
from wayside.simulation.resurvey import Fate
from wayside.simulation.things import Thing, place
from wayside.survey.survey import Survey


def attribute_table(assets: Sequence[Thing]) -> pd.DataFrame:
    return pd.DataFrame([asset.attributes for asset in assets]).fillna("").sort_index(axis="columns")


def asset_table(street: Street, survey: Survey, seen: boxes.Sightings, seen_from_above: bool) -> pd.DataFrame:
    assets, schema = [thing for thing in street.things if thing.is_asset], load_schema()
    placed = place(assets, street.road)
    table = pd.DataFrame({"id": [asset.id for asset in assets], "category": [asset.kind for asset in assets]})
    table[["x", "y", "z"]] = placed.centre + survey.origin
    hidden = boxes.hidden(survey, placed.centre, place(street.vehicles, street.road))
    table["ignore"] = (hidden & ~table["id"].isin(seen.id) & (not seen_from_above)).astype(int)
    table[["height_m", "width_m", "depth_m"]] = placed.size_m[:, [2, 0, 1]]
    upness = placed.world_from_thing[:, 2, 2].clip(max=1)
    table["mounting_height_m"] = np.array([asset.lift_m for asset in assets]) * upness
    table["lean_deg"], table["facing_deg"] = np.degrees(np.arccos(upness)), placed.facing_deg
    table["hidden"] = hidden.astype(int)
    defect_of = {
        (kind, (name, value)): defect
        for kind, category in schema.categories.items()
        for name, attribute in category.attributes.items()
        for value, defect in attribute.defects.items()
    }
    table["defects"] = [
        ";".join(defect_of[asset.kind, pair] for pair in asset.attributes.items() if (asset.kind, pair) in defect_of)
        for asset in assets
    ]
    return table.round(3).join(attribute_table(assets))


def observation_table(survey: Survey, seen: boxes.Sightings) -> pd.DataFrame:
    table = boxes.as_table(survey, seen).assign(id=seen.id)[seen.is_asset]
    return table[["image", "x1", "y1", "x2", "y2", "id", "category"]]


def decoy_table(street: Street, survey: Survey) -> pd.DataFrame:
    """The plate on the lorry comes last, and has no position."""
    decoys = [thing for thing in street.things if thing.mimics]
    rows = [(decoy.id, decoy.kind, decoy.mimics) for decoy in decoys] + [(0, "lorry_plate", "traffic_sign")]
    table = pd.DataFrame(rows, columns=["id", "kind", "mimics"])
    table[["x", "y", "z"]] = np.vstack([place(decoys, street.road).centre + survey.origin, np.full(3, np.nan)])
    return table.round(3)


def change_table(earlier: Street, later: Street, fates: dict[int, Fate], survey: Survey) -> pd.DataFrame:
    """Every asset of either visit, in the coordinates of the first."""
    before = {thing.id: thing for thing in earlier.things if thing.is_asset}
    assets = list((before | {thing.id: thing for thing in later.things if thing.is_asset}).values())
    centres = place(assets, later.road).centre
    table = pd.DataFrame({"id": [asset.id for asset in assets], "category": [asset.kind for asset in assets]})
    table[["x", "y", "z"]] = centres + ORIGIN
    outcomes = [fates.get(asset.id, Fate(Change.UNCHANGED)) for asset in assets]
    table["change"], table["cause"] = [fate.change.value for fate in outcomes], [fate.cause for fate in outcomes]
    table["hidden"] = boxes.hidden(survey, centres, place(later.vehicles, later.road)).astype(int)
    earlier_centres = place(list(before.values()), earlier.road).centre + ORIGIN
    return table.join(pd.DataFrame(earlier_centres, columns=["earlier_x", "earlier_y", "earlier_z"])).round(3)
