"""Commands for detection in single images."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import AdapterOption, DetectorOption, KbOption, ProfileOption, VlmModelOption, VlmOption, app
from wayside.core.settings import Profile, Settings


@app.command()
def detect(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Photos or equirectangular panoramas.")],
    out: Annotated[Path, typer.Option("--out", help="The table to write.")] = Path("detections.csv"),
    kb: KbOption = None,
    panorama: Annotated[
        bool | None,
        typer.Option("--panorama/--no-panorama", help="By default, an image of 2:1 from 2048 pixels wide is one."),
    ] = None,
    profile: ProfileOption = Profile.LITE,
    detector: DetectorOption = None,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Find assets in images, and write every box with a score from 0.05."""
    from wayside.tools.detect.files import detect_images

    found = detect_images(images, Settings(profile, kb, vlm, vlm_model, adapter, detector), panorama=panorama)
    found.write_csv(out)
    skipped = f"; {len(found.skipped)} skipped" if found.skipped else ""
    typer.echo(f"{out}: {len(found.boxes)} boxes in {len(images) - len(found.skipped)} images{skipped}.")
