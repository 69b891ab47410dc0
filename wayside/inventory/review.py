"""What a person may do to an asset. Each act is stored apart from the surveys, so it outlasts every rerun."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from wayside.core.errors import WaysideError
from wayside.core.records import Asset, Point, Status
from wayside.inventory.entries import Correction
from wayside.inventory.flat import UNKNOWN
from wayside.inventory.ledger import Ledger, writing
from wayside.inventory.store import Inventory
from wayside.knowledge_base.schema import Schema


def accept(inventory: Inventory, asset_id: str, who: str, note: str = "") -> Asset:
    with writing(inventory) as ledger:
        ledger.inventory.state(asset_id)
        return _store(ledger, asset_id, who, note, [{"kind": "accept"}])


def reject(inventory: Inventory, asset_id: str, who: str, note: str = "") -> Asset:
    with writing(inventory) as ledger:
        ledger.inventory.state(asset_id)
        return _store(ledger, asset_id, who, note, [{"kind": "reject"}])


def correct(
    inventory: Inventory,
    asset_id: str,
    who: str,
    attributes: Mapping[str, str] | None = None,
    category: str | None = None,
    position: Point | None = None,
    note: str = "",
) -> Asset:
    """`position` is in the inventory's metric system. An attribute may be set to `unknown`."""
    with writing(inventory) as ledger:
        state, schema = ledger.inventory.state(asset_id), ledger.inventory.schema
        acts: list[dict[str, Any]] = []
        if category is not None:
            category = schema.require_category(category)
            acts.append({"kind": "category", "category": category})
        if position is not None:
            acts.append({"kind": "position", "position": _finite(position)})
        acts += _attribute_acts(schema, category or state.current.category, attributes or {}, state.found)
        if not acts:
            raise WaysideError(f"{asset_id}: nothing to correct. Give an attribute, a category or a position.")
        return _store(ledger, asset_id, who, note, acts)


def merge(inventory: Inventory, duplicate_id: str, into_id: str, who: str, note: str = "") -> Asset:
    """Rejects the duplicate and gives its evidence to the other asset, which is returned."""
    with writing(inventory) as ledger:
        ledger.inventory.state(duplicate_id)
        if duplicate_id == into_id or ledger.inventory.asset(into_id).status == Status.REJECTED:
            raise WaysideError(f"{duplicate_id}: cannot be merged into {into_id}. Name another, unrejected asset.")
        _store(ledger, duplicate_id, who, note, [{"kind": "merge", "into": into_id}])
        return ledger.inventory.asset(into_id)


def add(
    inventory: Inventory,
    category: str,
    position: Point,
    who: str,
    attributes: Mapping[str, str] | None = None,
    note: str = "",
) -> str:
    """Adds an asset that no survey found, and returns its id."""
    with writing(inventory) as ledger:
        schema = ledger.inventory.schema
        category = schema.require_category(category)
        asset = Asset(
            id=ledger.new_id(category, schema), category=category, position=_finite(position), source="person"
        )
        acts = [{"kind": "add", "asset": asset}, *_attribute_acts(schema, category, attributes or {}, asset)]
        return _store(ledger, asset.id, who, note, acts).id


def _store(ledger: Ledger, asset_id: str, who: str, note: str, acts: list[dict[str, Any]]) -> Asset:
    if not who.strip():
        raise WaysideError(f"{asset_id}: a correction is stored with its author. Give a name.")
    survey = len(ledger.inventory.surveys())
    ledger.add_corrections([Correction(asset_id=asset_id, who=who, survey=survey, note=note, **act) for act in acts])
    return ledger.inventory.asset(asset_id)


def _finite(position: Point) -> Point:
    if len(position) != 3 or not all(map(math.isfinite, position)):
        raise WaysideError(f"{position}: is not a position. Give x, y and z as numbers.")
    return position


def _attribute_acts(schema: Schema, category: str, values: Mapping[str, str], found: Asset) -> Iterator[dict[str, Any]]:
    known = schema.categories[category].correctable(found.attributes)
    for name, value in values.items():
        reading = found.attributes.get(name)
        if name not in known | schema.categories[category].texts and reading is None:
            raise WaysideError(f"{name}: is not an attribute of a {category}. Choose from {', '.join(known)}.")
        if name in known and value != UNKNOWN and not known[name].accepts(value := known[name].spelling(value)):
            raise WaysideError(f"{value}: is not a value of {name}. Choose from {', '.join(known[name].values)}.")
        was = reading.value if reading else None
        yield {"kind": "attribute", "attribute": name, "value": None if value == UNKNOWN else value, "was": was}
