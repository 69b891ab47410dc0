"""`wayside bench`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import JsonOption, app
from wayside.evals.benchmarks import BENCHMARKS


@app.command()
def bench(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help=f"By default all of {', '.join(BENCHMARKS)}.")
    ] = None,
    large: Annotated[bool, typer.Option("--large", help="City-sized inputs, which take far longer.")] = False,
    survey: Annotated[
        Path | None, typer.Option(help="The survey that `run` times. By default the demo street.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Time the commands, each against a baseline in the same run."""
    from wayside.evals.benchmarks import run_benchmarks

    for timing in run_benchmarks(names or list(BENCHMARKS), large, survey):
        typer.echo(json.dumps(asdict(timing)) if as_json else str(timing))
