"""What phrases and exemplars say about a crop, one attribute at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from wayside.core.arrays import Floats, Ints
from wayside.core.settings import Settings
from wayside.knowledge_base.effects import WEAR
from wayside.knowledge_base.exemplars import Exemplar
from wayside.knowledge_base.gallery import Gallery
from wayside.knowledge_base.head import Contrasts, Head
from wayside.knowledge_base.index import Features
from wayside.knowledge_base.phrases import Phrases
from wayside.knowledge_base.schema import Category, load_schema
from wayside.knowledge_base.wear import are_worn, to_paint

SUBTLE_SAY = 0.9  # the most log-odds that phrases give a subtle attribute: a guess, but never an answer
DEFECT_PRIOR = -0.45
MOST_EXEMPLARS = 2000  # in one head, whose fit grows with the cube
STRANGENESS = 0.1  # a crop this much less like the exemplars than they are like each other learns nothing from them
UNTAUGHT_GRADE_PENALTY = 3.0  # in log-odds; a large VLM can still overrule it
TWIN_SAY = 10.0  # the log-odds that an exemplar gives its own picture


@dataclass(frozen=True)
class Neighbour:
    exemplar: Exemplar
    value: str
    similarity: float


def in_turns(exemplars: Sequence[Exemplar], labels: Ints) -> Ints:
    """The rows with the values taking turns, so that cutting the list short costs only the common ones."""
    order = np.argsort([exemplar.id for exemplar in exemplars])  # digests, so a fair shuffle
    turn = np.zeros(len(order), int)
    for label in set(labels):
        own = labels[order] == label
        turn[own] = np.arange(own.sum())
    return order[np.argsort(turn, kind="stable")]


class Evidence:
    """One attribute of one category."""

    def __init__(self, category: str, name: str, kind: Category, gallery: Gallery) -> None:
        attribute = kind.attributes[name]
        self.category, self.name, self.attribute = category, name, attribute
        self._gallery = gallery
        self._phrases = Phrases(category, name, kind, gallery.settings.model("embedder"))
        values = [attribute.spelling(exemplar.labels.get(name, "")) for exemplar in gallery.exemplars]
        rows = [row for row, value in enumerate(values) if value in attribute.values]
        self.exemplars = [gallery.exemplars[row] for row in rows]
        self.looks = gallery.looks.take(rows)
        self.labels = np.array([attribute.values.index(values[row]) for row in rows], int)
        self._groups = np.array([exemplar.group for exemplar in self.exemplars], str)
        self._real = np.array([not exemplar.synthetic for exemplar in self.exemplars], bool)
        self._fitted_rows = in_turns(self.exemplars, self.labels)[:MOST_EXEMPLARS]
        self._contrasts = self._painted_wear(self._fitted_rows)  # now, while the pictures are known to be there

    def weigh(self, features: Features) -> tuple[Floats, Floats]:
        """Logits (crops, values), and for each crop the share of them that exemplars back, from 0 to 1."""
        zero_shot = self._phrases.logits(features.embeddings)
        logits = SUBTLE_SAY * softmax(zero_shot, axis=1) if self.attribute.subtle else zero_shot
        logits = logits + DEFECT_PRIOR * np.isin(self.attribute.values, list(self.attribute.defects))
        if not self.exemplars:
            return logits, np.zeros(len(logits))
        similarities = features.embeddings @ self.looks.embeddings.T
        nearest = similarities.max(axis=1)
        backing = np.zeros(len(logits))
        if self.head:
            backing = np.clip(1 - (self._usual_similarity - nearest) / STRANGENESS, 0, 1)
            taught = self.head.logits(self._gallery.describe(features), self._hint(zero_shot))
            if self._contrasts:
                # Grades taught to `condition` stand in for its shipped values, which would only share out the doubt.
                taught[:, np.bincount(self.labels, minlength=taught.shape[1]) == 0] -= UNTAUGHT_GRADE_PENALTY
            logits = logits + backing[:, None] * (taught - logits)
        # A person's correction must hold for its own picture and, until there is a head, for those much like it.
        reach = 0.015 if self.head else 0.15
        twinship = np.clip(1 - (1 - nearest) / reach, 0, 1) ** 2
        logits[np.arange(len(logits)), self.labels[similarities.argmax(axis=1)]] += TWIN_SAY * twinship
        return logits, np.maximum(backing, twinship)

    def neighbours(self, embedding: Floats, apart_from: Sequence[str] = ()) -> list[Neighbour]:
        """The nearest real exemplar of each value, nearest first, from outside the groups in `apart_from`."""
        rows = np.flatnonzero(self._real & ~np.isin(self._groups, apart_from))
        if not len(rows):
            return []
        similarities = (self.looks.embeddings @ embedding)[rows]
        order = np.argsort(-similarities, kind="stable")
        firsts = order[np.sort(np.unique(self.labels[rows[order]], return_index=True)[1])]
        return [
            Neighbour(self.exemplars[row], self.attribute.values[self.labels[row]], float(similarity))
            for row, similarity in zip(rows[firsts], similarities[firsts], strict=True)
        ]

    @cached_property
    def head(self) -> Head | None:
        if len(set(self.labels)) < 2:
            return None
        rows = self._fitted_rows
        groups = np.unique(self._groups[rows], return_inverse=True)[1]
        looks = self.looks.take(rows)
        hint = self._hint(self._phrases.logits(looks.embeddings))
        return Head(looks, self.labels[rows], groups, hint, self._contrasts)

    def _painted_wear(self, rows: Ints) -> Contrasts | None:
        exemplars = [self.exemplars[row] for row in rows]
        values = [self.attribute.values[self.labels[row]] if self._real[row] else "" for row in rows]
        if not (sources := to_paint([exemplar.id for exemplar in exemplars], values)):
            return None
        worn = are_worn(self.attribute.values) & np.isin(self.attribute.values, values)
        looks = self._gallery.worn([exemplars[row] for row in sources])
        return Contrasts(np.repeat(sources, len(WEAR)), looks, worn / worn.sum())

    @cached_property
    def _usual_similarity(self) -> float:
        """Nineteen exemplars in twenty are at least this like one of another group."""
        embeddings, groups = self.looks.embeddings[self._fitted_rows], self._groups[self._fitted_rows]
        others = groups[:, None] != groups if len(set(groups)) > 1 else ~np.eye(len(groups), dtype=bool)
        return float(np.quantile(np.where(others, embeddings @ embeddings.T, 0).max(axis=1), 0.05))

    def _hint(self, zero_shot: Floats) -> Floats:
        """What the head hears of the phrases. For a subtle attribute they would add only noise."""
        return zero_shot * (not self.attribute.subtle)


class Knowledge:
    """A knowledge base as it stood when this was made. Without one, it is the shipped schema alone."""

    def __init__(self, settings: Settings, exemplars: Sequence[Exemplar]) -> None:
        self.settings = settings
        self.schema = load_schema(settings.kb)
        self.exemplars = exemplars
        self._evidence: dict[str, dict[str, Evidence]] = {}

    def about(self, category: str) -> dict[str, Evidence]:
        """The evidence for each attribute of a category."""
        if category not in self._evidence:
            own = [exemplar for exemplar in self.exemplars if exemplar.category == category and exemplar.labels]
            gallery = Gallery(own, self.settings)
            kind = self.schema.categories[category]
            self._evidence[category] = {name: Evidence(category, name, kind, gallery) for name in kind.attributes}
        return self._evidence[category]
