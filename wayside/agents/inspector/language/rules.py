"""Joins neighbouring terms into larger ones, such as "no more than 20 m from", and puts odd word orders straight."""

from dataclasses import replace

from wayside.agents.inspector.language.lexicon import Lexicon
from wayside.agents.inspector.language.terms import Term, Terms, first, rewrite, without

OPPOSITE = {"gt": "le", "ge": "lt", "lt": "ge", "le": "gt"}
AS_BOUND = {"above": "gt", "below": "lt", "after": "gt", "before": "lt"}
CONVERSE = {"above": "below", "north": "south", "east": "west", "before": "after"}
CONVERSE |= {second: first_ for first_, second in CONVERSE.items()}
NOT, TO, ANY = Term("not"), Term("to"), Term("any")
DISTANCE = ("distance",)


def combine(terms: Terms, lexicon: Lexicon) -> Terms:
    terms = without(terms, "glue", "filler")
    for stage in (_small_words, _numbers, _values, _bounds, _superlatives, _word_order):
        terms = stage(terms, lexicon)
    return terms


def _small_words(terms: Terms, lexicon: Lexicon) -> Terms:
    """Settles the words whose meaning depends on their neighbours."""
    manhole = lexicon.phrases.get(("manhole",))
    terms = rewrite(terms, "(part)", lambda _: [] if first(terms, "category", "id") or not manhole else [manhole])
    terms = rewrite(terms, "^(statistic) comma", lambda word: word)
    terms = rewrite(terms, "whichever (adjective* noun) is?", lambda things: [*things, Term("that"), Term("is")])
    terms = rewrite(terms, "(any value) to (?=category)", lambda damage: damage)
    terms = rewrite(terms, "is (.+) outnumber (?:other|eachother)", lambda sides: [Term("more", op="gt"), *sides])
    terms = rewrite(
        terms,
        "(top) (?=number unit)",
        lambda top: [replace(top[0], kind="more", op="gt")] if first(terms, "count") else None,
    )
    terms = rewrite(terms, "(more) (field) of (number unit?)", lambda more, field, number: [*field, *more, *number])
    terms = rewrite(terms, "nor", lambda: [Term("and"), NOT])
    terms = rewrite(terms, "(?<=.)(this) (category|thing)", lambda this, _: [replace(this[0], kind="it")])
    terms = rewrite(terms, "(this) (?=is|has|value|for|stop|$)", lambda this: [replace(this[0], kind="it")])
    terms = without(terms, "this")
    terms = rewrite(terms, "(?<=far|field|to|of|link|than|is)(that) (category|thing)?(?!is|has)", _pointing)
    terms = rewrite(terms, "(?<=to|of|link)(any) (?=stop|$)", lambda word: _if(word, "there", Term("it", "there")))
    terms = rewrite(terms, "(noun|field) (which) (?=is|has|not)", _relative_pronoun)
    terms = rewrite(terms, "(category) (where) (?=field|value)", lambda noun, _: [*noun, Term("with")])
    terms = rewrite(terms, "(noun (?:that? is)? not?) (?:on|upon) (?=most? (?:category|id|it|those))", _on_a_pole)
    terms = rewrite(terms, "(?<=id)on (?=stop|$)", lambda: [] if first(terms, "field") else None)
    terms = rewrite(terms, "on (?=value|noun|field|by|link|statistic|number)(?!link (?:number|to|id))|upon", list)
    terms = rewrite(terms, "(on)", lambda on: [replace(on[0], kind="value", op="on", names=("on",))])
    terms = rewrite(terms, "(noun) (for|is) (?=stop|$)", _purpose)
    terms = rewrite(
        terms, "(noun|is) (by) (?=id)", lambda before, by: [*before, replace(by[0], kind="link", op="within")]
    )
    terms = rewrite(
        terms, "(more) (stop)", lambda more, then: [*more, Term("than")] if then[0].text == "then" else None
    )
    terms = rewrite(terms, "(more) (adjective* category) (stop)(?=.)", _then_for_than)
    terms = rewrite(
        terms, "(.+) outnumber", lambda left: [Term("is"), Term("more", op="gt"), *without(left, "is"), Term("than")]
    )
    return without(terms, "for")


def _if(terms: Terms, text: str, *replacement: Term) -> Terms | None:
    return list(replacement) if terms[0].text.casefold() == text else None


def _pointing(that: Terms, _noun: Terms) -> Terms:
    return [replace(that[0], kind="it")]


def _relative_pronoun(noun: Terms, which: Terms) -> Terms | None:
    return [*noun, replace(which[0], kind="that")] if which[0].op == "which" and noun[0].kind != "id" else None


def _on_a_pole(before: Terms) -> Terms:
    return [*before, Term("link", "on", op="same_pole")]


def _purpose(noun: Terms, last: Terms) -> Terms | None:
    return [*noun, replace(last[0], kind="purpose")] if last[0].text.casefold() in ("for", "do") else None


def _then_for_than(more: Terms, noun: Terms, then: Terms) -> Terms | None:
    return [*more, *noun, Term("than")] if then[0].text == "then" else None


def _numbers(terms: Terms, lexicon: Lexicon) -> Terms:
    def is_id(number: Terms) -> Terms | None:
        asset_id = lexicon.id_written(number[0].text)
        return [replace(number[0], kind="id", names=(asset_id,))] if asset_id and not number[0].unit else None

    def labelled(noun: Terms, number: Terms) -> Terms | None:
        return is_id(number) or _numbered(noun[0], number[0], lexicon)

    one = Term("number", "one", op="word", number=1)
    terms = rewrite(terms, "one (?=unit|field|number)", lambda: [one])
    terms = rewrite(terms, "(?<=than|more)one (?=noun|value)", lambda: [one])
    terms = rewrite(terms, "(?<=link|than)(unit)", lambda unit: [one, *unit] if unit[0].number != 1 else None)
    terms = rewrite(terms, "(number (?:and? number)+)", _spelled_number)
    terms = rewrite(
        terms, "(between number) (and|to) (number unit)", lambda low, _, high: [*low, high[1], Term("and"), *high]
    )
    terms = rewrite(terms, "(number) (unit)", _with_unit)
    terms = rewrite(terms, "(category|thing) count? (number)(?!field|most|or more)", labelled)
    terms = rewrite(terms, "(?:(?<=to|of|is|between|and|or|comma|which)|^)(number)(?!field|most|noun|value|or more|work)",
                    lambda number: is_id(number) if not first(terms, "between") or first(terms, "far") else None)  # fmt: skip
    terms = rewrite(terms, "(most|more|link) (number)(?!noun|value|most|field)",
                    lambda word, number: [*word, *found] if _takes_asset(word[0]) and (found := is_id(number)) else None)  # fmt: skip
    # The answer is in metres, so "in metres" adds nothing, but "in feet" must not pass unnoticed.
    return rewrite(terms, "(unit)", lambda unit: [] if unit[0].number == 1 else None)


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


def _values(terms: Terms, lexicon: Lexicon) -> Terms:
    """Joins a value to the name of its field."""

    def flag(field: Terms, no: Terms) -> Terms | None:
        if not lexicon.flags.intersection(field[0].fields):
            return None
        return [*no[-1:], replace(field[0], kind="value", op="yes", names=("yes",))]

    def joined(field: Terms, negation: Terms, value: Terms) -> Terms | None:
        if value[0].fields or not lexicon.may_hold(field[0], value[0]):
            return None
        return [*negation, replace(value[0], fields=field[0].fields)]

    terms = rewrite(terms, "(?<!by)(field) ((?:is|equal|comma)? not (?=stop|$))?", flag)
    terms = rewrite(terms, "(?<!which)(?<!by)(field) (?:is|of|equal|to|by|than|comma)* (not?) (value)", joined)
    terms = rewrite(terms, "(value) (field)", lambda value, field: joined(field, [], value))
    # "Is it full or empty?" and "reported by the council" need no more than the value.
    return rewrite(terms, "(?:by|than) (value)(?!.* than)", lambda value: None if first(terms, "more") else value)


def _bounds(terms: Terms, lexicon: Lexicon) -> Terms:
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
        return [*before, ends[0], *after, *before, ends[1], *after]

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
    return [replace(link[0], kind="more", op=AS_BOUND[link[0].op])] if link[0].op in AS_BOUND else None


def _superlatives(terms: Terms, lexicon: Lexicon) -> Terms:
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
            return [replace(most[0] if most else along, skip=0 if following else max(int(ordinal[0].op) - 1, 0))]
        return None

    terms = rewrite(terms, "(most) (adjective* category) (field) (?=link|stop|$)",
                    lambda most, things, field: None if most[0].fields or not (found := with_field(most, field)) else found + things)  # fmt: skip
    terms = rewrite(terms, "(most|more) (field|count|far)", with_field)
    terms = rewrite(
        terms,
        "(more) than? (statistic) (field)",
        lambda more, mean, field: [replace(more[0], fields=field[0].fields), *mean],
    )
    terms = rewrite(terms, "(field) is? (more) (?=than|statistic)", lambda field, more: with_field(more, field))
    terms = rewrite(terms, "top (number) (.*) by (field)",
                    lambda number, rest, field: [*number, Term("most", op="maximum", fields=field[0].fields), *rest])  # fmt: skip
    terms = without(terms, "top")
    terms = rewrite(
        terms, "(most .*) by (field)", lambda rest, field: rest if rest[0].fields == field[0].fields else None
    )
    terms = rewrite(terms, "(ordinal) (most?)", ranked)
    terms = rewrite(
        terms, "(number) (adjective* noun? that? is?) (most)", lambda number, rest, most: counted(number, most, rest)
    )
    return rewrite(terms, "(most) (number)", lambda most, number: counted(number, most, []))


def _word_order(terms: Terms, lexicon: Lexicon) -> Terms:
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
        return [*nearest, TO, *owner] if nearest[0].fields == DISTANCE else None

    ends = "(?=stop|comma|is|has|and|or|$)"
    terms = rewrite(terms, "(?<=category|id)(is? (?:to|and)) it (?=most)", lambda to: to)  # "from its nearest hydrant"
    terms = rewrite(
        terms,
        "(most) and (most) (adjective* category)",
        lambda one, other, things: [*one, *things, Term("and"), *other, *things],
    )
    terms = rewrite(
        terms,
        "(which adjective* (?:category|thing)) is (id) (most|link) to? (?=stop|and|comma|$)",
        lambda what, it, link: [*what, *link, TO, *it],
    )
    terms = rewrite(terms, "(more) (adjective* category) or more", lambda more, things: [*more, *things, Term("or")])
    terms = rewrite(
        terms,
        "(category) ([^ stop comma category]* (?:most|value)) one",
        lambda noun, between: [*noun, *between, *noun],
    )
    terms = rewrite(terms, "^(.+) comma any (?=stop|$)", lambda things: [ANY, *things])
    terms = rewrite(
        terms,
        "(more) (value+) one comma (category) or (category)",
        lambda more, state, a, b: [*more, *state, *a, Term("or"), *state, *b],
    )
    terms = rewrite(
        terms,
        "(link) to? (id) comma? (link) (?=stop|is|$)",
        lambda near, there, limit: limit + there if near[0].op == "within" and near[0].number is None else None,
    )
    terms = rewrite(terms, "(more|which) one (?=is|stop|comma|$)", lambda word: word if first(terms, "more") else None)
    terms = rewrite(
        terms, "(link) (link)", lambda near, limit: limit if near[0].op == "within" and near[0].number is None else None
    )
    terms = rewrite(terms, "(link) (adjective* (?:category|thing)) (?=stop|$)",
                    lambda link, things: [*things, *link] if link[0].text.casefold() == "nearby" else None)  # fmt: skip
    terms = rewrite(terms, f"is (id|it) has (link) {ends}", lambda owner, link: [*link, *owner])
    terms = rewrite(
        terms,
        f"(noun) (that? is? (?:not|has|with)+ any?) (bound|most)? (adjective* (?:category|thing)) (?:that? is)? (link) to? (?:it|those)? {ends}",
        having,
    )
    terms = rewrite(
        terms,
        f"(id) and (id) (?:is|has)? (not? (?:link|same field)) to? eachother? {ends}",
        lambda a, b, link: [*a, *link, *b],
    )
    terms = rewrite(terms, f"(?<!to|and|or)(id|it) (most adjective* (?:category|thing)) {ends}",
                    lambda owner, nearest: possessed(owner, nearest) if not first(terms, "far", "or") or owner[0].text.casefold() == "its" else None)  # fmt: skip
    return rewrite(
        terms,
        "(link) (adjective* noun) or (link)",
        lambda one, things, other: (
            [*one, *things, Term("or")]
            if (one[0].op, one[0].number) == (other[0].op, other[0].number) and not first(terms, "more")
            else None
        ),
    )
