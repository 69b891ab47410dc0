"""The categories, their sizes and their attributes, read from schema.toml."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

Range = tuple[float, float]
Defect = Literal[
    "damaged", "tilted", "faded", "dirty", "graffiti", "obstructed", "overflowing", "open", "not_working"
]  # fmt: skip

SHIPPED_SCHEMA = Path(__file__).with_name("schema.toml")


class Attribute(BaseModel):
    model_config = ConfigDict(extra="forbid")

    values: list[str]
    passing: bool = False  # a state of the moment, which never counts as a change
    defects: dict[str, Defect] = {}  # the standard defect that a value stands for


class Category(BaseModel):
    model_config = ConfigDict(extra="forbid")

    prefix: str = ""  # of its assets' ids
    aliases: list[str] = []
    purpose: str = ""
    form: Literal["mounted", "pole", "upright", "flat", "any"] = "any"
    height_m: Range = (0.0, 20.0)
    width_m: Range = (0.05, 20.0)
    centre_height_m: Range = (-0.5, 20.0)  # over the ground
    attributes: dict[str, Attribute] = {}


class Schema(BaseModel):
    categories: dict[str, Category]

    def category_named(self, written: str) -> str | None:
        """The category that a person means by "Traffic Sign" or "lamp post"."""
        wanted = _plain(written)
        for name, category in self.categories.items():
            if wanted in map(_plain, [name, *category.aliases]):
                return name
        return None

    def defect(self, category: str, attribute: str, value: str | None) -> Defect | None:
        known = self.categories[category].attributes.get(attribute) if category in self.categories else None
        return known.defects.get(value or "") if known else None


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())).removesuffix("s")


def load_schema(kb: Path | None = None) -> Schema:
    """The knowledge base's own schema, or the shipped one."""
    path = kb / "schema.toml" if kb and (kb / "schema.toml").exists() else SHIPPED_SCHEMA
    return Schema(categories=tomllib.loads(path.read_text(encoding="utf-8")))
