"""What an attribute's values are said to look like, for comparing crops with them untaught."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from wayside.core.arrays import Floats
from wayside.core.vectors import unit
from wayside.knowledge_base.schema import Category, in_words
from wayside.prompts import render

# From cosine to logit. Phrases made from the values' names differ by a word, and lie closer than written ones.
WRITTEN_SHARPNESS = 110.0
NAMED_SHARPNESS = 180.0
MIXED_SHARPNESS = 145.0


class Phrases:
    def __init__(self, category: str, name: str, kind: Category, embedder_name: str) -> None:
        self._words = {"category": in_words(category), "attribute": in_words(name)}
        self._attribute, self._borrowed = kind.attributes[name], kind.borrowed_phrases(name)
        self._embedder_name = embedder_name

    def logits(self, embeddings: Floats) -> Floats:
        written = len(self._attribute.phrases) == len(self._attribute.values)
        sharpness = WRITTEN_SHARPNESS if written else MIXED_SHARPNESS if self._borrowed else NAMED_SHARPNESS
        return sharpness * embeddings @ self._vectors.T

    @cached_property
    def _vectors(self) -> Floats:
        vectors = self._embedded(self._attribute.phrases)
        # Borrowed phrases say what a defect looks like, and the values' own names what the user means by it.
        return unit(vectors + self._embedded(self._borrowed)) if self._borrowed else vectors

    def _embedded(self, phrases: Mapping[str, str]) -> Floats:
        from wayside.models.embedder import load_embedder

        groups = [
            render("attribute_phrases", **self._words, value=in_words(value), phrase=phrases.get(value)).splitlines()
            for value in self._attribute.values
        ]
        vectors = load_embedder(self._embedder_name).phrases([line for group in groups for line in group])
        return unit(np.add.reduceat(vectors, np.cumsum([0, *map(len, groups[:-1])])))
