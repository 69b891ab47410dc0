"""What a word for a value or a field means for given categories: "broken" is `safety` for a manhole."""

from collections import defaultdict

from wayside.agents.inspector.language.lexicon import Lexicon, Words, synonyms, words_of
from wayside.agents.inspector.language.terms import Term
from wayside.core.records import Change
from wayside.inventory.query import Condition, Unanswerable
from wayside.inventory.query_words import plural, spoken

LIFECYCLE = ("status", "change")
ANY_CHANGE = [Change.CHANGED.value, Change.NEW.value, Change.MOVED.value, Change.MISSING.value]


def field_meant(term: Term, categories: list[str], lexicon: Lexicon) -> str:
    """The first of the term's fields that is recorded for the categories; of several, "type" is the category."""
    everything = categories or lexicon.scene.categories
    if "category" in term.fields and (len(everything) > 1 or term.fields == ("category",)):
        return "category"
    for field in term.fields:
        if any((category, field) in lexicon.recorded for category in everything):
            return field
    raise Unanswerable(f"The inventory does not record the {spoken(term.fields[0])} of {_named(categories)}.")


def condition_meant(term: Term, categories: list[str], lexicon: Lexicon, recorded_only: bool = True) -> Condition:
    if term.kind == "test":
        field = field_meant(term, categories, lexicon)
        return Condition.model_validate({"field": field, "op": term.op, "number": term.number})
    if "unknown" in term.names and term.fields:
        return Condition(field=field_meant(term, categories, lexicon), negated=True)
    held = [name for name in categories or lexicon.scene.categories if name in lexicon.scene.categories]
    found: dict[str, list[str]] = defaultdict(list)
    for category in held or categories:
        for field, value in _values(term, category, lexicon, recorded_only and bool(held), alone=len(held) == 1):
            found[field] += [value] * (value not in found[field])
    if not found:
        raise Unanswerable(f'The inventory does not record whether {_named(categories)} are "{term.text}".')
    if found.get("change") == [Change.CHANGED] and not categories:
        found["change"] = ANY_CHANGE
    main, *others = (Condition(field=field, values=values) for field, values in found.items())
    return main.model_copy(update={"alternatives": others})


def _values(term: Term, category: str, lexicon: Lexicon, recorded_only: bool, alone: bool) -> list[tuple[str, str]]:
    """The fields and values of one category. The word itself comes before its synonyms, and they before a fallback."""

    def lookup(spellings: list[Words], index: dict[Words, list[tuple[str, str, str]]]) -> list[tuple[str, str]]:
        found = [
            (field, value)
            for words in spellings
            for owner, field, value in index.get(words, [])
            if owner == category and (not recorded_only or (category, field) in lexicon.recorded)
        ]
        named = [pair for pair in found if pair[0] in term.fields]
        if term.fields and "condition" not in term.fields:
            return named
        return named or [pair for pair in found if pair[0] not in LIFECYCLE] or found

    literal = [words_of(term.op)]
    if "defective" in term.names:
        schema = lexicon.scene.schema.categories.get(category)
        defects = (
            [(name, value) for name, kept in schema.attributes.items() for value in kept.defects] if schema else []
        )
        recorded = [pair for pair in defects if (category, pair[0]) in lexicon.recorded]
        return lookup(literal, lexicon.held) or [*recorded, *lookup(synonyms("damaged"), lexicon.held)]
    meanings = [synonyms(name) for name in term.names]
    # A fallback stands in for a meaning that this kind of asset lacks; among other kinds it would only add strays.
    for spellings in meanings[: None if alone else 1] or [literal]:
        tiers = [lookup(literal, lexicon.held), lookup(spellings, lexicon.held), lookup(spellings, lexicon.allowed)]
        # A manhole's own "missing" is its cover, even where only other manholes are missing from the street.
        own = (found for found in tiers if found and found[0][0] not in LIFECYCLE)
        if found := next(own, None) or next(filter(None, tiers), None):
            return found
    # No hydrant is blue, but colours are recorded and blue is one: the answer is none, not "cannot tell".
    elsewhere = [
        entry for words in [*literal, *(meanings[0] if meanings else [])] for entry in lexicon.allowed.get(words, [])
    ]
    return [(field, value) for _, field, value in elsewhere if (category, field) in lexicon.recorded and alone][:1]


def _named(categories: list[str]) -> str:
    return " or ".join(plural(spoken(name)) for name in categories) or "assets"
