"""The batch job."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import (
    AdapterOption,
    DetectorOption,
    KbOption,
    ProfileOption,
    SurveyArgument,
    TrustOption,
    VlmModelOption,
    VlmOption,
    app,
)
from wayside.core.settings import Profile, Settings, Stage


@app.command()
def run(
    survey: SurveyArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The inventory's folder.")],
    kb: KbOption = None,
    until: Annotated[Stage | None, typer.Option(help="Find and verify assets, but leave out their attributes.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Correct the last survey in DIR.")] = False,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
    trust_references: TrustOption = False,
    detector: DetectorOption = None,
    embedder: Annotated[str | None, typer.Option(metavar="NAME_OR_PATH", help="A SigLIP model.")] = None,
    segmenter: Annotated[str | None, typer.Option(metavar="NAME_OR_PATH", help="Refine points with SAM 2.1.")] = None,
    matcher: Annotated[
        str, typer.Option(metavar="NAME_OR_PATH", help="rays, geometry, visual, or a trained matcher's file.")
    ] = "rays",
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Ray cluster.")] = None,
) -> None:
    """Inventory a survey. Repeat the command to resume; give a later survey to update the inventory."""
    from wayside.agents import orchestrator

    settings = Settings(
        profile=profile,
        kb=kb,
        vlm_url=vlm,
        vlm_model=vlm_model,
        adapter=adapter,
        trusts_references=trust_references,
        detector_model=detector,
        embedder_model=embedder,
        segmenter_model=segmenter,
        matcher=matcher,
    )
    inventory = orchestrator.run(survey, out, settings, until=until, replace=replace, ray_address=ray)
    table = inventory.table()
    counts = table["status"].value_counts()
    typer.echo(", ".join(f"{counts.get(status, 0)} {status}" for status in ("verified", "review", "rejected")))
    if len(changes := table["change"][(table["change"] != "") & (table["status"] != "rejected")].value_counts()):
        typer.echo(", ".join(f"{count} {change}" for change, count in changes.items()))
    typer.echo(f"{len(inventory.work_orders())} work orders. Open {out / 'report.html'}")
