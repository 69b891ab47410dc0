"""The categories, their sizes and their attributes, read from schema.toml."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from wayside.core.errors import WaysideError

SHIPPED_SCHEMA = Path(__file__).with_name("schema.toml")
NO_DEFECT = "no_defect"  # the condition that every category has
MOST_VALUES = 200  # of one attribute; more is a column of free text or of numbers

Defect = Literal[
    "damaged", "tilted", "faded", "dirty", "graffiti", "obstructed", "overflowing", "open", "not_working"
]  # fmt: skip


def _rising(limits: tuple[float, float]) -> tuple[float, float]:
    if not limits[0] <= limits[1]:
        raise ValueError("the least must come first, then the most")
    return limits


Range = Annotated[tuple[float, float], AfterValidator(_rising)]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Threshold(_Entry):
    """How a measurement answers an attribute."""

    by: str  # the measurement's name
    limit: float
    below: str
    above: str


class Attribute(_Entry):
    values: list[str] = Field(min_length=1, max_length=MOST_VALUES)
    passing: bool = False  # a state of the moment, which never counts as a change
    defects: dict[str, Defect] = {}  # the standard defect that a value stands for
    question: str = ""  # as put to the VLM
    phrases: dict[str, str] = {}  # what a picture of each value shows
    multiple: bool = False  # a value may join several, as in "red+white"
    subtle: bool = False  # phrases alone cannot tell its values apart
    measured: Threshold | None = None

    @model_validator(mode="after")
    def _names_only_its_own_values(self) -> Self:
        if len(set(map(spelling_key, self.values))) < len(self.values):
            raise ValueError("a value is listed twice")
        sides = [self.measured.below, self.measured.above] if self.measured else []
        if strangers := [value for value in (*self.defects, *self.phrases, *sides) if value not in self.values]:
            raise ValueError(f"{strangers[0]!r} is not among its values")
        return self

    def spelling(self, written: str) -> str:
        """The listed value that `written` means, or else the form in which it would be listed."""
        if self.multiple:
            parts = {self._listed(part.strip()) for part in re.split(r"[+,;/|]", written) if part.strip()}
            written = "+".join(sorted(parts)) or written
        return self._listed(written)

    def accepts(self, value: str) -> bool:
        return all(part in self.values for part in (split_value(value) if self.multiple else [value]))

    def _listed(self, written: str) -> str:
        wanted = spelling_key(written)
        return next((value for value in self.values if spelling_key(value) == wanted), written)


class Condition(_Entry):
    """Something that is true or false of an asset, when it is set beside an earlier picture of itself."""

    statement: str
    defect: Defect | None = None


def _with_no_defect(conditions: dict[str, Condition]) -> dict[str, Condition]:
    return conditions | {NO_DEFECT: conditions.get(NO_DEFECT, Condition(statement="it has no defect"))}


USUAL_CONDITIONS = {
    "body_deformed": Condition(statement="it is bent, dented or broken", defect="damaged"),
    "body_tilted": Condition(statement="it is tilted or has fallen", defect="tilted"),
    "paint_aged": Condition(statement="it is faded or aged", defect="faded"),
    "vandalised": Condition(statement="it has graffiti or stickers", defect="graffiti"),
    "soiled": Condition(statement="it is dirty", defect="dirty"),
}


class Category(_Entry):
    prefix: str = ""  # of its assets' ids
    aliases: list[str] = []
    purpose: str = ""
    form: Literal["mounted", "pole", "upright", "flat", "any"] = "any"
    height_m: Range = (0.0, 20.0)
    width_m: Range = (0.05, 20.0)
    centre_height_m: Range = (-0.5, 20.0)  # over the ground
    attributes: dict[str, Attribute] = {}
    texts: dict[str, str] = {}  # what a VLM can read off the asset, each with its question
    conditions: Annotated[dict[str, Condition], AfterValidator(_with_no_defect)] = _with_no_defect(USUAL_CONDITIONS)

    def attribute(self, name: str) -> Attribute | None:
        """A condition counts as an attribute that is yes or no."""
        if name in self.attributes or name not in self.conditions:
            return self.attributes.get(name)
        defect = self.conditions[name].defect
        return Attribute(values=["no", "yes"], defects={"yes": defect} if defect else {})

    def borrowed_phrases(self, name: str) -> dict[str, str]:
        """For an attribute without phrases, those of another that tells the same defects from one sound value."""
        own = self.attributes[name]
        meanings = [own.defects.get(value) for value in own.values]
        if own.phrases or not own.defects or meanings.count(None) != 1:
            return {}
        for other in self.attributes.values():
            phrases = {other.defects.get(value): phrase for value, phrase in other.phrases.items()}
            if not other.subtle and len(phrases) == len(other.values) and set(meanings) <= phrases.keys():
                return {value: phrases[meaning] for value, meaning in zip(own.values, meanings, strict=True)}
        return {}

    def correctable(self, answered: Iterable[str]) -> dict[str, Attribute]:
        """Its attributes, and those of its conditions that are among the `answered`."""
        return self.attributes | {name: known for name in answered if (known := self.attribute(name))}


class Schema(BaseModel):
    categories: dict[str, Category] = Field(min_length=1)

    def updated(self, newer: "Schema") -> "Schema":
        """The newer one, with the categories and attributes that only this has: stored findings still need them."""
        categories = self.categories | newer.categories
        for name in self.categories.keys() & newer.categories.keys():
            attributes = self.categories[name].attributes | newer.categories[name].attributes
            categories[name] = categories[name].model_copy(update={"attributes": attributes})
        return Schema(categories=categories)

    def category_named(self, written: str) -> str | None:
        """The category that a person means by "Traffic Sign" or "lamp post"."""
        wanted = _plain(written)
        by_name = (name for name in self.categories if _plain(name) == wanted)
        by_alias = (name for name, category in self.categories.items() if wanted in map(_plain, category.aliases))
        return next(by_name, None) or next(by_alias, None)

    def require_category(self, written: str) -> str:
        if name := self.category_named(written):
            return name
        raise WaysideError(f"No category is named {written!r}. Use one of {', '.join(self.categories)}.")

    def defect(self, category: str, attribute: str, value: str | None) -> Defect | None:
        known = self.categories[category].attribute(attribute) if category in self.categories else None
        return known.defects.get(value or "") if known else None


def split_value(value: str) -> list[str]:
    """The parts of a value such as "red+white"."""
    return value.split("+")


def in_words(name: str) -> str:
    return name.replace("_", " ").replace("+", " and ")


def spelling_key(value: str) -> str:
    """Alike for spellings that differ only in case, spaces and underscores."""
    return " ".join(value.casefold().replace("_", " ").split())


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())).removesuffix("s")


def schema_path(kb: Path | None) -> Path:
    return kb / "schema.toml" if kb and (kb / "schema.toml").exists() else SHIPPED_SCHEMA


def parse_schema(text: str, path: Path) -> Schema:
    try:
        return Schema(categories=tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise WaysideError(f"{path}: not valid TOML ({error}). Correct that line.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        entry = ".".join(map(str, fault["loc"][1:])) or "the file"
        cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        raise WaysideError(f"{path}: {entry}: {cause}. Correct that entry.") from error


def load_schema(kb: Path | None = None) -> Schema:
    """The knowledge base's own schema, or the shipped one."""
    path = schema_path(kb)
    return parse_schema(path.read_text(encoding="utf-8-sig", errors="replace"), path)
