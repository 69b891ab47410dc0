"""Commands that score matching and inventories, and train the matcher."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import InventoryArgument, JsonOption, KbOption, SurveyArgument, eval_app, train_app
from wayside.core.settings import Settings
from wayside.evals.detection_protocol import Protocol

OutOption = Annotated[Path | None, typer.Option("--out", help="A folder for scores.json and the worst errors.")]
ProtocolOption = Annotated[Protocol, typer.Option(help="Pool WHU-Infra3D's cities, or give each its own row.")]


@eval_app.command("inventory")
def eval_inventory(
    inventory: InventoryArgument,
    survey: SurveyArgument,
    protocol: ProtocolOption = Protocol.IN_DOMAIN,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Precision, recall, F1 at 1 m and position error of an inventory, against the survey's truth."""
    from wayside.evals.inventory import evaluate_inventory
    from wayside.evals.reporting import show

    show(evaluate_inventory(inventory, survey, out, protocol), as_json)


@eval_app.command("verification")
def eval_verification(inventory: InventoryArgument, survey: SurveyArgument, as_json: JsonOption = False) -> None:
    """How many false assets, and how many true ones, verification rejected."""
    from wayside.evals.reporting import show
    from wayside.evals.verification import evaluate_verification

    show(evaluate_verification(inventory, survey), as_json)


@eval_app.command("matching")
def eval_matching(
    surveys: Annotated[list[Path], typer.Argument(metavar="SURVEY...", help="Surveys with boxes and truth.")],
    matcher: Annotated[
        str,
        typer.Option(
            metavar="NAME_OR_PATH",
            help="rays, geometry, visual, a file from `wayside train matcher`, or learned to train by the protocol.",
        ),
    ] = "rays",
    refine: Annotated[bool, typer.Option(help="Refine by geometry, or cluster by the affinity alone.")] = True,
    appearance: Annotated[bool, typer.Option("--appearance", help="Also compare the boxes' pixels.")] = False,
    true_boxes: Annotated[bool, typer.Option("--true-boxes", help="Match the true boxes, not detections.csv.")] = False,
    protocol: ProtocolOption = Protocol.IN_DOMAIN,
    kb: KbOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Homogeneity and completeness of the matched boxes, and F1 of the assets that they place."""
    from wayside.evals.matching import evaluate_matching
    from wayside.evals.reporting import show

    report = evaluate_matching(
        surveys,
        Settings(kb=kb),
        matcher=matcher,
        refine=refine,
        appearance=appearance,
        true_boxes=true_boxes,
        protocol=protocol,
        out=out,
    )
    show(report, as_json)


@train_app.command("matcher")
def train_matcher(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the weights, such as matcher.safetensors.")],
    surveys: Annotated[
        list[Path] | None, typer.Argument(metavar="[SURVEY]...", help="With true boxes. By default, simulated streets.")
    ] = None,
    kb: KbOption = None,
) -> None:
    """Fit the spatial-attention matcher."""
    from wayside.evals.matching_boxes import training_scenes
    from wayside.knowledge_base.schema import load_schema
    from wayside.models.matcher import save_matcher
    from wayside.training import matcher

    save_matcher(matcher.train_matcher(training_scenes(surveys or [], load_schema(kb))), out)
    typer.echo(f"Wrote {out}. Use it with --matcher {out}")
