"""Reads a whole message, which may hold several clauses and lean on the one before."""

from dataclasses import dataclass, replace
from functools import partial

from wayside.agents.inspector.calls import Call, call
from wayside.agents.inspector.language.drafts import Context
from wayside.agents.inspector.language.guessing import Guesser
from wayside.agents.inspector.language.lexicon import Lexicon
from wayside.agents.inspector.language.phrases import read_phrase
from wayside.agents.inspector.language.questions import read_query
from wayside.agents.inspector.language.requests import read_request
from wayside.agents.inspector.language.rules import combine
from wayside.agents.inspector.language.tagging import tag, tidy
from wayside.agents.inspector.language.terms import NOUNS, NotUnderstood, Term, Terms, first, match, rewrite, without
from wayside.core.errors import WaysideError
from wayside.inventory.query import Compare, Selection, Unanswerable
from wayside.inventory.scene import Scene

ASKS = ("which", "count", "far", "where", "why", "direction", "share")
NEW_CLAUSE = (
    "(?<=.)(?:comma? and|comma) (?=which|count|far|where|why|export|share|statistic field|field (?:is|it|those)|"
    "it (?:field|far|where)|most adjective* category to it|(?:is|has) (?:it|those)|any|is (?:id|most))"
)
# A sentence that names nothing in the inventory: "I am writing the annual report."
ASIDE = "(?:^|(?<=stop))([^ stop comma category id test number link most more count which far where]+) (stop|comma|$)"
# Talk of the asker, run into the question: "I am writing a report and need to know how many ..."
PREAMBLE = (
    "^([^ stop comma category id test number link most more count which far where any on upon]+) (?=count|which|where)"
)
# Why it is asked: "..., for the fire service please".
AFTERTHOUGHT = "((?:comma for|comma? because) [^ stop comma category id value test number link most more]+) (?=stop|$)"
# A story that only says where something happened: "There was a break-in by TB-008." "If the tallest sign fell, ..."
STORY = "[^ stop comma id most category test number which count far where]*"
SCENE = f"^({STORY}) (id|most value* category) ({STORY} (?:category {STORY})?) ((?:stop|comma) .* (?:most|link) .*)"
STOP = Term("stop")


@dataclass(frozen=True)
class Reading:
    calls: list[Call]
    question: str  # in full, so that the next "what about ...?" can build on it
    guesses: list[str]


class Reader:
    def __init__(self, scene: Scene, text_model: str | None) -> None:
        self._lexicon = Lexicon(scene)
        self._guesser = Guesser(self._lexicon, text_model) if text_model else None

    def read(self, question: str, subject: Selection | None = None, earlier: str = "") -> Reading:
        """Raises Unanswerable unless every word finds its place."""
        question = tidy(question)
        terms = tag(question, self._lexicon)
        context = Context(self._lexicon, subject, anchor=_anchor(subject))
        if first(terms, "look", "surroundings") and (target := first(terms, "id") or first(terms, "it")):
            return Reading([_look(terms, read_phrase([target], context), question)], question, [])
        if changed := self._follow_up(terms, earlier):
            question, terms = changed, tag(changed, self._lexicon)
        terms, guesses = self._without_unknown(without(terms, "instead"), question)
        calls: list[Call] = []
        for clause, is_question in _clauses(combine(terms, self._lexicon)):
            leans = bool(calls) or context.subject is not subject or _leans_on_earlier(clause)
            context = replace(context, implied=context.subject if leans else None)
            if len(named := {term.names for term in clause if term.kind == "id" and not term.point}) == 1:
                context = replace(context, anchor=Selection(ids=list(*named)))
            if not is_question:
                about = read_phrase(clause, context)
            elif request := read_request(clause, context):
                calls.append(request)
                about = Selection.model_validate(request["arguments"].get("of", {}))
            else:
                query = read_query(clause, context)
                calls.append(call("query", query=query))
                about = Selection(any_of=query.sides) if isinstance(query, Compare) else query.of
            context = replace(context, subject=about, anchor=_anchor(about))
        if not calls:
            raise Unanswerable('That is no question about the assets. Type "help" for examples.')
        return Reading(calls, question, guesses)

    def _without_unknown(self, terms: Terms, question: str) -> tuple[Terms, list[str]]:
        guesses: list[str] = []
        hint = 'Type "help" to see what I can answer.'
        terms = rewrite(terms, "(count|which|most|by|any) (filler) (?!filler* (?:noun|value|field))", _place_asked_for)
        if self._guesser and first(terms, "unknown"):
            try:
                terms, guesses = self._guesser.fill(terms, question)
            except WaysideError as error:
                hint = str(error)
        terms = rewrite(terms, ASIDE, lambda aside, end: _dropped(aside, end, guesses))
        for pattern in (PREAMBLE, AFTERTHOUGHT):
            terms = rewrite(terms, pattern, partial(_passed_over, guesses))
        terms = rewrite(terms, SCENE, partial(_only_the_place, guesses))
        if not first(terms, "unknown") and guesses and not first(terms, *NOUNS, "value", "work"):
            raise Unanswerable(f"I do not understand that. {hint}")
        if unknown := [f'"{term.text}"' for term in terms if term.kind == "unknown"]:
            raise Unanswerable(
                f"I do not understand {', '.join(unknown[:4])}, or the inventory does not record it. {hint}"
            )
        return terms, guesses

    def _follow_up(self, terms: Terms, earlier: str) -> str | None:
        """ "What about cones?" is the earlier question with a word of the same kind exchanged."""
        fragment = match(
            without(terms, "glue", "filler", "stop", "unit", "link", "to", "of"),
            "(?:and? instead|and) ((?:category|id|value|number|most)+) one?",
        )
        if not fragment or not earlier:
            return None
        before = tag(earlier, self._lexicon)
        exchanges = [(first(before, new.kind), new) for new in fragment[0]]
        found = {old.start: (old, new) for old, new in exchanges if old}
        if len(found) < len(exchanges):
            raise NotUnderstood(fragment[0])
        for start, (old, new) in sorted(found.items(), reverse=True):
            earlier = earlier[:start] + new.text + earlier[start + len(old.text) :]
        return earlier


def _look(terms: Terms, of: Selection, question: str) -> Call:
    viewpoints = {term.op for term in terms if term.kind == "surroundings"}
    if not viewpoints and not of.point:
        return call("look", of=of, question=question)
    return call("look_around", of=of, question=question, viewpoint="above" if "above" in viewpoints else "street")


def _dropped(aside: Terms, end: Terms, guesses: list[str]) -> Terms | None:
    """Before a comma, only the speaker's talk of themselves is idle: "last Tuesday, ..." is part of the question."""
    personal = any(term.text.casefold().split()[0] in ("i", "im", "we", "my", "our") for term in aside if term.text)
    idle = personal or (end and end[0].text in (".", ":", "!") and len(aside) > 2)
    return _passed_over(guesses, aside) if idle else None


def _passed_over(guesses: list[str], aside: Terms) -> Terms | None:
    if not first(aside, "unknown") or aside[0].text.casefold() in ("in", "at"):  # "in Springfield how many ..."
        return None
    guesses.append(f'"{" ".join(term.text for term in aside)}" as an aside')
    return []


def _only_the_place(guesses: list[str], before: Terms, place: Terms, after: Terms, rest: Terms) -> Terms | None:
    if not first(rest, "category", "thing") or _passed_over(guesses, before + after) is None:
        return None
    return [*place, STOP, *rest[1:]]


def _place_asked_for(asking: Terms, word: Terms) -> Terms | None:
    return [*asking, replace(word[0], kind="unknown")] if word[0].op == "place" else None


def _anchor(subject: Selection | None) -> Selection | None:
    """Only particular assets can be the unspoken end of "the nearest" or "nearby"."""
    candidates = [subject, *(relation.to for relation in subject.relations)] if subject else []
    return next((each for each in candidates if each.ids or each.pick or each.point), None)


def _leans_on_earlier(clause: Terms) -> bool:
    return clause[0].kind in ("and", "count", "field", "far", "statistic") or clause[0].op == "which"


def _clauses(terms: Terms) -> list[tuple[Terms, bool]]:
    """Each clause, and whether it asks something. "I am at SL-014" only sets the scene."""
    terms = rewrite(terms, "stop (?=[^stop]* or [^stop]* stop* $)(?!which|is|count|any|more)", lambda: [Term("comma")])
    if not match(terms, ".* (?:or|and) .* comma which .* more [^stop]* stop*"):
        terms = rewrite(terms, NEW_CLAUSE, lambda: [STOP])
    terms = rewrite(
        terms, "^((?:to|link|that)? category? id) (?=which|count|far|where|any)", lambda lead: [*lead, STOP]
    )
    parts: list[Terms] = [[]]
    for term in terms:
        if term.kind == "stop":
            parts.append([])
        elif parts[-1] or term.kind != "comma":
            parts[-1].append(term)
    parts = [part for part in parts if without(part, "and", "comma", "is", "any", "that", "or", "not")]
    if len(parts) > 1 and parts[0][0].kind == "link":
        # "Near B-3, which is closest?" only says where we stand; "within 50 m of B-3, how many" is a limit.
        says_where = parts[0][0].number is None and first(parts[1], "link", "most")
        parts[:2] = [parts[0][1:], parts[1]] if says_where else [parts[1] + parts[0]]
    clauses = []
    for index, part in enumerate(parts):
        asks = (
            index == len(parts) - 1
            or bool(first(part, *ASKS, "work", "correct", "field"))
            or part[0].kind in ("is", "any", "has")
        )
        if not asks and part[0].kind in ("to", "between"):
            part = part[1:]
        if part and (asks or first(part, *NOUNS)):
            clauses.append((part[1:] if part[0].kind == "and" and first(part, *NOUNS) else part, asks))
    return clauses
