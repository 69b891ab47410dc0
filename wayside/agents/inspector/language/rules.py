"""Joins neighbouring terms into larger ones, and settles the words whose meaning depends on their neighbours."""

from dataclasses import replace

from wayside.agents.inspector.language.lexicon import Lexicon
from wayside.agents.inspector.language.rules_numbers import bounds, numbers
from wayside.agents.inspector.language.rules_order import superlatives, word_order
from wayside.agents.inspector.language.terms import Term, Terms, first, reorder, rewrite, without

# An example, the pattern, and what takes its place.
PLAIN_FORMS = [
    ("on average, how tall", "^(statistic) comma", "1"),
    ("whichever bin is closest", "whichever (adjective* noun) is?", "1 that is"),
    ("any damage to the signs", "(any value) to (?=category)", "1"),
    ("exceed a height of 8 m", "(more) (field) of (number unit?)", "2 1 3"),
    ("how many metres tall", "far (field) (?=is|noun)", "1"),
    ("are 5 to 10 m tall", "(?<=is)(number) to (number unit)", "between 1 and 2"),
    ("asset #17", "(?<=category|thing|to|of)count (?=number)", ""),
    ("the closest place to recycle", "(most thing) to (value)", "1 2"),
    ("which bins accept food waste", "(?<=which category)correct (?=value)", ""),
    ("signs that are there to warn drivers", "(?<=any|is|category)to (?=value (?:stop|$))", ""),
    ("is it full or not", "or not (?=stop|$)", ""),
    ("bins meant for food waste", "purpose (?=value)", ""),
    ("find the tallest, then count", "comma (?=stop)", ""),
    ("leaving out the red ones, how many signs", "^(except [^comma]+) comma ([^stop]+)", "2 1"),
    ("cones and bins together, how many is that", "^(category and category) statistic? comma (count) is? that?", "2 1"),
    ("pedestrian rather than motor signals", "(value) rather value", "1"),
    ("bins that belong to the same owner", "field (same field)", "1"),
    ("what year does it date from", "(?<=field)to (?=stop|$)", ""),
    ("less than 20 m apart", "(number unit) eachother", "1 away eachother"),
    ("out of use because they are broken", "because (?:it|those)?", "that"),
    ("neither red nor blue", "nor", "and not"),
    ("signs where colour is red", "(category) where (?=field|value)", "1 with"),
]


def combine(terms: Terms, lexicon: Lexicon) -> Terms:
    terms = reorder(without(terms, "glue", "filler"), PLAIN_FORMS)
    for stage in (_pronouns, _small_words, numbers, _values, bounds, superlatives, word_order):
        terms = stage(terms, lexicon)
    return terms


def _as(kind: str, word: Terms, typed: str = "", op: str = "") -> Terms:
    """The word as another kind of term; with `typed`, only if it was typed so."""
    return [replace(word[0], kind=kind, op=op)] if not typed or word[0].text.casefold() in typed.split() else word


def _pronouns(terms: Terms, lexicon: Lexicon) -> Terms:
    terms = rewrite(terms, "(?<=.)(this) (?:category|thing)", lambda this: _as("it", this))
    terms = rewrite(terms, "(this) (?=is|has|value|for|stop|$)", lambda this: _as("it", this))
    pointing = "(?<=far|field|to|of|link|than|is)(that) (?:category|thing)?(?!is|has)"
    terms = rewrite(terms, pointing, lambda that: _as("it", that))
    terms = rewrite(terms, "(?<=to|of|link)(any) (?=stop|$)", lambda there: _as("it", there, "there"))
    relative = "(?<=category|thing|one|field)(which) (?=is|has|not)"
    terms = rewrite(
        terms, relative, lambda which: _as("that", which, "which", which[0].op) if which[0].op == "which" else None
    )
    return without(terms, "this")


def _small_words(terms: Terms, lexicon: Lexicon) -> Terms:
    more, manhole = Term("more", op="gt"), lexicon.phrases.get(("manhole",))
    two_nearest = [lexicon.phrases["two",], lexicon.phrases["nearest",]]
    terms = rewrite(
        terms, "pair", lambda: two_nearest if first(terms, "id", "it", "most") and not first(terms, "between") else None
    )
    terms = rewrite(
        terms, "^(ordinal) (?=.* stop .)", lambda step: [] if step[0].op == "1" else None
    )  # "first ..., then"
    terms = rewrite(terms, "(field) ([^ stop comma field]*) (field)", _said_once)
    terms = rewrite(terms, "(value) (category)", lambda kind, noun: _signal(kind, noun, lexicon))
    terms = rewrite(terms, "(?<=for)(value) (work)", lambda kind, work: kind if work[0].text == "work" else None)
    terms = rewrite(terms, "^(is .*) (work|purpose) (?=stop|$)", _working)
    terms = rewrite(terms, "part", lambda: [] if first(terms, "category", "id") or not manhole else [manhole])
    terms = rewrite(terms, "(?:is|which) (.*) outnumber (?:other|eachother)", lambda sides: [more, *sides])
    terms = rewrite(terms, "(.+) outnumber", lambda left: [Term("is"), more, *without(left, "is"), Term("than")])
    terms = rewrite(terms, "top (?=number unit)", lambda: [more] if first(terms, "count") else None)
    terms = rewrite(
        terms, "(more (?:adjective* category)?) (stop)(?=.)", lambda left, then: left + _as("than", then, "then")
    )
    terms = rewrite(
        terms,
        "(more) (?=id|most)",
        lambda age: [*age, Term("than")] if " " in age[0].text and age[0].fields == lexicon.fields["year"] else None,
    )
    # "On" hangs a sign on a pole, says that a lamp is lit, or means nothing.
    hanging = "(noun (?:that? is)? not?) (on|upon) (?=most? (?:category|id|it|those))"
    terms = rewrite(terms, hanging, lambda sign, on: sign + _as("link", on, op="same_pole"))
    terms = rewrite(terms, "(?<=id)on (?=stop|$)", lambda: [] if first(terms, "field") else None)
    terms = rewrite(terms, "on (?=value|noun|field|by|link|statistic|number)(?!link (?:number|to|id))|upon", list)
    terms = rewrite(terms, "(on)", lambda on: [replace(on[0], kind="value", op="on", names=("on",))])
    terms = rewrite(
        terms, "(which is [^ stop]* noun) (for|is) (?=stop|$)", lambda noun, last: noun + _as("purpose", last, "for do")
    )
    terms = rewrite(terms, "(noun|is) (by) (?=id)", lambda before, by: before + _as("link", by, op="within"))
    return without(terms, "for")


def _said_once(field: Terms, between: Terms, again: Terms) -> Terms | None:
    """ "What year does it date from?" """
    return (
        field + between
        if field[0].fields == again[0].fields and not first(between, "than", "number", "value")
        else None
    )


def _signal(kind: Terms, noun: Terms, lexicon: Lexicon) -> Terms | None:
    """A "crossing light" is no lamp."""
    signal = lexicon.phrases.get(("signal",))
    is_signal = kind[0].names == ("pedestrian",) and noun[0].text.casefold().startswith("light")
    return [*kind, replace(noun[0], names=signal.names)] if is_signal and signal else None


def _working(question: Terms, verb: Terms) -> Terms | None:
    """ "Does it work?" is about the asset's state, not about work orders."""
    asks_state = question[0].text.casefold() in ("do", "does") and verb[0].text.casefold() in ("work", "function")
    return (
        [*question, replace(verb[0], kind="value", op="working", names=("in_use", "on", "intact"))]
        if asks_state
        else None
    )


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
    # "Marked as damaged" and "owned by the council" need no more than the value.
    return rewrite(
        terms,
        "(by|than) (value)",
        lambda word, value: value if word[0].text.casefold() in ("by", "as") and not first(terms, "more") else None,
    )
