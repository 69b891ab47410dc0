"""Commands that show and score an inventory's points."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import InventoryArgument, JsonOption, SurveyArgument, app, eval_app
from wayside.cli.matching import OutOption


@app.command()
def view(
    inventory: InventoryArgument,
    around: Annotated[str | None, typer.Option(metavar="ID", help="Show only the 30 m around this asset.")] = None,
    survey: Annotated[Path | None, typer.Option(help="The last survey's folder, if it has moved.")] = None,
) -> None:
    """Show the last survey's cloud in Open3D, with the assets in colour."""
    from rich.console import Console
    from rich.text import Text

    from wayside.inventory.view3d import coloured_cloud, show_cloud

    cloud = coloured_cloud(inventory, survey, around)
    for category, colour in cloud.legend.items():
        Console().print(Text.assemble(("■ ", colour), category))
    show_cloud(cloud)


@eval_app.command("segmentation")
def eval_segmentation(
    inventory: InventoryArgument, survey: SurveyArgument, out: OutOption = None, as_json: JsonOption = False
) -> None:
    """Precision and recall at IoU 0.5, and mean IoU, of the assets' points against the cloud's labels."""
    from wayside.evals.reporting import show
    from wayside.evals.segmentation import evaluate_segmentation

    show(evaluate_segmentation(inventory, survey, out), as_json)
