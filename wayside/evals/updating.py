"""Scores the changes that an inventory reports against those that a simulated re-survey made."""

from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.arrays import Floats
from wayside.core.records import Change, Status
from wayside.core.tables import numbers, read_table
from wayside.evals.inventory import score_assets
from wayside.evals.reporting import Report, Row, detection_rates, ratio
from wayside.evals.truth import Truth
from wayside.inventory.store import Inventory

XYZ = ["x", "y", "z"]


def true_rows(found: pd.DataFrame, truth: pd.DataFrame, true_xyz: Floats) -> pd.DataFrame:
    """The row of `truth` that each asset is a hit for, by the rule of `wayside eval inventory`; NaN where none."""
    listed = Truth(truth["id"].to_numpy(str), truth["category"].to_numpy(str), true_xyz, np.zeros(len(truth), bool))
    hit = score_assets(found["category"].to_numpy(str), found[XYZ].to_numpy(), listed).hit
    return truth.reset_index(drop=True).reindex(hit).set_axis(found.index)


def evaluate_resurvey(folder: Path, survey_folder: Path) -> Report:
    """Every miss counts, also where the first survey never found the asset."""
    path = survey_folder / "truth" / "changes.csv"
    truth = read_table(path, ["id", "category", *XYZ, "change", "cause", "hidden"])
    inventory = Inventory(folder)
    table = inventory.table()
    found = table[table["status"] != Status.REJECTED]
    real = true_rows(found, truth, inventory.crs.to_metric(numbers(truth, XYZ, path)))
    reasons = inventory.change_reasons()
    by_lean = found["id"].map(lambda asset_id: "lean" in " ".join(reasons.get(asset_id, []))).astype(bool)

    def rates(change: Change, said: pd.Series | bool = True, causes: tuple[str, ...] = ("",)) -> Row:
        predicted = (found["change"] == change) & said
        hits = int((predicted & (real["change"] == change) & real["cause"].isin(causes)).sum())
        true = int(((truth["change"] == change) & truth["cause"].isin(causes)).sum())
        return {"true": true, "predicted": int(predicted.sum()), "hits": hits} | detection_rates(
            hits, int(predicted.sum()), true
        )

    rows = {change.value: rates(change) for change in (Change.NEW, Change.MISSING, Change.MOVED)}
    rows["changed by lean"] = rates(Change.CHANGED, by_lean, ("lean",))
    rows["changed by wear"] = rates(Change.CHANGED, ~by_lean, ("wear",))
    hidden = (real["hidden"] == "1") & (real["change"] != Change.MISSING)
    falsely = int((found["change"][hidden] == Change.MISSING).sum())
    wrong = found["change"].isin([*Change]) & (found["change"] != real["change"].fillna(Change.UNCHANGED))
    wrong &= (found["change"] != Change.NOT_SEEN) | real["change"].isin([Change.MISSING, Change.MOVED, Change.CHANGED])
    details = {
        "hidden": int(hidden.sum()),
        "hidden_but_missing_share": ratio(falsely, hidden.sum()),
        "errors": [
            {"id": asset_id, "reported": reported, "true": true, "reasons": reasons.get(asset_id, [])}
            for asset_id, reported, true in zip(
                found["id"][wrong], found["change"][wrong], real["change"][wrong].fillna("no asset"), strict=True
            )
        ],
    }
    note = f"{falsely} of the inventory's {hidden.sum()} assets that a vehicle hid were reported missing."
    return Report(f"Changes in {survey_folder.name}", rows, details, [note])
