"""Reads questions that set two things against each other: distances and comparisons."""

from dataclasses import replace

from wayside.agents.inspector.language.drafts import Context
from wayside.agents.inspector.language.meanings import field_meant
from wayside.agents.inspector.language.phrases import read_phrase
from wayside.agents.inspector.language.terms import (
    DISTANCE,
    NOUNS,
    NotUnderstood,
    Term,
    Terms,
    Unanchored,
    first,
    match,
    without,
)
from wayside.inventory.query import Aggregate, Compare, Distance, Query, Selection, Unanswerable


def distance(terms: Terms, context: Context) -> Query | None:
    if not (asked := first(terms, "far", "direction", "pair")):
        return None
    if first(terms, "pair"):
        among = read_phrase(without(terms, "far", "most", "pair", "between", "eachother", "is"), context)
        return Distance(op="distance", of=among, to=among)
    statistic = first(terms, "statistic")
    rest = _trimmed(without(terms, "far", "direction", "statistic", "between", "eachother", "which", "by"))
    if dummy := match(rest, "it (to? [^to]*? noun .*? (?:to|and) .+)") or (
        not context.subject and match(rest, "it (.+)")
    ):
        rest = _trimmed(dummy[0])  # the "it" of "how far is it from A to B"
    of, to = _two_ends(rest or ([Term("it")] if context.subject else []), context)
    if asked.kind == "direction":
        return Distance(op="direction", of=of, to=to)
    if statistic and statistic.op != "sum":
        if of.pick and of.pick.to == to:
            of, to = to, of
        nearest_each = to.model_copy(update={"pick": None}) if to.pick and to.pick.to == of else to
        return Aggregate.model_validate({"op": statistic.op, "field": "distance", "of": of, "to": nearest_each})
    return Distance(op="distance", of=of, to=to)


def _two_ends(terms: Terms, context: Context) -> tuple[Selection, Selection]:
    try:
        whole = read_phrase(terms, context)
    except Unanswerable as error:
        problem = error
    else:
        problem = Unanswerable("A distance from what? Name two assets.")
        if len(whole.ids) == 2 and not whole.pick:
            return Selection(ids=whole.ids[:1]), Selection(ids=whole.ids[1:])
        if whole.pick and whole.pick.to and not first(terms, "and"):
            return whole, whole.pick.to
        if not first(terms, "and", "to") and not whole.ids and not whole.pick:
            return whole, whole
    alone = replace(context, anchor=None, implied=None)
    for cut in sorted(range(1, len(terms)), key=lambda cut: terms[cut].kind not in ("and", "to", "is")):
        for one, other in ((terms[:cut], terms[cut:]), (terms[cut:], terms[:cut])):
            try:
                fixed = read_phrase(_trimmed(one), alone, nested=True)
                found = read_phrase(_trimmed(other), replace(alone, anchor=fixed), nested=True)
            except Unanswerable:
                continue
            return (
                (found, fixed) if (found.pick and found.pick.to == fixed) or one[0] is not terms[0] else (fixed, found)
            )
    if context.anchor and match(terms, "id"):
        return read_phrase(terms, context), context.anchor
    raise problem


def _trimmed(terms: Terms) -> Terms:
    inner = match(terms, "(?:is|has|to|and|comma|which|any|between|that)* (.*?) (?:is|has|comma|any)*")
    return inner[0] if inner else terms


def comparison(terms: Terms, context: Context) -> Query | None:
    word = first(terms, "more") or first(terms, "most", "common")
    field_word = first(terms, "field") if not (word and word.fields) else None
    if gap := match(terms, "(?:count|is? difference)(?=is? more) is? (.+)") or match(terms, "difference (.* more .*)"):
        return _than(gap[0], context, "difference")
    if first(terms, "difference", "compare"):
        rest = without(terms, "difference", "compare", "field", "count", "between", "which", "is", "by")
        if not (sides := match(rest, "(.+?) (?:and|or|to|with|than) (.+)")):
            raise NotUnderstood(terms)
        measure = Term("more", op="gt", fields=field_word.fields if field_word else ())
        return _compare("difference" if first(terms, "difference") else "which", measure, sides, context)
    if equal := match(terms, "(?:is|any|has)* same count (.+?) (?:and|than) (.+)") or match(
        terms, "is count (.+?) same than? count (.+)"
    ):
        return _compare("whether", Term("more", op="eq"), equal, context)
    if not word:
        return None
    if word.kind == "more" and first(terms, "than"):
        about_some = word.fields and first(terms, "any")
        opens = terms[0].kind in ("is", "has", "any", "more", "id")
        return (
            _than(terms, context, "whether")
            if opens and not about_some and not match(terms, ".* than statistic")
            else None
        )
    if word.kind == "more" or match(terms, ".* (?:most|common) .* comma .+ or .+|is? id .* or id .*"):
        return _either(terms, word, context)
    return None


def _than(terms: Terms, context: Context, op: str) -> Query:
    parts = match(without(terms, "statistic", "all", "count"), "(?:is|has|any)* (.*?) (more) (.*?) than (.+)")
    if not parts:
        raise NotUnderstood(terms)
    before, (word,), between, after = parts
    if word.fields == DISTANCE:
        if after[0].kind == "to":  # A is closer to X than to Y
            return _compare(op, word, [between, after], context, to=before)
        after = found[0] if (found := match(after, "(.+?) is? to (?:it|id)")) and after[0].kind == "id" else after
        return _compare(op, word, [before, after], context, to=between)
    if before and between and not word.fields and match(after, "id .*"):  # A has more bins nearby than B
        return _compare(op, word, [[*between, *before[:1]], after], context)
    return _compare(op, word, [[*before, *between], after], context)


def _either(terms: Terms, word: Term, context: Context) -> Query | None:
    """ "Which is taller, A or B?", "more cones or bollards?", "is X closer to A or B?"."""
    if word.kind != "more":
        word = replace(word, op="gt" if word.op in ("maximum", "most_common") else "lt")
    at = next(index for index, term in enumerate(terms) if term.text == word.text)
    before, after, to = without(terms[:at], "statistic", "count"), without(terms[at + 1 :], "statistic", "count"), []
    if word.fields == DISTANCE:
        if own := match(after, "to? ([^comma]+?) comma (.+ or .+)") or match(
            after, "to? (id|it) (id .*|most .*|adjective* category .*)"
        ):
            to, after = own
        elif first(after, "or") and not first(before, "or", "and"):
            to, before = before, []
        else:
            to, after = after, []
    if first(after, "or", "and") and (
        lead := match(before, "which is? (?:category|thing|one|field)? (?:is|has|any|with)*")
    ):
        before = before[len(lead[0]) :]
    rest = _trimmed([*before, *after])
    if shared := match(rest, "(adjective* category link) comma (id) or (id)"):
        rest = [*shared[0], *shared[1], Term("or"), *shared[2]]
    sides: list[Terms] = [[]]
    for term in rest:
        if term.kind in ("or", "comma") or (term.kind == "and" and not first(rest, "or")):
            sides.append([])
        elif term.kind != "which":
            sides[-1].append(term)
    sides = [side for side in map(_trimmed, sides) if side]
    if len(sides) < 2 and context.subject and len(context.subject.ids) > 1:
        sides = [[Term("id", names=(asset_id,))] for asset_id in context.subject.ids[:10]]
    if len(sides) < 2:
        raise NotUnderstood(terms)
    return _compare("which", word, sides, context, to)


def _compare(op: str, word: Term, sides: list[Terms], context: Context, to: Terms | None = None) -> Query:
    context = replace(context, implied=None)
    reference = None
    if word.fields == DISTANCE:
        reference = read_phrase(_trimmed(to), context, nested=True) if to and _trimmed(to) else context.anchor
        if reference is None:
            raise Unanchored(word)
        context = replace(context, anchor=reference)
    sides = [_trimmed(side) for side in sides]
    if len(sides) == 2:
        sides = _completed(*sides)
    selections = [read_phrase(side, context) for side in sides]
    if reference:
        field = "distance"
    elif word.fields:
        field = field_meant(word, context.categories(Selection(any_of=selections)), context.lexicon)
    else:
        field = "height_m" if all(side.ids or side.pick for side in selections) else "count"
    return Compare.model_validate({"op": op, "field": field, "to": reference, "sides": selections, "test": word.op})


def _completed(left: Terms, right: Terms) -> list[Terms]:
    """Restores the words that one side borrows from the other: "more red or blue signs near A"."""
    shape = "([^link]*?) (category|thing|those|one) (.*)"
    left_parts, right_parts = match(left, shape), match(right, shape)
    if left_parts and left[-1].kind == "id" and match(right, "id") and not first(left, "most"):
        return [left, [*left[:-1], *right]]
    if left_parts and not right_parts and not (right and right[0].kind in NOUNS):
        links = match(left_parts[2], "(?:is|that)* (link .*) is value") if not first(right, "link") else None
        return [left, [*left_parts[1], *(links[0] if links else []), *right]]
    if right_parts and not left_parts and not first(left, *NOUNS):
        return [[*left, *right_parts[1], *right_parts[2]], right]
    if left_parts and right_parts and not left_parts[2] and not first(left, "most"):
        return [[*left, *right_parts[2]], right]
    return [left, right]
