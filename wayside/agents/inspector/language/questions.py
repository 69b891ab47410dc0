"""Reads one clause as a typed query."""

from dataclasses import replace

from wayside.agents.inspector.language.comparisons import comparison, distance
from wayside.agents.inspector.language.drafts import Context
from wayside.agents.inspector.language.meanings import field_meant
from wayside.agents.inspector.language.phrases import read_phrase
from wayside.agents.inspector.language.terms import (
    NOUNS,
    NotUnderstood,
    Term,
    Terms,
    Unanchored,
    first,
    match,
    rewrite,
    without,
)
from wayside.inventory.query import Aggregate, Compare, CountTest, Find, Group, Query, Selection, Test

CATEGORY = Term("field", "category", fields=("category",))


def read_query(terms: Terms, context: Context) -> Query:
    for reader in (distance, comparison, _share, _statistic, _grouping, _count, _yes_or_no, _field_value):
        if query := reader(terms, context):
            return query
    if not first(terms, *NOUNS, "value", "test", "most", "link") and not (
        context.implied and first(terms, "which", "where")
    ):
        raise NotUnderstood(terms)
    return Find(op="locate" if first(terms, "where") else "list", of=read_phrase(without(terms, "where"), context))


def _asked_field(terms: Terms) -> tuple[Term | None, Terms]:
    """The field that is asked for, not compared or denied, and the other terms."""
    for index, term in enumerate(terms):
        if term.kind == "field" and not (index and terms[index - 1].kind in ("same", "not", "by")):
            return term, terms[:index] + terms[index + 1 :]
    return None, terms


def _share(terms: Terms, context: Context) -> Query | None:
    if not (word := first(terms, "share")):
        return None
    rest = without(terms, "share", "which", "all")
    parts = match(rest, "is* (.*? noun .*?) (?<!that)(?:is|has) (.+)") or match(
        rest, "is* (.*? noun) (not .+|value .*)"
    )
    if parts:
        of = read_phrase(parts[0], context)
        are = _predicate(parts[1], of, context)
    else:
        are = read_phrase(rest, context)
        of = Selection(categories=are.categories if are.where or are.relations else [])
    return Test(op="fraction" if word.op == "fraction" else "percentage", of=of, are=are)


def _predicate(terms: Terms, subject: Selection, context: Context) -> Selection:
    """What is said of a subject, as the assets of which it is true."""
    kinds = Selection(categories=context.categories(subject))
    return read_phrase(terms, replace(context, implied=kinds))


def _statistic(terms: Terms, context: Context) -> Query | None:
    if extreme := match(terms, "(?:which|is)* (most) (.*)"):
        most, rest = extreme[0][0], extreme[1]
        # "The greatest height" asks for a number; "the tallest" and "the nearest" ask for an asset.
        if most.fields and most.unit == "named" and most.count == 1 and most.fields != ("distance",):
            terms = [Term("statistic", op=most.op), Term("field", fields=most.fields), *rest]
        elif most.unit == "named" and most.op == "minimum" and most.fields == ("distance",):
            return distance([Term("far"), *rest], context)
    word = first(rewrite(terms, "more than? statistic", list), "statistic")
    if not word:
        return None
    rest, by, best = without(terms, "statistic"), None, None
    if grouped := match(rest, "(.*) by (field) (.*)"):
        rest, by = grouped[0] + grouped[2], grouped[1][0]
    elif ranked := match(rest, "which (field|thing) (.*) (most) (.*)"):
        by, best = ranked[0][0] if ranked[0][0].fields else CATEGORY, ranked[2][0]
        rest = [*ranked[1], *ranked[3], *([] if first(ranked[3], "field") else [replace(best, kind="field")])]
    field, rest = _asked_field(rest)
    if word.op == "sum" and (not field or (first(terms, "count") and "arms" not in field.fields)):
        return read_query([Term("count"), *without(terms, "statistic", "count")], context)
    if not field or not field.fields:
        raise NotUnderstood([word])
    of = read_phrase(without(rest, "count"), context)
    categories, lexicon = context.categories(of), context.lexicon
    return Aggregate.model_validate(
        {
            "op": word.op,
            "field": field_meant(field, categories, lexicon),
            "of": of,
            "by": by and field_meant(by, categories, lexicon),
            "best": best and best.op,
        }
    )


def _grouping(terms: Terms, context: Context) -> Query | None:
    bare_most = next((term for term in terms if term.kind == "most" and not term.fields), None)
    if word := first(terms, "common") or bare_most:
        rest = without([term for term in terms if term is not word], "count", "by")
        field, rest = _asked_field(rest)
        if bare_most and not field and terms[0].kind == "is":  # "are most bins full?"
            some = read_phrase(rest, context)
            return Compare(
                op="whether", field="count", sides=[some, Selection(categories=some.categories, excluding=some)]
            )
        if not field and match(rest, "which category .* (?:category|thing) .*"):
            raise NotUnderstood([word])
        op = word.op if word.kind == "common" else "most_common" if word.op == "maximum" else "least_common"
        return _group(op, field or CATEGORY, rest, context)
    if grouped := match(terms, "(.*) by (field|thing) (.*)"):
        field = grouped[1][0] if grouped[1][0].fields else CATEGORY
        return _group("group", field, without(grouped[0] + grouped[2], "count", "group", "by"), context)
    if first(terms, "group") or match(terms, "count by .*"):
        field, rest = _asked_field(without(terms, "count", "group", "by"))
        return _group("group", field or CATEGORY, rest, context)
    return None


def _group(op: str, field: Term, rest: Terms, context: Context) -> Query:
    of = read_phrase(rest, context)
    return Group.model_validate(
        {"op": op, "of": of, "field": field_meant(field, context.categories(of), context.lexicon)}
    )


def _count(terms: Terms, context: Context) -> Query | None:
    if not first(terms, "count"):
        return None
    rest = without(terms, "count", "differ")
    if limit := match(rest, "(?:is) (.+?) is? (bound)"):
        return _count_test(limit[1][0], limit[0], context)
    field, others = _asked_field(rest) if match(terms, ".* count differ? field .*|field count .*") else (None, rest)
    if (
        not (field or context.implied or first(rest, *NOUNS, "value", "test", "link"))
        and "inventory" not in terms[0].text
    ):
        raise NotUnderstood(terms)
    if not first(rest, *NOUNS) and rest and rest[0].kind == "value" and rest[0].text.endswith("s"):
        raise NotUnderstood(rest)  # "how many pedestrians" is not about pedestrian signals
    if not field:
        return Find(op="count", of=read_phrase(rest, context))
    if first(terms, "differ") or not any(map(context.lexicon.is_numeric, field.fields)):
        return _group("count_distinct", field, others, context)
    of = read_phrase(others, context)
    name = field_meant(field, context.categories(of), context.lexicon)
    return Group(op="value", of=of, field=name) if _is_definite(of) else Aggregate(op="sum", of=of, field=name)


def _count_test(limit: Term, rest: Terms, context: Context) -> Query:
    test = {"test": limit.op if limit.kind == "bound" else "eq", "number": limit.number}
    return CountTest.model_validate({"op": "count_is", "of": read_phrase(rest, context), **test})


def _is_definite(selection: Selection) -> bool:
    return bool(selection.ids or selection.pick)


def _yes_or_no(terms: Terms, context: Context) -> Query | None:
    if (
        not match(terms, "(?:is|has|any|all) .+|id is? not? (?:value|test|link) .*|thing (?:value|link) .*")
        or (terms[0].kind == "all" and not first(terms, "is"))
        or (terms[0].kind == "thing" and not terms[0].text.casefold().startswith("any"))
    ):
        return None
    rest = terms[1:] if terms[0].kind in ("is", "has") else terms
    if first(rest, "none"):
        return _count_test(Term("number", number=0), without(rest, "none"), context)
    if limit := match(rest, "(?:any|is|has)* (bound|number) (.+)"):
        return _count_test(limit[0][0], limit[1], context)
    if choice := match(rest, "(id|it) is? (value) or value"):  # "is it full or empty?" asks which
        condition = read_phrase(rest, context).where[0]
        return Group(op="value", of=read_phrase(choice[0], context), field=condition.field)
    if match(rest, ".* id has? field") and (value := _field_value(rest, context)):
        return value
    if not match(rest, "any .*"):
        every = match(rest, "(?:all|both|by) .*|noun (?:all|both) .*") is not None
        rest = rest[1:] if rest[0].kind == "by" else rest
        for cut in range(len(rest) - 1, 0, -1):
            whole_words = rest[cut].kind not in ("to", "and", "or", "id") and rest[cut - 1].kind not in (
                "link",
                "to",
                "most",
            )
            try:
                subject = read_phrase(rest[:cut], context, nested=True)
                if (every or _is_definite(subject) or rest[0].kind == "it") and whole_words:
                    return Test(op="all", of=subject, are=_predicate(rest[cut:], subject, context))
            except (NotUnderstood, Unanchored):
                continue
        if every:
            raise NotUnderstood(rest)
    return Find(op="exists", of=read_phrase(rest, context))


def _field_value(terms: Terms, context: Context) -> Query | None:
    field, rest = _asked_field(terms)
    return _group("value", field, without(rest, "differ"), context) if field else None
