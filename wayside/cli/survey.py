"""`wayside check`."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import JsonOption, SurveyArgument, app


@app.command()
def check(
    survey: SurveyArgument,
    fix: Annotated[
        bool, typer.Option("--fix", help="Write the corrections that the data shows to survey.toml.")
    ] = False,
    picture: Annotated[Path, typer.Option(help="Where to draw the cloud over a frame.")] = Path("wayside-check.jpg"),
    image: Annotated[str | None, typer.Option(metavar="NAME", help="The frame to draw over.")] = None,
    tiles: Annotated[Path | None, typer.Option(help="Keep the cloud's tiles here, not in a temporary folder.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Find wrong poses, units and gaps before a long run. Exits with 1 if a run would be stopped."""
    from wayside.survey.manifest import spelled_changes
    from wayside.tools.check import check_survey

    report = check_survey(survey, picture, fix=fix, image=image, tiles=tiles)
    if as_json:
        typer.echo(report.model_dump_json(indent=2))
    else:
        lines = [f"{report.survey}: {report.summary}"]
        lines += [f"{finding.level:<9}{finding.check:<11}{finding.message}" for finding in report.findings]
        lines += [f"{'note':<20}{note}" for note in report.notes]
        if report.applied:
            lines.append(f"Corrected: survey.toml now has {spelled_changes(report.applied)}.")
        elif any(finding.correction for finding in report.findings):
            lines.append("Repeat with --fix to write that to survey.toml.")
        if report.picture:
            lines.append(f"The cloud is drawn over a frame in {report.picture}.")
        typer.echo("\n".join(lines))
    raise typer.Exit(0 if report.passed else 1)
