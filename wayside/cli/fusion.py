"""`wayside train fusion` and `wayside eval fusion`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wayside.cli.app import JsonOption, KbOption, ProfileOption, VlmModelOption, eval_app, train_app
from wayside.cli.matching import OutOption
from wayside.core.settings import Profile, Settings

SurveysArgument = Annotated[list[Path], typer.Argument(metavar="SURVEY...", help="Surveys with truth/assets.csv.")]


@train_app.command("fusion")
def train_fusion(
    surveys: SurveysArgument,
    kb: KbOption = None,
    variant: Annotated[Literal["gaussian", "mlp", "attention"], typer.Option(help="How the inputs join.")] = "gaussian",
    vlm_steps: Annotated[int, typer.Option(min=0, help="Also tune soft tokens and a LoRA for this many steps.")] = 0,
    profile: ProfileOption = Profile.LITE,
    vlm_model: VlmModelOption = None,
) -> None:
    """Fit a model of images and points together, of which either may be absent."""
    from wayside.training import fusion

    trained = fusion.train_fusion(
        surveys, Settings(profile, kb, vlm_model=vlm_model), variant=variant, vlm_steps=vlm_steps
    )
    typer.echo(f"{trained.path}: fitted to {trained.assets} assets.")
    for inputs, tasks in trained.switched_on.items():
        typer.echo(f"Given {inputs}, it helps and is switched on for: {', '.join(tasks) or 'nothing'}.")


@eval_app.command("fusion")
def eval_fusion(
    surveys: SurveysArgument,
    train: Annotated[list[Path], typer.Option(metavar="SURVEY", help="A survey to fit to; repeat it for more.")],
    kb: KbOption = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many times each model is fitted.")] = 3,
    profile: ProfileOption = Profile.LITE,
    vlm_model: VlmModelOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accuracy of fusion with both inputs and with one, against single-input models and two other ways to fuse."""
    from wayside.evals.fusion import evaluate_fusion
    from wayside.evals.reporting import save, show

    report = evaluate_fusion(train, surveys, Settings(profile, kb, vlm_model=vlm_model), seeds)
    if out:
        save(report, out)
    show(report, as_json)
