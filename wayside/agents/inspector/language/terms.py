"""A question as a row of typed terms, and patterns over their kinds."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from wayside.inventory.query import Unanswerable

NOUNS = ("category", "id", "thing", "one", "it", "those")
SHORTHAND = {
    "noun": f"(?:{'|'.join(NOUNS)})",
    "kind": "(?:category|thing)",
    "adjective": "(?:value|test|not|other|any|all)",
}
DISTANCE = ("distance",)
OPPOSITE = {"gt": "le", "ge": "lt", "lt": "ge", "le": "gt"}

_letters: dict[str, str] = {}
_private_use = itertools.count(0xE000)


@dataclass(frozen=True)
class Term:
    kind: str
    text: str = ""  # as typed
    op: str = ""
    names: tuple[str, ...] = ()  # categories, an id, or the spellings of a value
    fields: tuple[str, ...] = ()  # the fields that it may be about, likeliest first
    number: float | None = None
    unit: str = ""  # "m" or "deg"
    count: int = 1  # "the five tallest"; "at least two nearby"
    skip: int = 0
    point: tuple[float, float] | None = None  # of an `id` that names a place and no asset
    start: int = -1  # in the question


Terms = list[Term]
NOT, TO = Term("not"), Term("to")


class NotUnderstood(Unanswerable):
    def __init__(self, terms: Terms) -> None:
        words = " ".join(term.text for term in terms[:6] if term.text)
        super().__init__(f'I could not fit "{words}" into the question.' if words else "The question seems unfinished.")


class Unanchored(Unanswerable):
    def __init__(self, word: Term) -> None:
        super().__init__(f'"{word.text.capitalize()}" to what? Name an asset by its id.')


def _letter(kind: str) -> str:
    return _letters.setdefault(kind, chr(next(_private_use))) if kind not in _letters else _letters[kind]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    spelled_out = re.sub(r"[a-z]+", lambda word: SHORTHAND.get(word[0], word[0]), pattern)
    return re.compile(re.sub(r"[a-z]+", lambda word: _letter(word[0]), spelled_out).replace(" ", ""))


def _spelled(terms: Terms) -> str:
    return "".join(_letter(term.kind) for term in terms)


def _groups(found: re.Match[str], terms: Terms) -> list[Terms]:
    return [terms[slice(*found.span(group + 1))] for group in range(found.re.groups)]


def match(terms: Terms, pattern: str) -> list[Terms] | None:
    """The groups of a regular expression whose letters are kinds of term, such as `count (.*) than (.*)`."""
    found = _compiled(pattern).fullmatch(_spelled(terms))
    return (_groups(found, terms) or [terms]) if found else None


def rewrite(terms: Terms, pattern: str, build: Callable[..., Terms | None]) -> Terms:
    """Replaces each match with what `build` makes of its groups. None leaves the match as it is."""
    rewritten: Terms = []
    done = 0
    for found in _compiled(pattern).finditer(_spelled(terms)):
        if (replacement := build(*_groups(found, terms))) is not None:
            rewritten += terms[done : found.start()] + replacement
            done = found.end()
    return rewritten + terms[done:]


def reorder(terms: Terms, rules: list[tuple[str, str, str]]) -> Terms:
    """Each rule has an example, a pattern, and a template of group numbers and kinds, such as `2 1 to 3`."""
    for _example, pattern, template in rules:
        terms = rewrite(terms, pattern, partial(_filled, template))
    return terms


def _filled(template: str, *groups: Terms) -> Terms:
    return [term for part in template.split() for term in (groups[int(part) - 1] if part.isdigit() else [Term(part)])]


def first(terms: Terms, *kinds: str) -> Term | None:
    return next((term for term in terms if term.kind in kinds), None)


def without(terms: Terms, *kinds: str) -> Terms:
    return [term for term in terms if term.kind not in kinds]
