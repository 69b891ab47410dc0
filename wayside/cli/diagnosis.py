"""diagnose, learn, exemplars, train lora and eval attributes."""

import json
from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import AdapterOption, JsonOption, KbOption, ProfileOption, VlmModelOption, VlmOption, app
from wayside.core.settings import Profile, Settings

exemplars_app = typer.Typer(help="List or remove a knowledge base's exemplars.", no_args_is_help=True)
app.add_typer(exemplars_app, name="exemplars")

KbRequired = Annotated[Path, typer.Option("--kb", help="The knowledge base's folder.")]
CategoryFilter = Annotated[str | None, typer.Option("--category", help="Only this category.")]


@app.command()
def diagnose(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Crops, each of one asset.")],
    category: Annotated[str, typer.Option("--category", help="What the crops show, such as traffic_sign.")],
    kb: KbOption = None,
    read_text: Annotated[bool, typer.Option("--read-text", help="Also read free text, such as a legend.")] = False,
    as_json: JsonOption = False,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Give the attributes and condition of the asset in each image."""
    from wayside.agents import comprehension

    settings = Settings(profile, kb, vlm, vlm_model, adapter)
    for diagnosis in comprehension.diagnose(images, category, settings, read_texts=read_text):
        if as_json:
            fields = {"value", "confidence", "best_guess"}
            attributes = {name: found.model_dump(include=fields) for name, found in diagnosis.attributes.items()}
            typer.echo(json.dumps({"image": diagnosis.image, "attributes": attributes}))
            continue
        typer.echo(diagnosis.image)
        for name, found in diagnosis.attributes.items():
            answer = found.value or f"unknown (perhaps {found.best_guess})"
            typer.echo(f"  {name:<14} {answer:<34} {found.confidence:.2f}  {', '.join(found.sources)}")


@app.command()
def learn(
    kb: KbRequired,
    labels: Annotated[
        Path,
        typer.Argument(metavar="LABELS", help="A labels.csv, a COCO file, WHU-Infra3D Attributes, or label folders."),
    ],
    split: Annotated[str | None, typer.Option(help="Only the pictures of this split, such as train.")] = None,
    category: Annotated[str | None, typer.Option(help="The category, where the labels give none.")] = None,
    attribute: Annotated[str | None, typer.Option(help="The attribute whose values name the folders.")] = None,
    defect: Annotated[
        list[str] | None, typer.Option(metavar="ATTRIBUTE:VALUE=DEFECT", help="Count a value as a standard defect.")
    ] = None,
    schema_only: Annotated[bool, typer.Option("--schema-only", help="Add the options, but no exemplars.")] = False,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Teach a knowledge base from labelled pictures or boxes."""
    from wayside.training import learn as learning

    settings = Settings(profile, kb, vlm, vlm_model, adapter)
    defects = learning.parse_defects(defect or [])
    learned = learning.learn(
        labels, settings, split, category=category, attribute=attribute, defects=defects, schema_only=schema_only
    )
    typer.echo("\n".join([*(f"Schema: {change}" for change in learned.schema_changes), learned.summary]))


@exemplars_app.command("list")
def list_exemplars(kb: KbRequired, category: CategoryFilter = None, as_json: JsonOption = False) -> None:
    """One exemplar a line."""
    from wayside.knowledge_base.exemplars import ExemplarStore
    from wayside.knowledge_base.schema import load_schema

    wanted = category and load_schema(kb).require_category(category)
    for exemplar in ExemplarStore(Settings(kb=kb)).read():
        if wanted in (None, exemplar.category):
            labels = " ".join(f"{name}={value}" for name, value in exemplar.labels.items())
            line = f"{exemplar.id}  {exemplar.category}  {labels}{'  (synthetic)' if exemplar.synthetic else ''}"
            typer.echo(exemplar.model_dump_json() if as_json else line)


@exemplars_app.command("remove")
def remove_exemplars(ids: Annotated[list[str], typer.Argument(metavar="ID...")], kb: KbRequired) -> None:
    """Forget exemplars, and delete the knowledge base's copies of their pictures."""
    from wayside.knowledge_base.exemplars import ExemplarStore

    ExemplarStore(Settings(kb=kb)).remove(ids)
    typer.echo(f"Exemplars removed: {len(set(ids))}.")
