"""Questions of four kinds about any inventory, each with its typed query and the scene graph's answer to it."""

import random
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from wayside.inventory.query import Query, Unanswerable, Value
from wayside.inventory.query_engine import run_query
from wayside.inventory.query_words import plural, spoken
from wayside.inventory.scene import Scene

Kind = Literal["localization", "measurement", "functionality", "logicality"]
QUERY: TypeAdapter[Query] = TypeAdapter(Query)
TRIES_PER_QUESTION = 20


class Question(BaseModel):
    """One line of a file of questions. What is left out is not scored."""

    question: str
    kind: str = "other"
    hops: int = 1
    counting: bool = False
    after: list[str] = []  # asked first, in the same conversation
    value: Value = None
    asset_ids: list[str] | None = None
    declined: bool = False  # the right reply is to decline
    query: Query | None = None


def generate_questions(scene: Scene, count: int, seed: int = 0) -> list[Question]:
    """Fewer than `count` if the inventory is too small to give so many different ones."""
    maker, questions = _Maker(scene, random.Random(seed)), dict[str, Question]()
    for attempt in range(count * TRIES_PER_QUESTION if scene.present.any() else 0):
        hops = 1 + attempt // 4 % 2
        kind, templates = list(maker.templates(hops).items())[attempt % 4]
        text, written = maker.random.choice(templates)
        query = QUERY.validate_python(written)
        try:
            result = run_query(scene, query)
        except Unanswerable:
            continue
        ids = result.asset_ids if result.value is None or query.op == "count" else None
        questions[text] = Question(
            question=text,
            kind=kind,
            hops=hops,
            counting=query.op == "count",
            value=result.value,
            asset_ids=ids,
            query=query,
        )
        if len(questions) == count:
            break
    return list(questions.values())


def with_typo(text: str, chance: random.Random) -> str:
    """One letter of a longer word is dropped, doubled, replaced or swapped with the next."""
    words = text.split()
    if not (long := [index for index, word in enumerate(words) if word.isalpha() and len(word) > 4]):
        return text
    word = words[index := chance.choice(long)]
    at = chance.randrange(1, len(word) - 1)
    slip = chance.choice(
        [word[at + 1], word[at] * 2 + word[at + 1], chance.choice("aeiournst") + word[at + 1], word[at + 1] + word[at]]
    )
    words[index] = word[:at] + slip + word[at + 2 :]
    return " ".join(words)


class _Maker:
    def __init__(self, scene: Scene, chance: random.Random) -> None:
        self.scene, self.random = scene, chance
        self.rows = scene.present.nonzero()[0].tolist()

    def templates(self, hops: int) -> dict[Kind, list[tuple[str, dict[str, Any]]]]:
        """A second hop replaces the id in a question by a phrase that has to be resolved first."""
        row, second_row = self.random.choices(self.rows, k=2)
        (noun, kind), (other_noun, other_kind) = self._category(row), self._category(second_row)
        name, there = self._reference(hops)
        other_id = self.scene.ids[second_row]
        metres = self.random.choice([10, 20, 30, 50, 100])
        near = {"relations": [{"kind": "within", "to": there, "radius_m": metres}]}
        nearest = kind | {"pick": {"field": "distance", "to": there, "order": "minimum"}}
        area, within = (near, f" within {metres} m of {name}") if hops > 1 else ({}, "")
        nouns = plural(noun)
        states = list(self._states(row))
        return {
            "localization": [
                (f"Which {noun} is closest to {name}?", {"op": "list", "of": nearest}),
                (f"Which {nouns} are within {metres} m of {name}?", {"op": "list", "of": kind | near}),
                (f"Is there a {noun} within {metres} m of {name}?", {"op": "exists", "of": kind | near}),
            ],
            "measurement": [
                (f"How many {nouns} are there{within}?", {"op": "count", "of": kind | area}),
                (f"How tall is {name}?", {"op": "value", "of": there, "field": "height_m"}),
                (f"How far is {other_id} from {name}?", {"op": "distance", "of": {"ids": [other_id]}, "to": there}),
                (
                    f"What is the average height of the {nouns}{within}?",
                    {"op": "mean", "of": kind | area, "field": "height_m"},
                ),
                *(
                    (f"How many {nouns}{within} have {words}?", {"op": "count", "of": kind | area | test})
                    for words, test in states
                ),
            ],
            "functionality": [
                (f"What kind of asset is {name}?", {"op": "value", "of": there, "field": "category"}),
                *((f"Which asset{within} {use}?", {"op": "list", "of": kind | area}) for use in self._uses(row)),
                *(
                    (f"Are there any {nouns} with {words}{within}?", {"op": "exists", "of": kind | area | test})
                    for words, test in states[:1]
                ),
            ],
            "logicality": [
                (
                    f"Are there more {nouns} than {plural(other_noun)}{within}?",
                    {"op": "whether", "field": "count", "sides": [kind | area, other_kind | area]},
                ),
                (
                    f"Is {other_id} taller than {name}?",
                    {"op": "whether", "field": "height_m", "sides": [{"ids": [other_id]}, there]},
                ),
                (
                    f"Which is closer to {name}, {self.scene.ids[row]} or {other_id}?",
                    {
                        "op": "which",
                        "field": "distance",
                        "to": there,
                        "test": "lt",
                        "sides": [{"ids": [self.scene.ids[row]]}, {"ids": [other_id]}],
                    },
                ),
            ],
        }

    def _category(self, row: int) -> tuple[str, dict[str, Any]]:
        (category,) = self.scene.categories_of([self.scene.ids[row]])
        # "Bollard" alone would mean both kinds.
        others = " ".join(spoken(name) for name in self.scene.schema.categories if name != category).split()
        aliases = [alias for alias in self.scene.schema.categories[category].aliases if alias not in others]
        return self.random.choice([spoken(category), *aliases]), {"categories": [category]}

    def _reference(self, hops: int) -> tuple[str, dict[str, Any]]:
        asset_id = self.scene.ids[self.random.choice(self.rows)]
        if hops == 1:
            return asset_id, {"ids": [asset_id]}
        noun, kind = self._category(self.random.choice(self.rows))
        if self.random.random() < 0.3:
            return f"the tallest {noun}", kind | {"pick": {"field": "height_m", "order": "maximum"}}
        return f"the {noun} nearest to {asset_id}", kind | {
            "pick": {"field": "distance", "to": {"ids": [asset_id]}, "order": "minimum"}
        }

    def _states(self, row: int) -> Iterator[tuple[str, dict[str, Any]]]:
        (category,) = self.scene.categories_of([self.scene.ids[row]])
        fields = [name for name in self.scene.schema.categories[category].attributes if name in self.scene.fields]
        for field in self.random.sample(fields, min(2, len(fields))):
            labels = self.scene.labels(field)
            if labels.codes[row] >= 0 and "+" not in (value := labels.names[labels.codes[row]]):
                yield f"{spoken(field)} {spoken(value)}", {"where": [{"field": field, "values": [value]}]}

    def _uses(self, row: int) -> list[str]:
        (category,) = self.scene.categories_of([self.scene.ids[row]])
        purpose = self.scene.schema.categories[category].purpose
        return [purpose[0].lower() + purpose[1:-1]] if purpose and "bollard" not in category else []
