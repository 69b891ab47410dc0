"""`wayside simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from wayside.cli.app import JsonOption, app


@app.command()
def simulate(
    context: typer.Context,
    out: Annotated[Path, Option("--out", metavar="DIR", help="A new or empty folder for the survey.")],
    seed: Annotated[int, Option(help="The same seed and options give the same survey.")] = 0,
    length_m: Annotated[float, Option(help="The street's length.")] = 80,
    gap_m: Annotated[float, Option(help="The mean gap between neighbours on a footway.")] = 4,
    defect_share: Annotated[float, Option(help="The share of assets given a defect.")] = 0.25,
    decoys: Annotated[bool, Option("--decoys", help="Add things that look like assets and are not.")] = False,
    covered_share: Annotated[float, Option(help="The share of manholes that lie under a parked car.")] = 0,
    boxes_only: Annotated[bool, Option("--boxes-only", help="Poses and boxes alone; needs no Open3D.")] = False,
    images: Annotated[bool, Option(help="Render images.")] = True,
    cloud: Annotated[bool, Option(help="Scan a point cloud.")] = True,
    boxes: Annotated[bool, Option("--boxes", help="Write detections.csv too.")] = False,
    orthophoto: Annotated[bool, Option("--orthophoto", help="Add a GeoTIFF seen from above.")] = False,
    drone: Annotated[bool, Option("--drone", help="Add posed drone photos.")] = False,
    whu: Annotated[
        Literal["compass", "east", "rear"] | None,
        Option(help="Write the WHU-Infra3D layout, with angles in this convention."),
    ] = None,
    camera: Annotated[Literal["panorama", "forward"], Option(help="The vehicle's camera.")] = "panorama",
    image_width_px: Annotated[int, Option(help="A panorama's width.")] = 6144,
    spacing_m: Annotated[float, Option(help="The distance between stations.")] = 10,
    second_pass: Annotated[bool, Option("--second-pass", help="Drive back along the other lane.")] = False,
    position_noise_m: Annotated[float, Option(help="The error of poses along each axis, one sigma.")] = 0.02,
    angle_noise_deg: Annotated[float, Option(help="The error of each pose angle, one sigma.")] = 0.05,
    missed_share: Annotated[float, Option(help="The share of true boxes left out.")] = 0,
    false_share: Annotated[float, Option(help="The share of written boxes that are false.")] = 0,
    box_noise_share: Annotated[float, Option(help="The error of a box's edges, as a share of its size.")] = 0.02,
    later: Annotated[bool, Option("--later", help="Survey the same street a year on.")] = False,
    offset_m: Annotated[float, Option(help="The later survey's systematic error.")] = 0.5,
    change_share: Annotated[float, Option(help="The share that is new; likewise missing, moved, leaning.")] = 0.05,
    worn_share: Annotated[float, Option(help="The share of sound signs that have since worn.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a synthetic survey with full truth."""
    import json

    from wayside.simulation import write

    summary = write.simulate(
        out, **{name: value for name, value in context.params.items() if name not in ("out", "as_json")}
    )
    if as_json:
        typer.echo(json.dumps(vars(summary), default=str))
    else:
        typer.echo(f"{out}: {summary.frames} frames, {summary.assets} assets, {summary.observations} true boxes.")
