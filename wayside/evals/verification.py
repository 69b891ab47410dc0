"""What verification removes: an inventory scored with its rejected assets, and without them."""

from pathlib import Path

from wayside.core.records import Status
from wayside.evals.inventory import score_assets
from wayside.evals.reporting import Report, Row, ratio
from wayside.evals.truth import read_truth
from wayside.inventory.store import Inventory
from wayside.survey.readers import read_survey


def evaluate_verification(folder: Path, survey_folder: Path) -> Report:
    survey, table = read_survey(survey_folder), Inventory(folder).table()
    truth = read_truth(survey)
    before, after = (
        score_assets(part["category"].to_numpy(str), part[["x", "y", "z"]].to_numpy() - survey.origin, truth)
        for part in (table, table[table["status"] != Status.REJECTED])
    )
    counts = {
        "false": (before.false.sum(), after.false.sum()),
        "true": ((before.hit >= 0).sum(), (after.hit >= 0).sum()),
    }
    rows: dict[str, Row] = {
        name: {"offered": int(offered), "kept": int(kept), "removed_share": ratio(offered - kept, offered)}
        for name, (offered, kept) in counts.items()
    }
    return Report(f"Verification on {survey.name}", rows)
