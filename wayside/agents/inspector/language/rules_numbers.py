"""Gives numbers their units and their part: an id, a radius, a limit on a field, or a count."""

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
    rewrite,
    without,
)

AS_BOUND = {"above": "gt", "below": "lt", "after": "gt", "before": "lt"}


def numbers(terms: Terms, lexicon: Lexicon) -> Terms:
    def is_id(number: Terms) -> Terms | None:
        asset_id = lexicon.id_written(number[0].text)
        return [replace(number[0], kind="id", names=(asset_id,))] if asset_id and not number[0].unit else None

    def labelled(noun: Terms, number: Terms) -> Terms | None:
        return is_id(number) or _numbered(noun[0], number[0], lexicon)

    def target(word: Terms, number: Terms) -> Terms | None:
        return word + found if _takes_asset(word[0]) and (found := is_id(number)) else None

    one = Term("number", "one", op="word", number=1)
    terms = rewrite(terms, "one (?=unit|field|number)", lambda: [one])
    terms = rewrite(terms, "(?<=than|more)one (?=noun|value)", lambda: [one])
    terms = rewrite(terms, "(?<=link|than|more)(unit)", lambda unit: [one, *unit] if _is_singular(unit[0]) else None)
    terms = rewrite(terms, "(number (?:and? number)+)", _spelled_number)
    terms = rewrite(
        terms, "(between number) (and|to) (number unit)", lambda low, _, high: [*low, high[1], Term("and"), *high]
    )
    terms = rewrite(terms, "(number) (unit)", _with_unit)
    terms = rewrite(terms, "(category|thing) (number)(?!field|most|or more)", labelled)
    if not first(terms, "between") or first(terms, "far"):
        bare = "(?:(?<=to|of|is|between|and|or|comma|which)|^)(number)(?!field|most|noun|value|or more|work)"
        terms = rewrite(terms, bare, is_id)
    terms = rewrite(terms, "(most|more|link) (number)(?!noun|value|most|field)", target)
    # The answer is in metres, so "in metres" adds nothing, but "in feet" must not pass unnoticed.
    return rewrite(terms, "(unit)", lambda unit: [] if unit[0].number == 1 else None)


def _is_singular(unit: Term) -> bool:
    """ "Over a metre" is a length; "taller in metres" is not."""
    return unit.number != 1 or unit.text.casefold() in ("metre", "meter")


def _takes_asset(word: Term) -> bool:
    return word.fields == DISTANCE or (word.kind == "link" and word.text.casefold() != "within")


def _numbered(noun: Term, number: Term, lexicon: Lexicon) -> Terms | None:
    """ "Hydrant 3" is FH-003."""
    categories = lexicon.scene.schema.categories
    prefixes = [categories[name].prefix for name in noun.names if name in categories and not number.unit]
    found = [asset_id for prefix in prefixes if (asset_id := lexicon.id_like(f"{prefix} {number.text}"))]
    return [replace(number, kind="id", names=(found[0],))] if len(found) == 1 else None


def _spelled_number(parts: Terms) -> Terms | None:
    numbers = [part.number or 0 for part in without(parts, "and")]
    if any(part.op != "word" for part in without(parts, "and")) or (first(parts, "and") and max(numbers[:-1]) < 100):
        return None
    total = 0.0
    for number in numbers:
        total = max(total, 1) * number if number >= 100 else total + number
    return [replace(parts[0], number=total)]


def _with_unit(number: Terms, unit: Terms) -> Terms:
    return [replace(number[0], number=(number[0].number or 0) * (unit[0].number or 1), unit=unit[0].unit)]


def bounds(terms: Terms, lexicon: Lexicon) -> Terms:
    """Numbers with what they limit: a distance, a field or a count."""

    def bound(negation: Terms, word: Terms, or_equal: Terms, number: Terms) -> Terms | None:
        op = word[0].op if word[0].kind == "more" else AS_BOUND.get(word[0].op)
        if op not in OPPOSITE:
            return None
        op = f"{op[0]}e" if or_equal else op
        return [replace(number[0], kind="bound", op=OPPOSITE[op] if negation else op, fields=word[0].fields)]

    def or_more(number: Terms, field: Terms, word: Terms) -> Terms | None:
        return (found := bound([], word, word, number)) and found + field

    def radius(before: Terms, number: Terms, after: Terms) -> Terms | None:
        words = [word for word in before + after if word.kind == "link"]
        if any(word.op != "within" for word in words) or not (words or after) or number[0].unit == "deg":
            return None
        limit = number[0]
        if limit.kind == "bound" and limit.fields not in ((), DISTANCE):
            return None
        if not limit.unit and not words and limit.fields != DISTANCE:
            return None
        return [
            *([NOT] if limit.op in ("gt", "ge") else []),
            Term("link", limit.text, op="within", number=limit.number),
        ]

    def test(field: Terms, limit: Terms) -> Terms | None:
        fields = field[0].fields if field else limit[0].fields
        if not fields and limit[0].unit:
            fields = lexicon.fields["height" if limit[0].unit == "m" else "lean"]
        if not fields and 1800 <= (limit[0].number or 0) <= 2200:
            fields = lexicon.fields["year"]
        op = limit[0].op if limit[0].kind == "bound" else "eq"
        return [replace(limit[0], kind="test", op=op, fields=fields)] if fields else None

    def between(before: Terms, low: Terms, high: Terms, after: Terms) -> Terms:
        ends = [replace(low[0], kind="bound", op="ge"), replace(high[0], kind="bound", op="le")]
        if before:
            return [replace(end, fields=before[0].fields) for end in ends]
        return [ends[0], *after, ends[1], *after]

    terms = rewrite(terms, "(field is? of?)? between (number) (?:and|to) (number) (field|away? to)?", between)
    terms = rewrite(terms, "(not?) (more|link) than? (or equal)? of? (number)", bound)
    terms = rewrite(terms, "(number) (field?) (?:or|and) (more|link)(?!than|number)", or_more)
    terms = rewrite(
        terms,
        "(number) (field?) (more) (?=stop|$|to|noun|field)",
        lambda n, f, w: or_more(n, f, w) if w[0].text == "+" else None,
    )
    terms = rewrite(terms, "(?<=link)(?:far|link) (?=of? (?:number|bound))", list)
    terms = rewrite(
        terms, "(?<=number)(link) (?:link|to)", lambda near: [*near, TO] if near[0].op == "within" else None
    )
    terms = rewrite(
        terms, "(link of?)? (number|bound) (far? away? (?:link (?=of|to|noun|most|stop|comma|$))? (?:to|of)?)", radius
    )
    terms = rewrite(terms, "(bound)", lambda limit: radius([], limit, [TO]) if limit[0].fields == DISTANCE else None)
    terms = rewrite(terms, "(value) by? (?=bound)", lambda value: [] if "tilted" in value[0].names else None)
    terms = rewrite(terms, "(field) (?:is|of|equal|to|that|comma)* (bound|number)(?!most|noun most|field)", test)
    terms = rewrite(terms, "(bound|number) of? (field)", lambda limit, field: test(field, limit))
    terms = rewrite(terms, "(bound|number(?=category)|(?<=is)number(?=stop|$))", lambda limit: test([], limit))
    terms = rewrite(terms, "(number)", lambda year: None if year[0].unit else test([], year))
    terms = rewrite(terms, "(link) (?=statistic)", _above_average)
    return without(terms, "of", "away", "equal")


def _above_average(link: Terms) -> Terms | None:
    return [replace(link[0], kind="more", op=AS_BOUND[link[0].op]), Term("than")] if link[0].op in AS_BOUND else None
