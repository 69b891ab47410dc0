"""Lays out the report. The first cards are plain HTML; the rest are packed, and unpacked as the reader asks."""

import base64
import gzip
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from wayside.core.files import replacing
from wayside.core.records import Change, Status
from wayside.inventory.entries import WorkOrder
from wayside.inventory.flat import standing
from wayside.inventory.report.pictures import pictures
from wayside.inventory.sheets import positions_in
from wayside.inventory.store import Inventory
from wayside.inventory.systems import system_label
from wayside.knowledge_base.schema import in_words
from wayside.survey.coordinates import in_degrees

PLAIN_CARDS = 300
CARDS_IN_A_PACK = 100
PICTURED_CARDS = 2000
LISTED_ORDERS = 500
ROUTE_GAP_M = 100  # a longer step between stations is a break in the drive

_HERE = Path(__file__).parent
_NEWS = [Change.MISSING, Change.CHANGED, Change.MOVED, Change.NEW]


def write_report(inventory: Inventory, path: Path) -> None:
    environment = Environment(
        loader=FileSystemLoader(_HERE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["words"] = in_words
    script = (_HERE / "report.js").read_text(encoding="utf-8")
    with inventory.snapshot() as held, replacing(path) as draft:
        orders, schema = held.work_orders(), held.schema
        table = _most_pressing_first(held.table(), orders)
        cards = _cards(environment, held, table, orders)
        there = table[standing(table)]
        environment.get_template("report.html.j2").stream(
            surveys=held.surveys(),
            system=system_label(held.crs.own),
            total=len(table),
            standing=len(there),
            statuses=Counter(there["status"]),
            rejected=int((table["status"] == Status.REJECTED).sum()),
            changes=Counter(table.loc[table["status"] != Status.REJECTED, "change"]),
            news=_NEWS,
            categories={name: int((there["category"] == name).sum()) for name in schema.categories},
            present=set(table["category"]),
            orders=orders[:LISTED_ORDERS],
            order_count=len(orders),
            cards=[Markup(card) for card in islice(cards, PLAIN_CARDS)],
            packs=_packs(cards),
            index=_index(held, table, orders),
            pictured=PICTURED_CARDS,
            script=Markup(script),
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        ).dump(str(draft), encoding="utf-8")


def _most_pressing_first(table: pd.DataFrame, orders: Sequence[WorkOrder]) -> pd.DataFrame:
    first_order = table["id"].map({order.asset_id: order.rank for order in reversed(orders)}).astype(float)
    keys = table["status"] != Status.VERIFIED, ~table["change"].isin(_NEWS), first_order.fillna(np.inf)
    return table.iloc[np.lexsort((*keys, table["status"] == Status.REJECTED))]


def _cards(
    environment: Environment, inventory: Inventory, table: pd.DataFrame, orders: Sequence[WorkOrder]
) -> Iterator[str]:
    card: Any = environment.get_template("card.html.j2").module
    orders_of = defaultdict(list)
    for order in orders:
        orders_of[order.asset_id].append(order)
    crs, schema, reasons = inventory.crs, inventory.schema, inventory.change_reasons()
    digits = 7 if in_degrees(crs.own) else 2
    rows = zip(inventory.assets(table["id"], boxes=False), positions_in(table, crs.metric, crs.own), strict=True)
    for number, ((asset, (x, y, z)), boxes) in enumerate(zip(rows, table["boxes"].tolist(), strict=True)):
        yield card.card(
            asset,
            f"{x:.{digits}f}, {y:.{digits}f}, {z:.2f}",
            boxes,
            pictures(inventory, asset, schema) if number < PICTURED_CARDS else [],
            [name for name, finding in asset.attributes.items() if schema.defect(asset.category, name, finding.value)],
            reasons.get(asset.id, []),
            orders_of.get(asset.id, []),
        )


def _packs(cards: Iterator[str]) -> Iterator[str]:
    while pack := list(islice(cards, CARDS_IN_A_PACK)):
        yield base64.b64encode(gzip.compress("".join(pack).encode(), 4, mtime=0)).decode()


def _index(inventory: Inventory, table: pd.DataFrame, orders: Sequence[WorkOrder]) -> Markup:
    """What the plan and the filters need of every asset, in the cards' order, as JSON that may stand in a script."""
    route = inventory.route()[:, :2]
    xy = table[["x", "y"]].to_numpy()
    origin = np.concatenate([xy, route, np.zeros((1, 2))])[0]
    legs = np.split(route - origin, np.flatnonzero(np.hypot(*np.diff(route, axis=0).T) > ROUTE_GAP_M) + 1)
    lines = [shapely.simplify(shapely.LineString(leg), 0.3, preserve_topology=False) for leg in legs if len(leg) > 1]
    index = {name: table[name].tolist() for name in ("id", "category", "status", "change")} | {
        "x": (xy - origin)[:, 0].round(2).tolist(),
        "y": (xy - origin)[:, 1].round(2).tolist(),
        "ordered": table["id"].isin({order.asset_id for order in orders}).astype(int).tolist(),
        "route": [shapely.get_coordinates(line).round(1).tolist() for line in lines],
        "packSize": CARDS_IN_A_PACK,
    }
    return Markup(json.dumps(index, separators=(",", ":")).replace("<", r"\u003c"))
