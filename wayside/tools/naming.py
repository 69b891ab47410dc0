"""Says what a crop shows: one of the schema's categories, or nothing."""

import tomllib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import softmax

from wayside.core.arrays import Floats, Ints, Pixels
from wayside.core.settings import Settings
from wayside.core.vectors import unit
from wayside.knowledge_base.schema import load_schema
from wayside.models.embedder import load_embedder
from wayside.prompts import PROMPTS

SHARPNESS = 110.0  # SigLIP's own scale from cosine to logit


class Namer:
    def __init__(self, settings: Settings) -> None:
        self.schema = load_schema(settings.kb)
        self.categories = list(self.schema.categories)
        self.embedder = load_embedder(settings.model("embedder"))

    def probabilities(self, crops: Sequence[Pixels], side_px: int = 224) -> Floats:
        """(n, len(categories) + 1); the last column is "nothing"."""
        if not len(crops):
            return np.empty((0, len(self.categories) + 1))
        return softmax(self.logits(self.embedder.glimpses(crops, side_px)), axis=1)

    def logits(self, embeddings: Floats) -> Floats:
        """Each column is its best phrase, so that a category gains nothing by having many."""
        vectors, starts = self._phrases
        return SHARPNESS * np.maximum.reduceat(embeddings @ vectors.T, starts, axis=1)

    @cached_property
    def _phrases(self) -> tuple[Floats, Ints]:
        wording = tomllib.loads((PROMPTS / "naming.toml").read_text(encoding="utf-8"))
        groups = [
            wording["categories"].get(name) or [f"a {alias.replace('_', ' ')}" for alias in (name, *category.aliases)]
            for name, category in self.schema.categories.items()
        ] + [wording["nothing"]]
        templates = wording["templates"]
        sentences = [template.format(phrase) for group in groups for phrase in group for template in templates]
        vectors = self.embedder.phrases(sentences)
        vectors = vectors.reshape(-1, len(templates), vectors.shape[1]).mean(axis=1)
        return unit(vectors), np.cumsum([0, *map(len, groups[:-1])])
