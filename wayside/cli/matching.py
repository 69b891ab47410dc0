"""Commands that score matching and inventories, and train the matcher."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import InventoryArgument, JsonOption, SurveyArgument, eval_app

OutOption = Annotated[Path | None, typer.Option("--out", help="A folder for scores.json and the worst errors.")]


@eval_app.command("inventory")
def eval_inventory(
    inventory: InventoryArgument, survey: SurveyArgument, out: OutOption = None, as_json: JsonOption = False
) -> None:
    """Precision, recall, F1 at 1 m and position error of an inventory, against the survey's truth."""
    from wayside.evals.inventory import evaluate_inventory
    from wayside.evals.reporting import show

    show(evaluate_inventory(inventory, survey, out), as_json)
