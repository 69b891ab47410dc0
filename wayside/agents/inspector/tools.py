"""The inspector's tools. Each docstring is also what a language model or an MCP client reads about the tool."""

import datetime
import hashlib
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from num2words import num2words
from PIL import Image
from pydantic import Field

from wayside.agents.inspector.desk import Action, Amendment, Desk
from wayside.core.files import replacing
from wayside.core.images import read_image
from wayside.core.records import Asset
from wayside.inventory.entries import Correction
from wayside.inventory.query import Query, Result, Selection, Unanswerable, Value
from wayside.inventory.query_engine import run_query
from wayside.inventory.query_select import Selector
from wayside.inventory.query_words import MOST_NAMED, amount, counted, listed, selection_words, spoken
from wayside.prompts import render

MOST_DESCRIBED = 5
_NUMBER_WORDS = "|".join(num2words(number).split()[-1] for number in [*range(21), *range(30, 101, 10), 1000])
A_NUMBER = re.compile(rf"\d[\d.,]*|\b(?:{_NUMBER_WORDS})\b", re.IGNORECASE)


def query(desk: Desk, query: Query) -> Result:
    """Filter, count, group, aggregate, measure or compare assets. Use it for every number."""
    return run_query(desk.scene, query)


def guide(desk: Desk) -> Result:
    """What the inventory holds, and what can be asked of it."""
    scene = desk.scene
    counts = Counter(scene.table["category"][scene.present])
    fields = [spoken(field) for field in scene.fields if scene.known(field).any()]
    holdings = [counted(count, spoken(name)) for name, count in counts.most_common()]
    example = scene.ids[0] if len(scene) else "SL-014"
    return Result(text=render("inspector_guide", holdings=holdings, fields=fields, example=example), reading="help")


def show(desk: Desk, of: Selection) -> Result:
    """Show assets' records and their evidence."""

    def record(asset: Asset) -> str:
        facts = [
            f"{spoken(name)} {amount(kept.value, name)}"
            for name, kept in asset.measurements.items()
            if name != "point_count"
        ]
        facts += [f"{spoken(name)} {finding.value or 'unknown'}" for name, finding in asset.attributes.items()]
        pictures = ", ".join(str(desk.inventory.folder / view.crop) for view in asset.views)
        evidence = (
            f"Seen in {counted(len(asset.observations), 'image')}. Pictures: {pictures}" if pictures else "No pictures."
        )
        return f"{asset.id} is a {spoken(asset.category)} ({asset.status}). {'; '.join(facts)}\n{evidence}"

    result = _about(desk, of, "show", record)
    categories = desk.scene.categories_of(result.asset_ids)
    return result.model_copy(update={"value": categories[0] if len(result.asset_ids) == 1 else None})


def explain(desk: Desk, of: Selection) -> Result:
    """Explain why assets are verified, in review or rejected."""

    def verdict(asset: Asset) -> str:
        lines = [
            f"{asset.id} has the status {asset.status}" + (f", and is {spoken(asset.change)}." if asset.change else ".")
        ]
        checks = sorted(asset.checks, key=lambda check: check.outcome == "pass")
        lines += [f"  {check.outcome}: {spoken(check.name)}: {check.reason}" for check in checks]
        lines += [f"  asked for {spoken(ask.kind)}: {ask.reason} {ask.reply or ''}" for ask in asset.requests]
        lines += [f"  {reason}" for entry in desk.inventory.history(asset.id)[-1:] for reason in entry.reasons]
        lines += [f"  {correction_words(made)}" for made in desk.inventory.corrections(asset.id)]
        if len(lines) == 1:
            lines.append(f"  It comes from a {asset.source}, and no check of it is on record.")
        return "\n".join(lines)

    return _about(desk, of, "explain the verdict on", verdict)


def history(desk: Desk, of: Selection) -> Result:
    """What each survey found of assets, and who corrected them."""
    surveys = {survey.number: f"{survey.day} {survey.name}" for survey in desk.inventory.surveys()}

    def past(asset: Asset) -> str:
        lines = [
            f"  {surveys[entry.survey]}: {spoken(entry.change or 'recorded')}. {' '.join(entry.reasons)}"
            for entry in desk.inventory.history(asset.id)
        ]
        return "\n".join(
            [f"{asset.id}:", *lines, *(f"  {correction_words(made)}" for made in desk.inventory.corrections(asset.id))]
        )

    return _about(desk, of, "the history of", past)


def purpose(desk: Desk, of: Selection) -> Result:
    """What assets, or the categories named, are for."""
    names, ids = _kinds(desk, of)
    known = desk.scene.schema.categories
    lines = [f"{spoken(name).capitalize()}: {known[name].purpose}" for name in names if known[name].purpose]
    if not lines:
        raise Unanswerable(f"The schema gives no purpose for {selection_words(of)}.")
    return Result(text="\n".join(lines), asset_ids=ids, reading=f"the purpose of {selection_words(of)}", subject=of)


def standard(desk: Desk, of: Selection) -> Result:
    """The stored clauses of the maintenance standards that bear on assets, or on the categories named."""
    from wayside.knowledge_base.standards import Standards

    names, ids = _kinds(desk, of)
    standards = Standards(desk.settings.kb, desk.settings.model("text_embedder"))
    clauses: dict[str, str] = {}
    for name in names:
        words = [spoken(name), *desk.scene.schema.categories[name].aliases]
        clauses |= {
            clause.id: f"{clause.citation}: {clause.text}"
            for clause in standards.search(" ".join(words), MOST_DESCRIBED, mentioning=words)
        }
    if not clauses:
        raise Unanswerable(f"No stored standard mentions {selection_words(of)}.")
    text = "\n".join(clauses.values())
    return Result(text=text, asset_ids=ids, reading=f"the standards for {selection_words(of)}", subject=of)


def work_orders(
    desk: Desk,
    of: Selection | None = None,
    top_priority_only: bool = False,
    limit: Annotated[int | None, Field(ge=1)] = None,
    asks: Literal["list", "count", "exists"] = "list",
) -> Result:
    """What needs doing, most urgent first."""
    of = of or Selection()
    wanted = set(desk.scene.ids[Selector(desk.scene).rows(of, absent_too=True)])
    orders = [order for order in desk.work_orders if order.asset_id in wanted]
    orders = [order for order in orders if order.priority == orders[0].priority or not top_priority_only][:limit]
    ids = list(dict.fromkeys(order.asset_id for order in orders))
    lines = [
        f"{order.rank}. {order.asset_id} ({spoken(order.category)}, {spoken(order.finding)}): {order.task} "
        f"Priority {order.priority_name}, due {order.due} by policy. {order.citation}"
        for order in orders[:MOST_NAMED]
    ]
    heading = f"{counted(len(orders), 'work order')} for {counted(len(ids), 'asset')}."
    values: dict[str, Value] = {"count": len(ids), "exists": bool(ids)}
    return Result(
        text="\n".join([heading, *lines]),
        value=values.get(asks),
        asset_ids=ids,
        reading=f"the {'foremost ' * top_priority_only}work orders for {selection_words(of)}",
        subject=Selection(ids=ids) if ids else None,
    )


def look(desk: Desk, of: Selection, question: str) -> Result:
    """Have the vision model look at one asset's pictures again, to answer what the record does not."""
    asset = _one(desk, of)
    if not asset.views:
        raise Unanswerable(f"The inventory has no picture of {asset.id}.")
    prompt = render("inspector_look", category=spoken(asset.category), question=question)
    text = _said_of(desk, asset.id, [desk.evidence(view.crop) for view in asset.views[:2]], prompt)
    return Result(text=text, asset_ids=[asset.id], reading=f"look again at {asset.id}", subject=of)


def look_around(desk: Desk, of: Selection, question: str, viewpoint: Literal["street", "above"] = "street") -> Result:
    """Have the vision model look at the surroundings of one asset, or of a point."""
    if of.point:
        asset, xy = None, desk.scene.locate(of.point)
    else:
        asset = _one(desk, of)
        xy = np.array(asset.position[:2])
    pixels, place = desk.surroundings.picture(xy, viewpoint), asset.id if asset else selection_words(of)
    path = desk.inventory.folder / "evidence" / "looks" / f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:16]}.jpg"
    with replacing(path) as draft:
        Image.fromarray(pixels).save(draft, quality=90)
    text = _said_of(desk, place, [path], render("inspector_surroundings", viewpoint=viewpoint, question=question))
    reading = f"look around {place} from {'above' if viewpoint == 'above' else 'the street'}"
    return Result(text=text, asset_ids=[asset.id] if asset else [], reading=reading, subject=of)


def _said_of(desk: Desk, subject: str, pictures: list[Path], prompt: str) -> str:
    from wayside.models.vlm_loading import load_vlm

    vlm = load_vlm(desk.settings)
    written = vlm.write([read_image(path) for path in pictures], prompt)
    seen = A_NUMBER.sub("[a number: see the picture]", written.text.strip())
    caution = " This small model is often wrong." * vlm.is_small
    return f'{vlm.name} says of {subject}: "{seen}" That is not verified.{caution} See {pictures[0]}.'


def export(desk: Desk, of: Selection, format: Literal["csv", "geojson", "gpkg", "osm"] = "csv") -> Result:
    """Write assets to a new file in the inventory's exports folder."""
    from wayside.inventory import exports

    ids = desk.scene.ids[Selector(desk.scene).some(of)].tolist()
    name = f"selection-{datetime.datetime.now():%Y%m%d-%H%M%S-%f}{exports.FORMATS[format]}"
    path = exports.export(desk.inventory, format, desk.inventory.folder / "exports" / name, ids=ids)
    reading = f"export {selection_words(of)} as {format}"
    return Result(text=f"Wrote {counted(len(ids), 'asset')} to {path}.", asset_ids=ids, reading=reading, subject=of)


def correct(
    desk: Desk,
    of: Selection,
    action: Action,
    attributes: dict[str, str] | None = None,
    category: str | None = None,
    into: str | None = None,
) -> Result:
    """Correct one asset's record. The person is asked to confirm before anything changes."""
    amendment = proposal(desk, of, action=action, attributes=attributes, category=category, into=into)
    kb = desk.follow_up(desk.amend(amendment))
    desk.refresh_files()
    text = f"Done, in the name of {desk.who}." + (f" Its picture is now an exemplar in {kb}." if kb else "")
    ids = [amendment.asset_id]
    return Result(text=text, asset_ids=ids, reading=amendment.words(), subject=Selection(ids=ids))


def proposal(desk: Desk, of: Selection, **details: object) -> Amendment:
    """All that `correct` would do, for the person to confirm."""
    given = {name: detail for name, detail in details.items() if detail is not None}
    return Amendment.model_validate(given | {"asset_id": _one(desk, of).id})


def correction_words(made: Correction) -> str:
    detail = f"{made.attribute} to {made.value or 'unknown'}" if made.attribute else made.category or made.into or ""
    return f"{made.at:%Y-%m-%d %H:%M} UTC, {made.who}: {made.kind} {detail} {made.note}".strip()


def _one(desk: Desk, of: Selection) -> Asset:
    ids = desk.scene.ids[Selector(desk.scene).some(of)].tolist()
    if len(ids) > 1:
        raise Unanswerable(f"That could be {listed(ids)}. Name one asset by its id.")
    return desk.inventory.asset(ids[0])


def _about(desk: Desk, of: Selection, verb: str, describe: Callable[[Asset], str]) -> Result:
    if of == Selection():
        raise Unanswerable("Which asset? Name it by its id.")
    ids = desk.scene.ids[Selector(desk.scene).some(of)].tolist()
    parts = [describe(desk.inventory.asset(asset_id)) for asset_id in ids[:MOST_DESCRIBED]]
    parts += [f"Also: {listed(ids[MOST_DESCRIBED:])}."] * (len(ids) > MOST_DESCRIBED)
    return Result(text="\n".join(parts), asset_ids=ids, reading=f"{verb} {selection_words(of)}", subject=of)


def _kinds(desk: Desk, of: Selection) -> tuple[list[str], list[str]]:
    """The categories meant, and the assets if particular ones are."""
    if of == Selection():
        raise Unanswerable("Of which asset or category? Name one.")
    rows = Selector(desk.scene).rows(of)
    if of == Selection(categories=of.categories):
        return of.categories, []
    ids = desk.scene.ids[rows].tolist()
    return desk.scene.categories_of(ids), ids
