"""Commands for detection in single images."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import (
    AdapterOption,
    DetectorOption,
    JsonOption,
    KbOption,
    ProfileOption,
    VlmModelOption,
    VlmOption,
    app,
    eval_app,
    train_app,
)
from wayside.core.settings import Profile, Settings
from wayside.evals.detection_protocol import Protocol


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

    found = detect_images(
        images, Settings(profile, kb, vlm, vlm_model, adapter, detector_model=detector), panorama=panorama
    )
    found.write_csv(out)
    skipped = f"; {len(found.skipped)} skipped" if found.skipped else ""
    typer.echo(f"{out}: {len(found.boxes)} boxes in {len(images) - len(found.skipped)} images{skipped}.")


@eval_app.command("detection")
def eval_detection(
    sources: Annotated[
        list[Path], typer.Argument(metavar="LABELS...", help="COCO files, or the folder of WHU-Infra3D or of a city.")
    ],
    split: Annotated[str | None, typer.Option(help="Score only the images with this `split`.")] = None,
    protocol: Annotated[Protocol | None, typer.Option(help="First teach from WHU-Infra3D's base sets.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for scores.json and pictures of the worst errors.")] = None,
    as_json: JsonOption = False,
    kb: KbOption = None,
    profile: ProfileOption = Profile.LITE,
    detector: DetectorOption = None,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """COCO AP and AP50 of the detector, by category."""
    from wayside.evals.detection import evaluate_detection
    from wayside.evals.reporting import show

    settings = Settings(profile, kb, vlm, vlm_model, adapter, detector_model=detector)
    show(evaluate_detection(sources, settings, split=split, protocol=protocol, out=out), as_json)


@train_app.command("detector")
def train_detector(
    kb: Annotated[Path, typer.Option(help="A knowledge base to which `wayside learn` has added COCO files.")],
    out: Annotated[Path, typer.Option(help="A new folder for the tuned detector.")],
    epochs: Annotated[int, typer.Option(min=1)] = 20,
    profile: ProfileOption = Profile.LITE,
    detector: DetectorOption = None,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Fine-tune Ultralytics weights or a Grounding DINO on a knowledge base's boxes."""
    from wayside.training import detector as training

    tuned = training.train_detector(
        kb, out, Settings(profile, kb, vlm, vlm_model, adapter, detector_model=detector), epochs
    )
    typer.echo(f"Tuned. Use it with --detector {tuned}")
