"""Reads a clause that calls for another tool than a query: work orders, a verdict, a correction and so on."""

from dataclasses import replace

from wayside.agents.inspector.calls import Call, call
from wayside.agents.inspector.language.drafts import Context
from wayside.agents.inspector.language.meanings import condition_meant
from wayside.agents.inspector.language.phrases import read_phrase
from wayside.agents.inspector.language.terms import NOUNS, NotUnderstood, Terms, first, match, without
from wayside.inventory.query import Selection, Unanswerable

ABOUT_ASSETS = {"history": "history", "standard": "standard", "purpose": "purpose", "why": "explain", "details": "show"}
ASKING = ("which", "is", "has", "to", "any", "that", "with")


def read_request(terms: Terms, context: Context) -> Call | None:
    if first(terms, "help") and len(terms) == 1:
        return call("guide")
    if terms[0].kind == "correct":
        return _correction(terms[0].op, without(terms[1:], "to", "than", "is", "with"), context)
    if first(terms, "export"):
        form = first(terms, "format")
        of = read_phrase(_bare(without(terms, "export", "format")), replace(context, implied=context.subject))
        return call("export", of=of, format=form.op if form else "csv")
    if first(terms, "work") and not first(terms, "standard"):
        return _work(terms, context)
    for kind, tool in ABOUT_ASSETS.items():
        if first(terms, kind):
            rest = without(terms, *ABOUT_ASSETS, "work")
            rest = [term for term in rest if not (term.kind == "field" and kind in ("standard", "why"))]
            # The verdict or fault that the question takes for granted is not a filter.
            if named := match(rest, "[^ category thing link most]* (id|it|one) (?:is|has|not|value|test)*"):
                rest = named[0]
            return call(tool, of=read_phrase(_bare(rest), replace(context, implied=context.subject)))
    if named := match(terms, "(?:which|is)* category? (id) is?"):
        return None if terms[0].kind == "is" else call("show", of=read_phrase(named[0], context))
    if changed := match(terms, "which (?:is|has)* (value) (?:to|with)? (id|it)"):
        return call("history", of=read_phrase(changed[1], context)) if "changed" in changed[0][0].names else None
    return None


def _bare(terms: Terms) -> Terms:
    """Without the small words left dangling where the request's own words were."""
    while terms and terms[0].kind in ASKING:
        terms = terms[1:]
    while terms and terms[-1].kind in (*ASKING, "than"):
        terms = terms[:-1]
    return terms


def _work(terms: Terms, context: Context) -> Call:
    number = first(terms, "number")
    rest = without(terms, "work", "ordinal", "number", "count", "where", "why", "statistic")
    rest = [term for term in rest if not (term.kind == "most" and not term.fields) and term.names[:1] != ("defective",)]
    if first(rest, "not"):
        raise NotUnderstood(rest)
    foremost = first(terms, "ordinal") or any(
        (term.kind == "work" and term.op == "urgent") or (term.kind == "most" and not term.fields) for term in terms
    )
    asks = "count" if first(terms, "count") else "exists" if terms[0].kind in ("is", "has", "any") else "list"
    of = read_phrase(_bare(rest), context) if first(rest, *NOUNS, "value", "link") else Selection()
    limit = int(number.number) if number and number.number else None
    return call("work_orders", of=of, top_priority_only=bool(foremost and not limit), limit=limit, asks=asks)


def _correction(action: str, terms: Terms, context: Context) -> Call:
    if merged := action == "merge" and match(terms, "category? (id|it) and? category? (id)"):
        return call("correct", of=read_phrase(merged[0], context), action="merge", into=merged[1][0].names[0])
    parts = match(terms, "(field?) (?:category? (id) | (it)) (field?) (not?) (value|category)?")
    if not parts or action == "merge":
        raise Unanswerable('Correct one asset at a time, as in "mark SL-014 as damaged" or "merge TS-002 into TS-001".')
    of = read_phrase(parts[1] or parts[2], context)
    field, negation, new = parts[0] or parts[3], parts[4], parts[5]
    if action != "attributes" and not new:
        return call("correct", of=of, action=action)
    if action != "attributes" or not new:
        raise NotUnderstood(terms)
    if new[0].kind == "category" and len(new[0].names) == 1 and not negation:
        return call("correct", of=of, action="change", category=new[0].names[0])
    if verdict := not negation and {"rejected": "reject", "verified": "accept"}.get("".join(new[0].names)):
        return call("correct", of=of, action=verdict)
    value = replace(new[0], fields=field[0].fields) if field else new[0]
    condition = condition_meant(value, context.categories(of), context.lexicon, recorded_only=False)
    if new[0].kind != "value" or condition.alternatives or (negation and value.op != "yes"):
        raise NotUnderstood(terms)
    return call(
        "correct",
        of=of,
        action="change",
        attributes={condition.field: "no" if negation else (*condition.values, "unknown")[0]},
    )
