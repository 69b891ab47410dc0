"""Where a word is not in the lexicon, a small text model looks for the known word or the use that it stands for."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np

from wayside.agents.inspector.language.lexicon import Lexicon, synonyms, vocabulary, words_of
from wayside.agents.inspector.language.terms import DISTANCE, Term, Terms, first, match, rewrite, without
from wayside.core.arrays import Floats
from wayside.models.text_encoder import load_text_encoder

LEAST_WORD_SIMILARITY = 0.72
LEAST_USE_SIMILARITY = 0.5
LEAST_MARGIN = 0.06  # over the nearest phrase with another meaning
# The words of a need, such as "get rid of some rubbish", lie between the words that shape the question.
NEED_WORD = "(?:unknown|filler|value|field|category|work|correct|standard|details|export|part|by)"
NEED = f"({NEED_WORD} (?:(?:glue|of|or|and|to|upon|on|for|that|with|has)* {NEED_WORD})*)"
CUES = ("thing", "where", "purpose", "for", "one")


def _stem(word: str) -> str:
    return re.sub("(e?s|ing|ed|e)$", "", word)


class Guesser:
    def __init__(self, lexicon: Lexicon, model: str) -> None:
        self._lexicon, self._model = lexicon, model

    def fill(self, terms: Terms, question: str) -> tuple[Terms, list[str]]:
        """The terms with what could be guessed, and each guess in words."""
        if guessed := self._need(terms, question):
            # "What kind of asset gives water?" asks for the category's name.
            kind = [term for term in terms[:3] if term.kind == "field" and term.fields == ("category",)]
            return [*kind, *(term for term in guessed[0] if term not in kind)], guessed[1]
        terms, guesses = self._own_purpose(terms)
        filled = []
        for index, term in enumerate(terms):
            before, after = without(terms[:index], "filler"), without(terms[index + 1 :], "filler")
            describes = match(after, "value* noun .*") or match(before, ".* (?:is|not|has|and|or|noun)")
            guessable = term.kind == "unknown" and describes
            found = self._nearest(term.text, *self._words, LEAST_WORD_SIMILARITY) if guessable else None
            if found and found.text in term.text.casefold():
                found = None  # "inactive" lies close to "active"
            filled.append(replace(found, text=term.text, start=term.start) if found else term)
            guesses += [f'"{term.text}" as "{found.text}"'] if found else []
        return filled, guesses

    def _need(self, terms: Terms, question: str) -> tuple[Terms, list[str]] | None:
        """Replaces what is wanted ("to put out a fire") by the category that provides it."""
        spans: list[Terms] = []

        def take(span: Terms) -> Terms | None:
            # "The hydrant supplies water" holds a noun that is no part of the need; "light the road" does not.
            nouns = [index for index, term in enumerate(span) if term.kind == "category" and not self._in_a_use(term)]
            kept, need = (span[: nouns[-1] + 1], span[nouns[-1] + 1 :]) if nouns else ([], span)
            if not first(need, "unknown") or first(kept, "unknown"):
                return None
            spans.append(need)
            return [*kept, Term("need")]

        rest = without(rewrite(terms, NEED, take), "glue", "filler")
        cued = first(rest, *CUES) or match(
            rest,
            "(?:.* stop)? which need .*|which is need (?:stop|$)|.* (?:any|to) need .*|.* (?:and|stop|comma) need .*",
        )
        names_a_category = match(rest, "(?:[^ link to of id]* | .* (?:stop|comma) [^ link to of id]*) category .*")
        if (
            not spans
            or not cued
            or names_a_category
            or first(rest, "unknown")
            or match(rest, "[^ thing]* id (?:is|has)? need stop?")
        ):
            return None
        if (verb := match(rest, "which (is) need .*")) and verb[0][0].text.casefold() in ("is", "are"):
            return None  # "what is the speed limit" asks about it, not for what gives it
        if (
            (opening := match(rest, "(which) need .*"))
            and opening[0][0].op == "which"
            and spans[0][0].kind == "category"
        ):
            return None  # "which lights flicker at night"
        text = " ".join(question[span[0].start : span[-1].start + len(span[-1].text)] for span in spans)
        found = self._nearest(text, *self._uses, LEAST_USE_SIMILARITY)
        if not found or not found.names or any(term.kind == "category" and term.names == found.names for term in rest):
            return None
        rest = rewrite(
            rest, "(?:and|is|to|for|that|purpose|has|any)* (?:(?<=id|thing|one)where)? is? need", lambda: [Term("need")]
        )
        slots = [term for term in rest if term.kind in ("thing", "one")] or [
            term for term in rest if term.kind == "need"
        ]
        kinds = [term for span in spans for term in span if self._narrows(term, found)]
        wanted = [*kinds[-1:], replace(found, text=text)]
        rest = [new for term in rest for new in (wanted if term is slots[-1] else [term])]
        # Whoever needs one "near" wants the nearest, however far it is.
        nearest = self._lexicon.phrases["nearest",]
        asks_where = first(terms, "where") and not first(terms, "most")
        rest = rewrite(
            without(rest, "need"),
            "(link) (?=to? id)",
            lambda near: [nearest] if near[0].op == "within" and asks_where else None,
        )
        return rest, [f'"{text}" as "{found.text}"']

    def _own_purpose(self, terms: Terms) -> tuple[Terms, list[str]]:
        """Drops words that only say what a named category is for: "the nearest camera that might have footage"."""
        named = [term for term in terms if term.kind == "category"]
        seeks = any(term.fields == DISTANCE or term.op == "within" for term in terms)
        # Without a place or a kind, such words are the question itself: "which cameras filmed a crime".
        kinds = {
            name for noun in named if seeks or any(self._narrows(term, noun) for term in terms) for name in noun.names
        }
        stems = {_stem(word) for use in self._use_phrases if kinds & set(use.names) for word in words_of(use.text)}
        idle = [
            term
            for index, term in enumerate(terms)
            if term.kind == "unknown"
            and {_stem(word) for word in words_of(term.text)} <= stems
            and not match(without(terms[:index], "glue", "filler"), ".* (?:link|most) (?:number unit)? (?:to|of)?")
        ]

        def beside_a_kind(phrase: Terms) -> None:
            """ "Signs that give a mandatory instruction" are mandatory signs."""
            strange = [term for term in phrase if term.kind == "unknown" and term not in idle]
            placed = any(term.text.casefold() in ("in", "at") or term.text[:1].isupper() for term in phrase)
            if len(strange) == 1 and not placed and any(self._narrows(term, noun) for noun in named for term in phrase):
                idle.extend(strange)

        rewrite(
            terms, "(?<=category)((?:unknown|value|filler|glue|that|is|any|to|for|purpose)+) (?=stop|$)", beside_a_kind
        )
        rest = rewrite(
            [Term("idle") if term in idle else term for term in terms],
            "(?:(?:that|to|for|is|has|glue|filler|purpose)* idle)+",
            list,
        )
        return rest, [f'"{" ".join(term.text for term in idle)}" as what it is for'] if idle else []

    def _narrows(self, term: Term, category: Term) -> bool:
        """Whether a word of a need names a kind of the asset, as "recycling" does, and not a state, as "out" does."""
        known = self._lexicon.scene.schema.categories
        return term.kind == "value" and any(
            (attribute := known[owner].attributes.get(field)) and not (attribute.defects or attribute.passing)
            for words in (synonyms(term.names[0]) if term.names else [words_of(term.op)])
            for owner, field, _ in self._lexicon.held.get(words, [])
            if owner in category.names and owner in known
        )

    def _in_a_use(self, term: Term) -> bool:
        stem = _stem(term.text.casefold())
        return any(
            stem in map(_stem, phrase.split()) for phrases in vocabulary()["uses"].values() for phrase in phrases
        )

    def _nearest(self, text: str, terms: Terms, vectors: Floats, least: float) -> Term | None:
        similarity = vectors @ load_text_encoder(self._model).encode([text.casefold()])[0]
        best, *others = np.argsort(-similarity)
        meaning = (terms[best].names, terms[best].fields)
        rival = next(row for row in others if (terms[row].names, terms[row].fields) != meaning)
        sure = similarity[best] >= least and similarity[best] - similarity[rival] >= LEAST_MARGIN
        return terms[best] if sure else None

    @cached_property
    def _words(self) -> tuple[Terms, Floats]:
        """Values only: a noun that resembles a category ("bus stop", "pothole") is usually another thing."""
        phrases = [phrase for group in vocabulary()["values"].values() for phrase in group]
        known = [replace(term, text=phrase) for phrase in phrases if (term := self._lexicon.phrases.get((phrase,)))]
        return self._embedded([term for term in known if term.kind == "value"])

    @cached_property
    def _uses(self) -> tuple[Terms, Floats]:
        return self._embedded(self._use_phrases)

    @cached_property
    def _use_phrases(self) -> Terms:
        uses = {tuple(key.split()): list(phrases) for key, phrases in vocabulary()["uses"].items()}
        categories = self._lexicon.scene.schema.categories
        for name, category in categories.items():
            owner = next((names for names in uses if name in names), (name,))
            uses.setdefault(owner, []).extend([category.purpose] if category.purpose else [])
        kept = {names: phrases for names, phrases in uses.items() if set(names) <= categories.keys()}
        return [Term("category", phrase, names=names) for names in kept for phrase in kept[names]]

    def _embedded(self, terms: Terms) -> tuple[Terms, Floats]:
        return terms, load_text_encoder(self._model).encode([term.text for term in terms])
