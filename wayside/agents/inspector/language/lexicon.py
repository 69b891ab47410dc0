"""Every phrase that means something in one inventory: the shipped English, the schema's names and the data's own."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from num2words import num2words

from wayside.agents.inspector.language.terms import Term
from wayside.inventory.query_words import plural, spoken
from wayside.inventory.scene import Scene
from wayside.knowledge_base.schema import split_value

Words = tuple[str, ...]

WORD = re.compile(r"\d+(?:st|nd|rd|th)\b|\d{1,3}(?:,\d{3})+(?!\d)|\d*\.\d+|\d+|[^\W\d_]+|[<>]=?|[=%#&+/,:;?!.°]")
YES, NO = {"yes", "true", "y"}, {"no", "false", "n"}
OPPOSITES = [("damaged", "intact"), ("in_use", "not_working"), ("full", "empty"), ("tilted", "upright"), ("on", "off"),
             ("open", "closed"), ("faded", "clear")]  # fmt: skip
MOST_SPOKEN_VALUES = 20_000  # a column with more holds notes or serial numbers
YEAR_FIELD = re.compile(r"year|date|install|built|erected")
NAMED_KINDS = ("category", "thing", "field", "value", "unit", "filler", "work", "standard", "details", "where", "far")


def words_of(text: str) -> Words:
    return tuple(WORD.findall(text.casefold()))


@cache
def vocabulary() -> dict[str, dict[str, list[str]]]:
    sections = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))
    return {
        section: {key: re.split(r",\s+", phrases) for key, phrases in entries.items()}
        for section, entries in sections.items()
    }


class Lexicon:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.phrases: dict[Words, Term] = {}
        # For each value's words: the categories that have it, with the field and the spelling.
        self.held: dict[Words, list[tuple[str, str, str]]] = defaultdict(list)
        self.allowed: dict[Words, list[tuple[str, str, str]]] = defaultdict(list)
        self.recorded: set[tuple[str, str]] = set()  # category and field
        self.flags: set[str] = set()  # fields of yes and no
        self._index_values()
        self.fields = {key.split()[0]: self._columns(key, phrases) for key, phrases in vocabulary()["fields"].items()}
        self.fields |= {
            "height": ("height_m", *(name for name in scene.fields if "height" in name.split("_")[:1])),
            "year": tuple(name for name in scene.fields if YEAR_FIELD.search(name) and scene.is_numeric(name))[:1]
            or ("age",),
        }
        entries = list(self._entries())
        for phrase, term in entries:
            self.phrases.setdefault(words_of(phrase), term)
        for phrase, term in entries:
            if (words := words_of(phrase)) and words[-1].isalpha() and len(words[-1]) > 2:
                forms = [words, (*words[:-1], plural(words[-1]))] if term.kind in NAMED_KINDS else [words]
                for form in forms:
                    self.phrases.setdefault(form, term)
                    if len(form) == 2 and term.kind not in ("glue", "filler"):
                        self.phrases.setdefault(("".join(form),), term)
        self.beginnings = {words[:end] for words in self.phrases for end in range(1, len(words) + 1)}
        self.words = {word for words in self.phrases for word in words}

    def is_numeric(self, field: str) -> bool:
        return field in self.scene.fields and self.scene.is_numeric(field)

    def joins_values(self, field: str) -> bool:
        return any(len(split_value(name)) > 1 for name in self.scene.labels(field).names)

    def may_hold(self, field: Term, value: Term) -> bool:
        """Whether the two words can be a field and one of its values. People call any state a "condition"."""
        spellings = [words_of(value.op), *(words for name in value.names for words in synonyms(name))]
        holders = {
            name for words in spellings for index in (self.held, self.allowed) for _, name, _ in index.get(words, [])
        }
        loose = "condition" in field.fields and not holders.isdisjoint(
            ["condition", "safety", "state", "posture", "surface"]
        )
        return loose or "unknown" in value.names or not holders.isdisjoint(field.fields)

    def id_written(self, text: str) -> str | None:
        return text if text in self.scene.row_of else self._ids_by_case.get(text.casefold())

    def id_like(self, text: str) -> str | None:
        """The one id that "sl 14" can stand for."""
        return self._ids_by_key.get(_id_key(text))

    @cached_property
    def _ids_by_case(self) -> dict[str, str]:
        return {asset_id.casefold(): asset_id for asset_id in self.scene.ids}

    @cached_property
    def _ids_by_key(self) -> dict[str, str | None]:
        ids: dict[str, str | None] = {}
        for asset_id in self.scene.ids:
            key = _id_key(asset_id)
            ids[key] = None if key in ids else asset_id
        return ids

    def _columns(self, key: str, phrases: list[str]) -> tuple[str, ...]:
        """The usual names, then columns such as sign_type for "type". The category comes last: it always has data."""
        names = key.split()
        alike = [field for field in self.scene.fields if spoken(field) in phrases or field.endswith(f"_{names[0]}")]
        return tuple(sorted(dict.fromkeys([*names, *alike]), key=lambda name: name == "category"))

    def _index_values(self) -> None:
        scene = self.scene
        category_codes = scene.labels("category").codes
        for field in scene.fields:
            known = scene.known(field)
            self.recorded |= {(scene.categories[code], field) for code in np.unique(category_codes[known])}
            if field == "category" or scene.is_numeric(field) or len(scene.labels(field).names) > MOST_SPOKEN_VALUES:
                continue
            labels = scene.labels(field)
            if labels.names and {name.casefold() for name in labels.names} <= YES | NO:
                self.flags.add(field)
            for pair in np.unique(labels.codes[known] * len(scene.categories) + category_codes[known]).tolist():
                code, category = divmod(pair, len(scene.categories))
                for value in split_value(labels.names[code]):
                    entry = (scene.categories[category], field, value)
                    for words in [words_of(value), *(_flag_meaning(field, value) if field in self.flags else [])]:
                        self.held[words].append(entry)
        for name in {*scene.categories, *scene.schema.categories}:
            for field, values in scene.possible_values(name).items():
                if set(values) == {"yes", "no"} and (field not in scene.fields or not scene.known(field).any()):
                    self.flags.add(field)
                for value in values:
                    self.allowed[words_of(value)].append((name, field, value))

    def _entries(self) -> Iterator[tuple[str, Term]]:
        """Where two share a phrase, the earlier wins."""
        english, scene = vocabulary(), self.scene
        for key, phrases in english["grammar"].items():
            kind, op, field = (*key.split(), "", "")[:3]
            if kind != "filler":
                term = Term(kind, op=op, fields=self.fields.get(field, (field,)) if field else ())
                term = Term(kind, op="word", number=int(op)) if kind == "number" else term
                yield from ((phrase, term) for phrase in phrases)
        for number in [*range(21), *range(30, 101, 10), 1000]:
            yield num2words(number).removeprefix("one "), Term("number", op="word", number=number)
        yield "half", Term("number", op="word", number=0.5)
        yield "single arm", Term("test", op="eq", number=1, fields=("arms",))
        for metres, phrases in english["units"].items():
            yield from ((phrase, Term("unit", number=float(metres), unit="m")) for phrase in phrases)
        yield from ((phrase, Term("unit", number=1, unit="deg")) for phrase in ("degree", "deg", "°"))
        yield from self._categories()
        for key, phrases in english["fields"].items():
            names = self.fields[key.split()[0]]
            yield from ((phrase, Term("field", fields=names)) for phrase in phrases)
        for key, phrases in english["values"].items():
            meanings = tuple(key.split(" > "))
            yield from ((phrase, Term("value", op=phrase, names=meanings)) for phrase in phrases)
        attributes = [field for category in scene.schema.categories.values() for field in category.attributes]
        for field in [*scene.fields, *attributes]:
            yield from ((phrase, Term("field", fields=(field,))) for phrase in (field, spoken(field)))
        for words in [*self.held, *self.allowed]:
            if (
                (phrase := " ".join(words)) not in YES | NO
                and any(word.isalpha() for word in words)
                and len(phrase) > 1
            ):
                yield phrase, Term("value", op=phrase)
        yield from ((phrase, Term("filler")) for phrase in english["grammar"]["filler"])
        yield from ((phrase, Term("filler", op="place")) for phrase in english["grammar"]["filler place"])
        # One word of a longer name will do: "year" for install_year.
        for field in scene.fields:
            yield from ((word, Term("field", fields=(field,))) for word in words_of(spoken(field)) if len(word) > 2)
        for name in scene.categories:
            yield words_of(name)[-1] if words_of(name) else name, Term("category", names=(name,))

    def _categories(self) -> Iterator[tuple[str, Term]]:
        schema = self.scene.schema
        names = [*self.scene.categories, *schema.categories]
        yield from ((name, Term("category", names=(name,))) for name in names)
        for key, phrases in vocabulary()["categories"].items():
            if known := tuple(name for name in key.split() if name in names):
                yield from ((phrase, Term("category", names=known)) for phrase in phrases)
        for name, category in schema.categories.items():
            yield from ((alias, Term("category", names=(name,))) for alias in category.aliases)


def _flag_meaning(field: str, value: str) -> list[Words]:
    """In a column named "working", "no" says what "out of order" says."""
    for pair in OPPOSITES:
        for meaning, opposite in (pair, pair[::-1]):
            if words_of(field) in synonyms(meaning):
                return synonyms(meaning if value.casefold() in YES else opposite)
    return []


def _id_key(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|[1-9]\d*|0(?!\d)", text.casefold()))


@cache
def synonyms(meaning: str) -> list[Words]:
    phrases = {key.split(" > ")[0]: phrases for key, phrases in vocabulary()["values"].items()}
    return [words_of(phrase) for phrase in (YES if meaning == "yes" else [meaning, *phrases[meaning]])]
