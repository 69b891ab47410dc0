"""Scores an inventory's work orders against a simulated street's defects."""

from pathlib import Path
from typing import get_args

from wayside.core.records import Status
from wayside.core.settings import Settings
from wayside.core.tables import numbers, read_table
from wayside.evals.reporting import Report, Row, detection_rates
from wayside.evals.updating import XYZ, true_rows
from wayside.inventory.store import Inventory
from wayside.knowledge_base.schema import Defect
from wayside.knowledge_base.standards import Standards

# Stated here and not read from the policy, which is what is being scored.
HAZARDS = {("manhole", "open"), ("manhole", "damaged"), ("signal_light", "damaged")}


def evaluate_orders(folder: Path, survey_folder: Path, settings: Settings) -> Report:
    """An order, to inspect or to mend, is a hit when its asset is a true one and has the defect that it names."""
    path = survey_folder / "truth" / "assets.csv"
    truth = read_table(path, ["id", "category", *XYZ, "defects", "ignore"])
    inventory = Inventory(folder)
    table = inventory.table()
    found = table[table["status"] != Status.REJECTED]
    true_xyz = inventory.crs.to_metric(numbers(truth, XYZ, path)) - inventory.surveys()[-1].offset_m
    true_id = dict(zip(found["id"], true_rows(found, truth, true_xyz)["id"], strict=True))
    ignored = set(truth.loc[truth["ignore"] == "1", "id"])
    planted = {
        (asset_id, defect): category
        for asset_id, category, defects in truth[["id", "category", "defects"]].itertuples(index=False)
        for defect in filter(None, defects.split(";"))
        if asset_id not in ignored
    }
    every_order = inventory.work_orders()
    orders = [
        ((true_id.get(order.asset_id), order.finding), order)
        for order in every_order
        if order.finding in get_args(Defect) and true_id.get(order.asset_id) not in ignored
    ]

    def rates(defects: set[str]) -> Row:
        said = [pair for pair, order in orders if order.finding in defects]
        true, hits = sum(defect in defects for _, defect in planted), sum(pair in planted for pair in said)
        return {"true": true, "ordered": len(said), "hits": hits} | detection_rates(hits, len(said), true)

    present = {defect for _, defect in planted} | {order.finding for _, order in orders}
    rows = {defect: rates({defect}) for defect in sorted(present)} | {"all": rates(present)}
    hazards = {pair for pair, category in planted.items() if (category, pair[1]) in HAZARDS}
    overlooked = hazards - {pair for pair, order in orders if order.priority == 1}
    stored = {(each.citation, each.text) for each in Standards(settings.kb, settings.model("text_embedder")).clauses}
    cited = [order for order in every_order if order.citation]
    unresolved = sum((order.citation, order.clause_text) not in stored for order in cited)
    details = {
        "hazards": len(hazards),
        "hazards_not_in_top_priority": sorted(overlooked),
        "unresolved_citations": unresolved,
        "missed": sorted(planted.keys() - {pair for pair, _ in orders}),
        "false": [(order.asset_id, order.finding, order.evidence) for pair, order in orders if pair not in planted],
    }
    notes = [
        f"{len(overlooked)} of {len(hazards)} planted hazards are missing from the top priority.",
        f"{unresolved} of {len(cited)} citations do not resolve; {len(every_order) - len(cited)} orders cite nothing.",
    ]
    return Report(f"Work orders for {survey_folder.name}", rows, details, notes)
