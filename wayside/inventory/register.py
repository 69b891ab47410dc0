"""Starts an inventory from the register that an authority already has."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.core.records import Asset, Change, Finding, Measurement, Status
from wayside.core.tables import numbers, spelled_plainly
from wayside.inventory.entries import HistoryEntry, SurveyEntry
from wayside.inventory.flat import COLUMNS, MEASUREMENTS, UNKNOWN
from wayside.inventory.ledger import writing
from wayside.inventory.register_files import RegisterFile, read_register
from wayside.inventory.store import Inventory
from wayside.inventory.systems import system_named
from wayside.knowledge_base.schema import Category, Schema
from wayside.survey.coordinates import CoordinateSystem, convert, lies_in

EVERY_CATEGORY = "*"
MOST_CATEGORIES = 500
LOCAL = CoordinateSystem()


def import_register(
    path: Path,
    out: Path,
    schema: Schema,
    columns: Mapping[str, str] | None = None,
    categories: Mapping[str, str] | None = None,
    crs: str | None = None,
    layer: str | None = None,
) -> Inventory:
    """Reads a CSV, GeoPackage, GeoJSON or Shapefile, keeping its ids and all its columns.

    `columns` maps Wayside's names to the register's; `categories` maps the register's to Wayside's, and "*" stands for
    all the others. Several registers may be imported, but only before the first survey.
    """
    register = read_register(path, columns or {}, layer)
    table = register.table
    if table.empty:
        raise WaysideError(f"{path}: lists no assets. Give a register with a row for each.")
    _check_ids(table, path)
    table["category"] = _categories(table, schema, categories or {}, path)
    strangers = sorted(set(table["category"]) - schema.categories.keys())
    if len(strangers) > MOST_CATEGORIES:
        raise WaysideError(f"{path}: has {len(strangers)} categories. Name the right column: --column category=NAME.")
    schema = Schema(categories=schema.categories | {name: Category() for name in strangers})

    system, xyz = _positions(register, crs, Inventory(out).crs if Inventory.exists(out) else LOCAL, path)
    notes = [f"Surveys will not find {', '.join(strangers)}: see --category."] if strangers else []
    if np.isnan(register.xyz[:, 2]).any():
        notes.append("Where the register gives no z, it is 0 until a survey finds the asset.")
    notes += _unlisted_values(table, schema)
    measured = [name for name in MEASUREMENTS if name in table]
    sizes = numbers(table, measured, path, blank_is_nan=True)
    assets = _assets(table.drop(columns=measured), xyz, measured, sizes, schema)
    digest = hashlib.sha256(table.to_csv(index=False).encode() + register.xyz.tobytes()).hexdigest()
    return start_from_assets(out, path.stem, assets, schema, system, notes, digest)


def start_from_assets(
    out: Path,
    name: str,
    assets: Iterable[Asset],
    schema: Schema,
    crs: CoordinateSystem = LOCAL,
    notes: Sequence[str] = (),
    fingerprint: str = "",
) -> Inventory:
    """Stores assets as a register, under their own ids."""
    inventory = Inventory(out, create=True)
    with writing(inventory) as ledger:
        earlier, taken = ledger.inventory.surveys(), set(ledger.inventory.ids())
        if fingerprint and any(entry.fingerprint == fingerprint for entry in earlier):
            return inventory
        if any(entry.kind == "survey" for entry in earlier):
            raise WaysideError(f"{out}: holds surveys already, and a register comes first. Choose another --out.")
        if earlier:
            schema = ledger.inventory.schema.updated(schema)
        number = len(earlier) + 1

        def entries() -> Iterator[HistoryEntry]:
            for asset in assets:
                if asset.id in taken:
                    raise WaysideError(f"{out}: has an asset {asset.id} already. Choose another --out.")
                yield HistoryEntry(survey=number, asset_id=asset.id, change=asset.change, asset=asset)

        entry = SurveyEntry(
            number=number, kind="register", name=name, fingerprint=fingerprint, crs=crs, notes=list(notes)
        )
        ledger.put_survey(entry, schema)
        ledger.put_history(entries())
    return inventory


def _check_ids(table: pd.DataFrame, path: Path) -> None:
    if "id" not in table:
        raise WaysideError(f"{path}: no column named id among {', '.join(table)}. Use --column id=NAME.")
    if (blank := table["id"] == "").any():
        raise WaysideError(f"{path}: line {blank.idxmax()} has no id. Give every asset one.")
    if (again := table["id"].duplicated()).any():
        raise WaysideError(f"{path}: line {again.idxmax()} repeats the id {table['id'][again.idxmax()]}. Change one.")


def _categories(table: pd.DataFrame, schema: Schema, mapping: Mapping[str, str], path: Path) -> pd.Series:
    meant = {spelled_plainly(theirs): schema.require_category(ours) for theirs, ours in mapping.items()}
    otherwise = meant.get(EVERY_CATEGORY)
    if "category" not in table and not otherwise:
        raise WaysideError(
            f"{path}: no column named category among {', '.join(table)}. "
            "Use --column category=NAME, or --category '*=CATEGORY' if all are alike."
        )
    written = table.get("category", pd.Series("", table.index))
    named = {
        each: meant.get(spelled_plainly(each)) or schema.category_named(each) or otherwise or spelled_plainly(each)
        for each in written.unique()[: MOST_CATEGORIES * 10]
    }
    found = written.map(named).fillna(otherwise or written)
    if (blank := found == "").any():
        raise WaysideError(f"{path}: line {blank.idxmax()} has no category. Give every asset one.")
    return found


def _unlisted_values(table: pd.DataFrame, schema: Schema) -> Iterator[str]:
    """A condition of "poor" raises no work order, which the user must not take for a clean bill of health."""
    for category, rows in table.groupby("category"):
        for name, known in schema.categories[category].attributes.items():
            written = (
                (cell for cell in rows[name].unique() if cell.lower() not in ("", UNKNOWN)) if name in rows else ()
            )
            if unlisted := next((cell for cell in written if not known.accepts(known.spelling(cell))), None):
                yield (
                    f"{category} has values of {name} other than {', '.join(known.values)}, such as {unlisted!r}. "
                    "They are kept, but raise no work order and are not compared with surveys."
                )


def _positions(
    register: RegisterFile, stated: str | None, existing: CoordinateSystem, path: Path
) -> tuple[CoordinateSystem, Floats]:
    named = stated or register.crs
    own = system_named(named) if named else existing.own
    xyz = np.nan_to_num(register.xyz)
    middle = np.median(xyz, axis=0)
    if own and not lies_in(own, middle):
        raise WaysideError(f"{path}: its positions do not lie in {own[:60]}. Give its system with --crs.")
    system = existing if existing.own else CoordinateSystem.around(own, middle)
    metric = convert(xyz, own, system.metric)
    if (astray := ~(np.abs(metric) < 1e9).all(axis=1)).any():
        raise WaysideError(f"{path}: line {register.table.index[astray.argmax()]} lies nowhere on Earth. Correct it.")
    return system, metric


def _assets(table: pd.DataFrame, xyz: Floats, measured: list[str], sizes: Floats, schema: Schema) -> Iterator[Asset]:
    # Wayside's own status and change are understood, so that a rejected asset in assets.csv does not come back.
    own = {
        name: table.pop(name)
        for name, words in (("status", {*Status}), ("change", {*Change, ""}))
        if name in table and set(table[name]) <= words
    }
    statuses, changes = own.get("status", [Status.VERIFIED] * len(table)), own.get("change", [""] * len(table))
    ids, categories = table.pop("id"), table.pop("category")
    names = [f"register_{name}" if name in COLUMNS else name for name in table]

    @cache
    def finding(category: str, name: str, written: str) -> Finding:
        known = schema.categories[category].attributes.get(name)
        value = known.spelling(written) if known else written
        return Finding(value=value, confidence=1, best_guess=value, sources=["register"])

    rows = zip(ids, categories, xyz.tolist(), statuses, changes, sizes.tolist(), table.to_numpy().tolist(), strict=True)
    for asset_id, category, position, status, change, size, cells in rows:
        yield Asset(
            id=asset_id,
            category=category,
            position=position,
            status=status,
            change=Change.MISSING if change == Change.MISSING else None,
            source="register",
            measurements={
                name: Measurement(value=value) for name, value in zip(measured, size, strict=True) if value == value
            },
            attributes={
                name: finding(category, name, cell)
                for name, cell in zip(names, cells, strict=True)
                if cell and cell.lower() != UNKNOWN
            },
        )
