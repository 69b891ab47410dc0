"""Labelled pairs of pictures: an asset in good order, and the same asset later."""

import re
from dataclasses import dataclass
from pathlib import Path

from wayside.core.errors import WaysideError
from wayside.core.tables import read_table, spelled_plainly
from wayside.knowledge_base.labels import image_named, rows_of_split
from wayside.knowledge_base.schema import NO_DEFECT, Schema

COLUMNS = ["reference", "image", "category", "conditions"]


@dataclass(frozen=True)
class LabelledPair:
    reference: Path
    image: Path
    category: str
    conditions: frozenset[str]  # never empty: a sound asset has NO_DEFECT
    group: str

    def as_no_defect(self) -> "LabelledPair":
        """A reference is in good order by definition, so it is a free example of that."""
        return LabelledPair(self.reference, self.reference, self.category, frozenset([NO_DEFECT]), self.group)


def read_pairs(path: Path, schema: Schema, split: str | None = None) -> list[LabelledPair]:
    table = rows_of_split(read_table(path, [*COLUMNS, *(["split"] if split else [])]), split, path)
    pairs = []
    for line, row in zip(table.index, table.to_dict("records"), strict=True):
        if not (category := schema.category_named(row["category"])):
            raise WaysideError(f"{path}: line {line} has the category {row['category']!r}, which the schema lacks.")
        known = schema.categories[category].conditions
        named = {spelled_plainly(name) for name in re.split(r"[+,;/|]", row["conditions"]) if name.strip()}
        if strange := sorted(named - known.keys()):
            raise WaysideError(f"{path}: line {line} has the condition {strange[0]!r}. Use {', '.join(known)}.")
        if not named or (NO_DEFECT in named and len(named) > 1):
            raise WaysideError(f"{path}: line {line} must name its defects, or else {NO_DEFECT} alone.")
        reference, image = (image_named(row[column], path, line) for column in ("reference", "image"))
        pairs.append(LabelledPair(reference, image, category, frozenset(named), row.get("group") or row["reference"]))
    if not pairs:
        raise WaysideError(f"{path}: holds no pairs. Give it a row for each, with {', '.join(COLUMNS)}.")
    return pairs
