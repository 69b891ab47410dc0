"""Completes superlatives, and puts unusual word orders straight."""

from dataclasses import replace

from wayside.agents.inspector.language.lexicon import Lexicon
from wayside.agents.inspector.language.terms import (
    DISTANCE,
    NOT,
    OPPOSITE,
    TO,
    Term,
    Terms,
    first,
    reorder,
    rewrite,
    without,
)

CONVERSE = {"above": "below", "north": "south", "east": "west", "before": "after"}
CONVERSE |= {second: one for one, second in CONVERSE.items()}
END = "(?=stop|comma|is|has|and|or|$)"
# An example, the pattern, and what takes its place.
USUAL_ORDER = [
    ("B-3 from its nearest bin", "(?<=category|id)(is? (?:to|and)) it (?=most)", "1"),
    ("the tallest and shortest lamps", "(most) and (most) (adjective* category)", "1 3 and 2 3"),
    ("which bin is B-3 closest to", f"(which adjective* kind) is (id) (most|link) to? {END}", "1 3 to 2"),
    ("what would they get water from", "(?<=category)to (?=stop|$)", ""),
    ("more cones or more bins", "(more adjective* category or) more", "1"),
    (
        "the tallest lamp than the shortest one",
        "(category) ([^ stop comma category]* (?:most|value)) one(?! to)",
        "1 2 1",
    ),
    ("is the nearest one to B-3", "(?<=is)(most) one (?=to)", "1"),
    ("A to B, how far?", "^(id (?:to|and) id) comma (far eachother?)", "2 1"),
    ("broken manholes, any?", "^(.+) comma (any) (?=stop|$)", "2 1"),
    ("more damaged ones, signs or cones", "(more) (value+) one comma (category) or (category)", "1 2 3 or 2 4"),
    ("how many bins does B-3 have nearby", f"is (id|it) has (link) {END}", "2 1"),
    ("A and B the same colour", f"(id) and (id) (?:is|has)? (not? (?:link|same field)) to? eachother? {END}", "1 3 2"),
]


def superlatives(terms: Terms, lexicon: Lexicon) -> Terms:
    def with_field(word: Terms, field: Terms) -> Terms | None:
        if field[0].kind == "count":
            return [replace(word[0], fields=())]
        fields = DISTANCE if field[0].kind == "far" else field[0].fields
        numeric = fields == DISTANCE or any(map(lexicon.is_numeric, fields))
        return [replace(word[0], fields=fields, unit="named")] if numeric else None

    def counted(number: Terms, most: Terms, rest: Terms) -> Terms | None:
        return [*rest, replace(most[0], count=int(count))] if (count := number[0].number or 0) >= 1 else None

    def ranked(ordinal: Terms, most: Terms) -> Terms | None:
        if most or not first(terms, "work"):
            along = Term("most", ordinal[0].text, op="minimum", fields=lexicon.fields["along"])
            following = ordinal[0].text.casefold() == "next" and not most
            if following and not first(terms, "link"):
                return [lexicon.phrases["nearest",]]
            return [replace(most[0] if most else along, skip=0 if following else max(int(ordinal[0].op) - 1, 0))]
        return None

    def extreme(most: Terms, things: Terms, field: Terms) -> Terms | None:
        return found + things if not most[0].fields and (found := with_field(most, field)) else None

    def top_by(number: Terms, rest: Terms, field: Terms) -> Terms:
        return [*number, Term("most", op="maximum", fields=field[0].fields), *rest]

    terms = rewrite(terms, "(most) (adjective* category) (field) (?=link|stop|$)", extreme)
    terms = reorder(terms, [("above average height", "(more) than? (statistic) category? (field)", "1 3 than 2")])
    terms = rewrite(terms, "(most|more) (field|count|far)", with_field)
    terms = rewrite(terms, "(field) is? (more) (?=than|statistic)", lambda field, more: with_field(more, field))
    terms = without(rewrite(terms, "top (number) (.*) by (field)", top_by), "top")
    terms = rewrite(terms, "(most .*) by (field)", lambda rest, by: rest if rest[0].fields == by[0].fields else None)
    terms = rewrite(terms, "(ordinal) (most?)", ranked)
    terms = rewrite(terms, "(number) (adjective* noun? that? is?) (most)", lambda n, rest, most: counted(n, most, rest))
    return rewrite(terms, "(most) (number)", lambda most, number: counted(number, most, []))


def word_order(terms: Terms, lexicon: Lexicon) -> Terms:
    """Brings the asset that a link refers to behind the link."""

    def having(owner: Terms, verb: Terms, limit: Terms, things: Terms, link: Terms) -> Terms | None:
        if owner[0].kind in ("id", "it") and not (limit and limit[0].kind == "most") and not first(verb, "not"):
            return [*limit, *things, *link, *owner]
        negated, at_least = bool(first(verb, "not")), 1
        if limit and limit[0].kind == "most":
            return [*owner, replace(limit[0], fields=("neighbours",), number=link[0].number), *things]
        if limit:
            if limit[0].op not in OPPOSITE or link[0].op != "within":
                return None
            negated ^= limit[0].op in ("lt", "le")
            at_least = max(int(limit[0].number or 0) + (limit[0].op in ("gt", "le")), 1)
        turned = replace(link[0], op=CONVERSE.get(link[0].op, link[0].op), count=at_least)
        return [*owner, *without(verb, "not", "has", "with"), *([NOT] if negated else []), turned, *things]

    def possessed(owner: Terms, nearest: Terms) -> Terms | None:
        plain = not first(terms, "far", "or") or owner[0].text.casefold() == "its"
        return [*nearest, TO, *owner] if nearest[0].fields == DISTANCE and plain else None

    def made_exact(near: Terms, there: Terms, limit: Terms) -> Terms | None:
        return limit + there if near[0].op == "within" and near[0].number is None else None

    def nearest_to(most: Terms, things: Terms, near: Terms) -> Terms | None:
        vague = near[0].op == "within" and near[0].number is None
        return [*most, *things, TO] if vague and most[0].fields == DISTANCE else None

    def nearby(link: Terms, things: Terms) -> Terms | None:
        return things + link if link[0].text.casefold() == "nearby" else None

    def either(one: Terms, things: Terms, other: Terms) -> Terms | None:
        alike = (one[0].op, one[0].number) == (other[0].op, other[0].number)
        return [*one, *things, Term("or")] if alike and not first(terms, "more") else None

    def closest(near: Terms, there: Terms, most: Terms) -> Terms | None:
        return [*most, TO, *there] if near[0].number is None and most[0].fields == DISTANCE else None

    terms = reorder(terms, USUAL_ORDER)
    terms = rewrite(terms, "(link) to? ([^ comma stop]+) comma (most) one? (?=stop|$)", closest)
    terms = rewrite(terms, "(more|which) one (?=is|stop|comma|$)", lambda word: word if first(terms, "more") else None)
    terms = rewrite(terms, "(link) (to? id)? comma? (link) (?(2)(?=stop|is|$))", made_exact)
    terms = rewrite(terms, "(link) (adjective* kind) (?=stop|$)", nearby)
    terms = rewrite(terms, "(most) (adjective* kind value*) (link) to? (?=id)", nearest_to)
    owning = "(noun) (that? is? (?:not|has|with)+ any?) (bound|most)? (adjective* kind) (?:that? is)?"
    terms = rewrite(terms, f"{owning} (link) to? (?:it|those)? {END}", having)
    terms = rewrite(terms, f"(?<!to|and|or)(id|it) comma? (most adjective* kind) {END}", possessed)
    return rewrite(terms, "(link) (adjective* noun) or (link)", either)
