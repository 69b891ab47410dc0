"""Commands for the register: import, export, work orders and what they rest on."""

from pathlib import Path
from typing import Annotated

import typer

from wayside.cli.app import InventoryArgument, JsonOption, KbOption, SurveyArgument, app, eval_app
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings

CrsOption = Annotated[str | None, typer.Option("--crs", metavar="EPSG:N", help="The file's coordinate system.")]
Pairs = list[str] | None


def _mapping(pairs: Pairs, option: str) -> dict[str, str]:
    if malformed := [pair for pair in pairs or [] if "=" not in pair]:
        raise WaysideError(f"{option} {malformed[0]}: has no '='. Write two names with '=' between them.")
    return {left.strip(): right.strip() for left, _, right in (pair.partition("=") for pair in pairs or [])}


@app.command("import")
def import_command(
    register: Annotated[Path, typer.Argument(help="A CSV, GeoPackage, GeoJSON or Shapefile of assets.")],
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The inventory's folder.")],
    column: Annotated[Pairs, typer.Option(metavar="OURS=THEIRS", help="Such as id=ASSET_NO. Repeatable.")] = None,
    category: Annotated[
        Pairs, typer.Option(metavar="THEIRS=OURS", help="Such as LC=street_light; * means all others. Repeatable.")
    ] = None,
    crs: CrsOption = None,
    layer: Annotated[str | None, typer.Option(metavar="NAME", help="The layer, in a file with several.")] = None,
    kb: KbOption = None,
) -> None:
    """Start an inventory from an existing register."""
    from wayside.agents.decision import decide
    from wayside.core.progress import note
    from wayside.inventory.outputs import write_outputs
    from wayside.inventory.register import import_register
    from wayside.inventory.store import knowledge_base_for
    from wayside.knowledge_base.schema import load_schema

    kb = knowledge_base_for(out, kb)
    columns, categories = _mapping(column, "--column"), _mapping(category, "--category")
    inventory = import_register(register, out, load_schema(kb), columns, categories, crs, layer)
    for remark in inventory.surveys()[-1].notes:
        note(remark)
    orders = decide(inventory, Settings(kb=kb))
    write_outputs(inventory)
    print(f"{out}: {len(inventory.ids()):,} assets, {len(orders):,} work orders.")


@app.command("export")
def export_command(
    folder: InventoryArgument,
    format: Annotated[str, typer.Option("--format", metavar="F", help="gpkg, geojson, csv, osm, coco or laz.")],
    out: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="By default in DIR/exports.")] = None,
    crs: CrsOption = None,
    field: Annotated[
        Pairs, typer.Option(metavar="OURS=THEIRS", help="Renames a field; OURS= drops it. Repeatable.")
    ] = None,
    rejected: Annotated[bool, typer.Option("--rejected", help="Include rejected assets.")] = False,
    images: Annotated[bool, typer.Option("--images", help="coco: add frames, people and vehicles blurred.")] = False,
    survey: Annotated[Path | None, typer.Option(metavar="FOLDER", help="The last survey, if it has moved.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the whole file at --out.")] = False,
) -> None:
    """Write the inventory for a GIS, OpenStreetMap, a spreadsheet or a trainer."""
    from wayside.inventory.exports import export
    from wayside.inventory.store import Inventory

    fields = _mapping(field, "--field")
    print(
        export(
            Inventory(folder),
            format,
            out,
            crs=crs,
            fields=fields,
            rejected=rejected,
            images=images,
            survey_folder=survey,
            overwrite=overwrite,
        )
    )


@app.command("decide")
def decide_command(folder: InventoryArgument, kb: KbOption = None) -> None:
    """Write the work orders and reports again, after a change of policy or standards."""
    from wayside.agents.decision import decide
    from wayside.inventory.outputs import write_outputs
    from wayside.inventory.store import Inventory, knowledge_base_for

    inventory = Inventory(folder)
    orders = decide(inventory, Settings(kb=knowledge_base_for(folder, kb)))
    write_outputs(inventory)
    print(f"{folder / 'work_orders.csv'}: {len(orders):,} work orders.")


@app.command("policy")
def policy_command(
    folder: Annotated[Path, typer.Argument(help="An inventory's folder, or a knowledge base.")],
) -> None:
    """Put a copy of the maintenance policy in force in a folder, to edit."""
    from wayside.agents.decision.policy import copy_policy
    from wayside.inventory.store import knowledge_base_for

    print(copy_policy(folder, knowledge_base_for(folder, None)))


@app.command("standards")
def standards_command(
    documents: Annotated[list[Path] | None, typer.Argument(help="Markdown or PDF files to add.")] = None,
    kb: KbOption = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Show only the nearest clauses.")] = None,
) -> None:
    """Add maintenance standards to a knowledge base, or show the stored clauses."""
    from wayside.knowledge_base.standards import Standards, add_standard

    if documents:
        if kb is None:
            raise WaysideError("Standards are kept in a knowledge base. Name its folder with --kb.")
        for document in documents:
            print(f"{document}: {len(add_standard(document, kb))} clauses.")
        return
    standards = Standards(kb, Settings().model("text_embedder"))
    for clause in standards.search(search) if search else standards.clauses:
        print(f"{clause.id}  {clause.citation}\n    {clause.text}")


@eval_app.command("resurvey")
def eval_resurvey(folder: InventoryArgument, survey: SurveyArgument, as_json: JsonOption = False) -> None:
    """F1 of each kind of change, in an inventory whose last survey is a simulated re-survey."""
    from wayside.evals.reporting import show
    from wayside.evals.updating import evaluate_resurvey

    show(evaluate_resurvey(folder, survey), as_json)


@eval_app.command("orders")
def eval_orders(
    folder: InventoryArgument, survey: SurveyArgument, kb: KbOption = None, as_json: JsonOption = False
) -> None:
    """How many of a simulated street's defects and hazards reach a work order, and whether its citations resolve."""
    from wayside.evals.reporting import show
    from wayside.evals.updating_orders import evaluate_orders

    show(evaluate_orders(folder, survey, Settings(kb=kb)), as_json)


@eval_app.command("stability")
def eval_stability(
    survey: SurveyArgument,
    out: Annotated[Path, typer.Option("--out", help="A new folder for the two halves and their inventory.")],
    kb: KbOption = None,
    as_json: JsonOption = False,
) -> None:
    """False changes, when a survey's odd and even stations are run as two surveys that share its cloud."""
    from wayside.evals.reporting import show
    from wayside.evals.updating_stability import evaluate_stability

    show(evaluate_stability(survey, out, Settings(kb=kb)), as_json)
