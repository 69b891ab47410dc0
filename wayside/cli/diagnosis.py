"""diagnose, learn, exemplars, train lora and eval attributes."""

import json
from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import (
    AdapterOption,
    JsonOption,
    KbOption,
    ProfileOption,
    TrustOption,
    VlmModelOption,
    VlmOption,
    app,
    eval_app,
    train_app,
)
from wayside.core.settings import Profile, Settings

exemplars_app = typer.Typer(help="List or remove a knowledge base's exemplars.", no_args_is_help=True)
app.add_typer(exemplars_app, name="exemplars")

KbRequired = Annotated[Path, typer.Option("--kb", help="The knowledge base's folder.")]
AttributeFilter = Annotated[list[str] | None, typer.Option("--attribute", help="Only this attribute; repeatable.")]
CategoryFilter = Annotated[str | None, typer.Option("--category", help="Only this category.")]


@app.command()
def diagnose(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Crops, each of one asset.")],
    category: Annotated[str, typer.Option("--category", help="What the crops show, such as traffic_sign.")],
    kb: KbOption = None,
    reference: Annotated[Path | None, typer.Option(metavar="IMAGE", help="The asset earlier, in good order.")] = None,
    trust_references: TrustOption = False,
    read_text: Annotated[bool, typer.Option("--read-text", help="Also read free text, such as a legend.")] = False,
    as_json: JsonOption = False,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Give the attributes and condition of the asset in each image."""
    from wayside.agents import comprehension

    settings = Settings(profile, kb, vlm, vlm_model, adapter, trusts_references=trust_references)
    for diagnosis in comprehension.diagnose(images, category, settings, read_texts=read_text, reference=reference):
        if as_json:
            fields = {"value", "confidence", "best_guess"}
            attributes = {name: found.model_dump(include=fields) for name, found in diagnosis.attributes.items()}
            typer.echo(json.dumps({"image": diagnosis.image, "attributes": attributes}))
            continue
        typer.echo(diagnosis.image)
        for name, found in diagnosis.attributes.items():
            answer = found.value or f"unknown (perhaps {found.best_guess})"
            typer.echo(f"  {name:<16} {answer:<34} {found.confidence:.2f}  {', '.join(found.sources)}")


@app.command()
def learn(
    kb: KbRequired,
    labels: Annotated[
        Path | None,
        typer.Argument(metavar="LABELS", help="A labels.csv, a COCO file, WHU-Infra3D Attributes, or label folders."),
    ] = None,
    split: Annotated[str | None, typer.Option(help="Only the pictures of this split, such as train.")] = None,
    category: Annotated[str | None, typer.Option(help="The category, where the labels give none.")] = None,
    attribute: Annotated[str | None, typer.Option(help="The attribute whose values name the folders.")] = None,
    defect: Annotated[
        list[str] | None, typer.Option(metavar="ATTRIBUTE:VALUE=DEFECT", help="Count a value as a standard defect.")
    ] = None,
    schema_only: Annotated[bool, typer.Option("--schema-only", help="Add the options, but no exemplars.")] = False,
    synthesize: Annotated[
        bool, typer.Option("--synthesize", help="Add defective variants of intact exemplars, for training only.")
    ] = False,
    effect: Annotated[
        list[str] | None,
        typer.Option(help="Only rust, fading, graffiti, dirt, occlusion, tilt or breakage; repeatable."),
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="The most variants of each category.")] = 70,
    label: Annotated[str | None, typer.Option(metavar="ATTRIBUTE:VALUE", help="The label of every variant.")] = None,
    editor: Annotated[str | None, typer.Option(metavar="URL", help="An image-editing server to make them.")] = None,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Teach a knowledge base from labelled pictures or boxes."""
    from wayside.training import learn as learning

    settings = Settings(profile, kb, vlm, vlm_model, adapter)
    if not (labels or synthesize):
        raise typer.BadParameter("Give LABELS, or --synthesize, or both.")
    if labels:
        defects = learning.parse_defects(defect or [])
        learned = learning.learn(
            labels, settings, split, category=category, attribute=attribute, defects=defects, schema_only=schema_only
        )
        _show_learned(learned.schema_changes, learned.summary)
    if synthesize:
        from wayside.training import synth

        shared = learning.parse_label(label) if label else None
        added = synth.synthesize(
            settings, effect or [], count=count, category=category, label=shared, editor_url=editor
        )
        _show_learned(added.schema_changes, f"New synthetic exemplars: {added.new}.")


def _show_learned(schema_changes: list[str], summary: str) -> None:
    typer.echo("\n".join([*(f"Schema: {change}" for change in schema_changes), summary]))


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


@train_app.command("lora")
def train_lora(
    kb: KbRequired,
    out: Annotated[Path | None, typer.Option(help="The adapter's folder. By default KB/adapters/tuned.")] = None,
    attribute: AttributeFilter = None,
    most: Annotated[int | None, typer.Option(min=4, help="The most pictures of each attribute.")] = None,
    pairs: Annotated[Path | None, typer.Option(metavar="FILE", help="Also learn these labelled pairs.")] = None,
    steps: Annotated[int, typer.Option(min=1)] = 200,
    batch: Annotated[int, typer.Option(min=1)] = 8,
    rank: Annotated[int, typer.Option(min=1, max=256)] = 16,
    learning_rate: Annotated[float, typer.Option(min=1e-7, max=0.1)] = 3e-4,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    profile: ProfileOption = Profile.LITE,
    vlm_model: VlmModelOption = None,
) -> None:
    """Tune the VLM on a knowledge base's exemplars. Repeat the command to resume."""
    from wayside.training import lora

    recipe = lora.Recipe(steps, batch, rank, learning_rate, seed)
    tuned = lora.train_lora(Settings(profile, kb, vlm_model=vlm_model), out, recipe, attribute or [], most, pairs)
    accuracy = next(accuracy for step, _, accuracy in tuned.history.validations if step == tuned.history.saved_step)
    typer.echo(
        f"Trained on {tuned.training_pictures} pictures. Step {tuned.history.saved_step} was kept: balanced accuracy "
        f"{accuracy:.2f} on {tuned.validation_pictures} pictures of other groups.\n"
        f"Use it with --adapter {tuned.adapter}. The losses are in {tuned.adapter / 'loss.png'}."
    )
    if pairs:
        typer.echo(f"It passed validation on pairs of: {', '.join(tuned.compared) or 'no category'}.")


@eval_app.command("attributes")
def evaluate_attributes(
    labels: Annotated[list[Path], typer.Argument(metavar="LABELS...", help="Labelled sets, as for `wayside learn`.")],
    kb: KbOption = None,
    split: Annotated[str | None, typer.Option(help="Only the pictures of this split, such as test.")] = None,
    attribute: AttributeFilter = None,
    leave_out: Annotated[list[str] | None, typer.Option(metavar="VALUE", help="Skip labels with this value.")] = None,
    most: Annotated[int | None, typer.Option(min=1, help="The most pictures of each set, drawn at random.")] = None,
    category: Annotated[str | None, typer.Option(help="The category, where the labels give none.")] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(help="Only zero_shot, lora, retrieval, both, untaught, default, default_lora or synthetic."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for scores.json and attributes.html.")] = None,
    as_json: JsonOption = False,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Attribute accuracy of the VLM alone, with LoRA and retrieval, and of the default."""
    from wayside.evals import attributes, reporting

    selection = attributes.Selection(split, attribute or [], leave_out or [], most, category)
    settings = Settings(profile, kb, vlm, vlm_model, adapter)
    reporting.show(attributes.evaluate_attributes(labels, settings, selection, method or [], out), as_json)


@eval_app.command("compare-attributes")
def compare_attributes(before: Path, after: Path, as_json: JsonOption = False) -> None:
    """Compare the --out folders of two runs of `wayside eval attributes`."""
    from wayside.evals import attributes, reporting

    reporting.show(attributes.compare_attributes(before, after), as_json)
