"""Turns the words of a question into terms, mending typos on the way."""

import re
from dataclasses import replace
from functools import cache

from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

from wayside.agents.inspector.language.lexicon import WORD, Lexicon, Words
from wayside.agents.inspector.language.terms import Term, Terms
from wayside.inventory.query import Unanswerable

CHUNK = re.compile(r"\w+(?:[-_./:#]\w+)*")
LOOKS_LIKE_ID = re.compile(r"([^\W\d_]{1,8})(?:[-_][^\W\d_]{1,8})*[-_ ]?\d+[a-z]?\b(?!\.\d)", re.IGNORECASE)
POINT = re.compile(
    r"(?:(?:point|coordinates?|location|position) +)?(?:\( *)?(?:x|easting) *[=:]? *(-?[\d.]*\d)[ ,;]+(?:and )?"
    r"(?:y|northing) *[=:]? *(-?[\d.]*\d)|(?:point|coordinates?|location|position) +\(? *(-?[\d.]*\d), +(-?[\d.]*\d)",
    re.IGNORECASE,
)
ENDINGS = [("ing", ""), ("ing", "e"), ("ed", ""), ("ed", "e"), ("ly", ""), ("s", "ed"), ("ing", "ed")]
COMMON_WORD = 300  # occurrences in the dictionary's corpus; rarer entries are as likely to be slips
SLIP_KINDS = ("category", "most", "more", "value", "count", "to", "which", "link", "field")


@cache
def _english() -> SpellChecker:
    return SpellChecker()


def tag(question: str, lexicon: Lexicon) -> Terms:
    """Words that mean nothing here come back as `unknown` terms."""
    return _Tagger(question, lexicon).terms()


def tidy(question: str) -> str:
    plain = re.sub("[\u2010-\u2015]", "-", question.replace("\u2019", "'"))
    plain = re.sub(r" -+ ", ", ", re.sub("->|→", " to ", plain)).replace(" + ", " and ")
    plain = re.sub(r"(?i)(?:\b(?:from|in|during) )?(?:the )?\b(19\d|20\d)0'?s\b", r"between \g<1>0 and \g<1>9", plain)
    plain = re.sub(r"(?i),? \bi\.?e\b\.?", " and", re.sub(r"(?i)\bwhoever owns\b", "the same owner as", plain))
    plain = re.sub(r"(?i)^true or false\W+(.+?) (is|are) ", r"\2 \1 ", plain)
    plain = re.sub(r"(?i)\b(it|that|there|what|where|which|who)'s", r"\1 is", plain)
    return re.sub(r"(?i)(?<=[^\W_])'s\b|'(?:re|ve|d|ll|m)\b|'", "", plain)


class _Tagger:
    def __init__(self, question: str, lexicon: Lexicon) -> None:
        self.text, self.lexicon = question, lexicon
        self.spans = [found.span() for found in WORD.finditer(question)]
        self.words = [question[start:end].casefold() for start, end in self.spans]
        self._alike: dict[str, list[str]] = {}

    def terms(self) -> Terms:
        terms: Terms = []
        at = 0
        while at < len(self.words):
            found, length = self._id(at) or self._value_of_field(at, terms) or self._phrase(at) or self._other(at)
            start, end = self.spans[at][0], self.spans[at + length - 1][1]
            terms += [replace(term, text=self.text[start:end], start=start) for term in found]
            at += length
        return terms

    def _id(self, at: int) -> tuple[Terms, int] | None:
        start, lexicon = self.spans[at][0], self.lexicon
        if (point := POINT.match(self.text, start)) and all(each.count(".") < 2 for each in point.groups("")):
            x, y = map(float, filter(None, point.groups()))
            return [Term("id", point=(x, y))], sum(start <= span[0] < point.end() for span in self.spans)
        chunk = CHUNK.match(self.text, start)
        if not chunk or re.fullmatch(r"[\d.]+(k?m)?", chunk[0]) or chunk[0].casefold() in lexicon.words:
            spaced = LOOKS_LIKE_ID.match(self.text, start)
            if not spaced or len(spaced[1]) > 3 or (spaced[1].casefold(),) in lexicon.phrases:
                return None
        assert chunk
        asset_id, end = lexicon.id_written(chunk[0]), chunk.end()
        if not asset_id and (loose := LOOKS_LIKE_ID.match(self.text, start)):
            end = loose.end()
            if " " in loose[0] and len(loose[1]) > 4:
                return None
            asset_id = lexicon.id_like(loose[0])
            known = (loose[1].casefold(),) in lexicon.phrases or tuple(self.words[at : at + 2]) in lexicon.beginnings
            if not asset_id and " " not in loose[0] and not known and len(loose[1]) <= 5:
                raise Unanswerable(f"The inventory has no asset {loose[0]}.")
        if not asset_id:
            return None
        return [Term("id", names=(asset_id,))], sum(start <= span[0] < end for span in self.spans)

    def _value_of_field(self, at: int, before: Terms) -> tuple[Terms, int] | None:
        """After its field's name, a value may be any word at all: "zone A", "type other", "ward 3"."""
        field = next((term for term in reversed(before) if term.kind not in ("is", "equal", "not")), None)
        if field and field.kind == "field" and (before[-1] is field or self.words[at] not in ("a", "on", "in")):
            for length in range(min(6, len(self.words) - at), 0, -1):
                words = tuple(self.words[at : at + length])
                if any(
                    name in field.fields and name not in self.lexicon.flags
                    for _, name, _ in self.lexicon.held.get(words, [])
                ):
                    known = self.lexicon.phrases.get(words)
                    return [known if known and known.kind == "value" else Term("value", op=" ".join(words))], length
        return None

    def _phrase(self, at: int) -> tuple[Terms, int] | None:
        """The longest known phrase from here, then the one with the fewest mended words."""
        best: tuple[tuple[int, int, bool], Words] | None = None
        paths: list[Words] = [()]
        for end in range(at, len(self.words)):
            if end > at and self._id(end):
                break
            options = [self.words[end], *self._spellings(self.words[end])]
            paths = [(*path, word) for path in paths for word in options if (*path, word) in self.lexicon.beginnings]
            for path in paths:
                if (term := self.lexicon.phrases.get(path)) and self._credible(self.words[at : end + 1], path, term):
                    edits = sum(map(OSA.distance, self.words[at : end + 1], path))
                    rank = (len(path), -edits, term.kind not in ("glue", "filler"))
                    best = (rank, path) if best is None or rank > best[0] else best
            if not paths:
                break
        return ([self.lexicon.phrases[best[1]]], len(best[1])) if best else None

    def _spellings(self, word: str) -> list[str]:
        """Known words that this may be a typo of, likeliest first."""
        if word not in self._alike:
            self._alike[word] = []
            if word.isalpha() and len(word) > 1 and word not in self.lexicon.words:
                edits = 2 if len(word) > 6 else 1
                near = process.extract(word, self.lexicon.words, scorer=OSA.distance, score_cutoff=edits, limit=None)
                ranked = sorted(
                    (
                        cost,
                        other[0] != word[0],
                        sorted(other) != sorted(word),
                        set(other) != set(word),
                        -len(other),
                        other,
                    )
                    for other, cost, _ in near
                )
                self._alike[word] = [rank[-1] for rank in ranked if rank[-1].isalpha()]
        return self._alike[word]

    def _credible(self, typed: list[str], meant: Words, term: Term) -> bool:
        """A word of English is rarely a typo: "ramp" is not "lamp", though "sings" is "signs"."""
        mended = [(old, new) for old, new in zip(typed, meant, strict=True) if old != new]
        for old, new in mended:
            if old.startswith(("un", "non", "dis")) != new.startswith(("un", "non", "dis")) and len(old) != len(new):
                return False
            if _english()[old] < COMMON_WORD and (not _english()[old] or OSA.distance(old, new) == 1):
                if len(old) < 3 and len(meant) == 1 and sorted(old) != sorted(new) and not new.startswith(old[0]):
                    return False
                continue
            in_phrase = len(mended) < len(meant) and term.kind in SLIP_KINDS and old[0] == new[0]
            swapped = sorted(old) == sorted(new) and term.kind in SLIP_KINDS
            dropped = (
                len(new) == len(old) + 1 >= 5
                and old[0] == new[0]
                and term.kind in (*SLIP_KINDS, "any", "instead", "thing")
            )
            if OSA.distance(old, new) > 1 or not (in_phrase or swapped or dropped):
                return False
        return True

    def _other(self, at: int) -> tuple[Terms, int]:
        word, phrases = self.words[at], self.lexicon.phrases
        if re.fullmatch(r"[\d,.]*\d", word):
            negative = re.search(r"(^|\s)-$", self.text[: self.spans[at][0]])
            return [Term("number", number=float(word.replace(",", "")) * (-1 if negative else 1))], 1
        if rank := re.fullmatch(r"(\d+)(st|nd|rd|th)", word):
            return [Term("ordinal", op=rank[1])], 1
        opposite = phrases.get((re.sub("^(un|non)", "", word),))
        if opposite and opposite.kind in ("value", "field"):
            return [Term("not"), opposite], 1
        for ending, restored in ENDINGS:
            stem = (
                phrases.get((word.removesuffix(ending) + restored,))
                if word.endswith(ending) and len(word) > 5
                else None
            )
            if stem and stem.kind in ("filler", "value"):
                return [stem], 1
        if not _english()[word]:
            for cut in range(2, len(word) - 1):  # a space left out
                if (word[:cut],) in phrases and (word[cut:],) in phrases:
                    return [phrases[word[:cut],], phrases[word[cut:],]], 1
        return [Term("unknown")], 1
