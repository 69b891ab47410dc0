"""`wayside pairs` and `wayside eval change`."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import JsonOption, KbOption, ProfileOption, VlmModelOption, app, eval_app
from wayside.core.settings import Profile, Settings


@app.command()
def pairs(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="Labelled crops, as for `wayside learn`.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for pairs.csv and its pictures.")],
    later: Annotated[Path | None, typer.Option(metavar="LABELS", help="The same groups in a later survey.")] = None,
    split: Annotated[str | None, typer.Option(help="Only the pictures of this split.")] = None,
    most: Annotated[int, typer.Option(min=1, help="The most pairs to synthesize.")] = 300,
    kb: KbOption = None,
) -> None:
    """Pair sound crops with later ones, or with copies that have synthesized defects."""
    from wayside.knowledge_base.schema import load_schema
    from wayside.training.pairs import make_pairs

    typer.echo(make_pairs(labels, out, load_schema(kb), later, split, most))


@eval_app.command("change")
def eval_change(
    pairs: Annotated[Path, typer.Argument(metavar="PAIRS", help="A table of labelled pairs.")],
    category: Annotated[str, typer.Option()] = "traffic_sign",
    pipeline: Annotated[
        list[str] | None,
        typer.Option(help="Only instruction, linear, attention, text_attention or difference; repeatable."),
    ] = None,
    shots: Annotated[list[int] | None, typer.Option(min=0, help="By default 0, 1, 2, 4 and 8; repeatable.")] = None,
    splits: Annotated[int, typer.Option(min=1)] = 5,
    steps: Annotated[int, typer.Option(min=1, help="Of LoRA, each time that the VLM is tuned.")] = 40,
    most: Annotated[int | None, typer.Option(min=1, help="The most pairs tested in each split.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for scores.json.")] = None,
    as_json: JsonOption = False,
    kb: KbOption = None,
    profile: ProfileOption = Profile.LITE,
    vlm_model: VlmModelOption = None,
) -> None:
    """Few-shot F1 of an asset's conditions, with and without an earlier picture of it."""
    from wayside.evals.change import PIPELINES, Protocol, evaluate_change
    from wayside.evals.reporting import save, show

    protocol = Protocol(shots or Protocol.shots, splits, pipeline or PIPELINES, steps, most, category)
    report = evaluate_change(pairs, Settings(profile, kb, vlm_model=vlm_model), protocol)
    if out:
        save(report, out)
    show(report, as_json)
