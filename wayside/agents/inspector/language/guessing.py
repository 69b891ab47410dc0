"""Where a word is not in the lexicon, a small text model looks for the known word or the use that it stands for."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from wayside.agents.inspector.language.lexicon import Lexicon, vocabulary
from wayside.agents.inspector.language.terms import Term, Terms, match
from wayside.core.arrays import Floats
from wayside.models.text_encoder import load_text_encoder

LEAST_WORD_SIMILARITY = 0.72
LEAST_USE_SIMILARITY = 0.5
LEAST_MARGIN = 0.06  # over the nearest phrase with another meaning
# A need follows one of these openings: "where can I", "which assets", "something to", "what".
NEED = (
    "((?:[^unknown]*? (?:thing|one|field|where|purpose) | which | any) (?:is|that|to|for|has|purpose)*) "
    "([^link most id]*? unknown [^link most id stop]*) (.*)"
)


class Guesser:
    def __init__(self, lexicon: Lexicon, model: str) -> None:
        self._lexicon, self._model = lexicon, model

    def fill(self, terms: Terms, question: str) -> tuple[Terms, list[str]]:
        """The terms with what could be guessed, and each guess in words."""
        guesses = []
        for index, term in enumerate(terms):
            if term.kind == "unknown" and (found := self._nearest(term.text, *self._words, LEAST_WORD_SIMILARITY)):
                terms = [*terms[:index], replace(found, text=term.text, start=term.start), *terms[index + 1 :]]
                guesses.append(f'"{term.text}" as "{found.text}"')
        if need := match([term for term in terms if term.kind != "glue"], NEED):
            opening, span, rest = need
            while span[-1].kind in ("to", "is", "that", "which", "comma", "and", "where"):
                span, rest = span[:-1], [span[-1], *rest]
            text = question[span[0].start : span[-1].start + len(span[-1].text)]
            # One strange noun ("what trees", "any benches") is a thing that we lack, not a need.
            if " " in text or opening[-1].kind in ("for", "purpose"):
                if found := self._nearest(text, *self._uses, LEAST_USE_SIMILARITY):
                    opening = [term for term in opening if term.kind not in ("to", "for", "purpose", "thing", "one")]
                    return [*opening, replace(found, text=text), *rest], [f'"{text}" as "{found.text}"']
        return terms, guesses

    def _nearest(self, text: str, terms: Terms, vectors: Floats, least: float) -> Term | None:
        similarity = vectors @ load_text_encoder(self._model).encode([text.casefold()])[0]
        best, *others = np.argsort(-similarity)
        meaning = (terms[best].names, terms[best].fields)
        rival = next(row for row in others if (terms[row].names, terms[row].fields) != meaning)
        sure = similarity[best] >= least and similarity[best] - similarity[rival] >= LEAST_MARGIN
        return terms[best] if sure else None

    @cached_property
    def _words(self) -> tuple[Terms, Floats]:
        """Only words for values: a noun that resembles a category ("bus stop", "pothole") is usually another thing."""
        phrases = [phrase for section in ("values", "fields") for group in vocabulary()[section].values() for phrase in group]
        known = [replace(term, text=phrase) for phrase in phrases if (term := self._lexicon.phrases.get((phrase,)))]
        return self._embedded([term for term in known if term.kind in ("value", "field")])

    @cached_property
    def _uses(self) -> tuple[Terms, Floats]:
        uses = {tuple(key.split()): list(phrases) for key, phrases in vocabulary()["uses"].items()}
        categories = self._lexicon.scene.schema.categories
        for name, category in categories.items():
            owner = next((names for names in uses if name in names), (name,))
            uses.setdefault(owner, []).extend([category.purpose] if category.purpose else [])
        kept = {names: phrases for names, phrases in uses.items() if set(names) <= categories.keys()}
        return self._embedded([Term("category", phrase, names=names) for names in kept for phrase in kept[names]])

    def _embedded(self, terms: Terms) -> tuple[Terms, Floats]:
        return terms, load_text_encoder(self._model).encode([term.text for term in terms])
