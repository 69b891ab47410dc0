"""Reading labelled pictures: a labels.csv, WHU-Infra3D's Attributes, or folders named by label."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from PIL import Image

from wayside.core.errors import WaysideError
from wayside.core.tables import read_table, spelled_plainly
from wayside.knowledge_base.exemplars import Labelled
from wayside.knowledge_base.schema import Schema, spelling_key

SPLITS = ("train", "test", "val", "validation")
RESERVED_COLUMNS = ("image", "category", "group", "split")
# Blanks, spreadsheets' errors, and Wayside's own word for the lack of an answer.
NO_LABEL = re.compile(r"|unknown|n/a|nan|null|#[\w/]+[!?]|#n/a", re.IGNORECASE)


def read_labels(
    path: Path, schema: Schema, split: str | None = None, category: str | None = None, attribute: str | None = None
) -> list[Labelled]:
    """`category` and `attribute` say what a table lacks, or what the folders' names do not."""
    if not path.exists():
        raise WaysideError(f"{path}: no such file or folder. Give a labels.csv, or a folder of labelled pictures.")
    table = path if path.is_file() else path / "labels.csv"
    if table.is_file():
        items = list(_from_table(table, schema, split, category))
    elif path.name == "Attributes" or any((path / part).is_dir() for part in ("Attributes", "CoreSet")):
        if split:
            raise WaysideError(f"{path}: WHU-Infra3D's attributes have no splits. Leave out --split.")
        items = list(_from_whu(path, schema))
    else:
        items = list(_from_folders(path / split if split else path, schema, category, attribute))
    if not items:
        raise WaysideError(f"{path}: holds no labelled pictures. See docs/knowledge-base.md for the layouts.")
    return items


def _from_table(path: Path, schema: Schema, split: str | None, category: str | None) -> Iterator[Labelled]:
    table = read_table(path, ["image", *([] if category else ["category"]), *(["split"] if split else [])])
    table = rows_of_split(table, split, path)
    for line, row in zip(table.index, table.to_dict("records"), strict=True):
        image = image_named(row["image"], path, line)
        if not (written := row.get("category") or category):
            raise WaysideError(f"{path}: line {line} has no category. Fill it in, or give --category.")
        labels = {str(name): value for name, value in row.items() if name not in RESERVED_COLUMNS}
        yield Labelled(image, _category(written, schema), _tidy(labels), row.get("group", ""), str(path.resolve()))


def rows_of_split(table: pd.DataFrame, split: str | None, path: Path) -> pd.DataFrame:
    if not (split and len(table)):
        return table
    splits = table["split"].str.casefold()
    if not (splits == split.casefold()).any():
        raise WaysideError(f"{path}: no row has the split {split!r}. It has: {', '.join(sorted(set(splits)))}.")
    return table[splits == split.casefold()]


def image_named(written: str, path: Path, line: int) -> Path:
    image = path.parent / written.replace("\\", "/")
    if not image.is_file():
        raise WaysideError(f"{path}: line {line} names {image}, which is no file. Give paths from the table's folder.")
    return image


def _from_whu(folder: Path, schema: Schema) -> Iterator[Labelled]:
    from wayside.survey.whu_labels import read_whu_attributes

    folder = folder.parent if folder.name == "Attributes" else folder
    source = str(folder.resolve())
    for found in read_whu_attributes(folder):
        category = _category(found.category, schema)
        group = found.asset_id or f"image {found.image.stem}"
        yield Labelled(found.image, category, _tidy(found.attributes), group, source, found.xyxy)


def _from_folders(root: Path, schema: Schema, category: str | None, attribute: str | None) -> Iterator[Labelled]:
    """CATEGORY/ATTRIBUTE/VALUE/picture, less the levels that are given. A deeper folder is a group."""
    suffixes = Image.registered_extensions()
    for image in sorted(root.rglob("*")):
        *folders, name = image.relative_to(root).parts
        if image.suffix.lower() not in suffixes or any(part.startswith(".") for part in (*folders, name)):
            continue
        if folders and folders[0].casefold() in SPLITS:
            raise WaysideError(f"{root / folders[0]}: is a split, not a label. Choose one, as with --split train.")
        written = category or (folders.pop(0) if folders else "")
        named = attribute or (folders.pop(0) if len(folders) > 1 else "")
        if not folders:
            raise WaysideError(
                f"{image}: its folders give no label. Keep it in CATEGORY/ATTRIBUTE/VALUE/, or in VALUE/ with "
                "--category and --attribute."
            )
        kind = _category(written, schema)
        labels = {named or _attribute_with(folders[0], kind, schema, image): folders[0]}
        yield Labelled(image, kind, _tidy(labels), "/".join(folders[1:]), str(root.resolve()))


def _attribute_with(value: str, category: str, schema: Schema, image: Path) -> str:
    attributes = schema.categories[category].attributes if category in schema.categories else {}
    owners = [name for name, known in attributes.items() if spelling_key(value) in map(spelling_key, known.values)]
    if len(owners) != 1:
        raise WaysideError(f"{image.parent}: which attribute of {category} is {value!r}? Name it with --attribute.")
    return owners[0]


def _category(written: str, schema: Schema) -> str:
    written = _tidy_value(written)
    return schema.category_named(written) or spelled_plainly(written)


def _tidy(labels: dict[str, str]) -> dict[str, str]:
    given = {spelled_plainly(name): _tidy_value(value) for name, value in labels.items()}
    return {name: value for name, value in given.items() if name and not NO_LABEL.fullmatch(value)}


def _tidy_value(written: str) -> str:
    """A column of whole numbers with blanks in it is often saved as 1.0, 2.0."""
    return re.sub(r"^(\d+)\.0+$", r"\1", " ".join(unicodedata.normalize("NFKC", written).split()))
