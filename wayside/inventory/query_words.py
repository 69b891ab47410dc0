"""Queries in plain words, so that a person can see how a question was read."""

from collections.abc import Sequence

from wayside.inventory.query import (
    Aggregate,
    Compare,
    Condition,
    CountTest,
    Distance,
    Find,
    Group,
    Pick,
    Quantity,
    Query,
    Relation,
    Selection,
    Test,
)

MOST_NAMED = 10
UNITS = {"_m": " m", "_deg": "°"}
COMPARISONS = {"eq": "equal to", "gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}
RELATIONS = {
    "same_pole": "on the same pole as",
    "same_side": "on the same side of the road as",
    "opposite_side": "across the road from",
    "before": "earlier on the drive than",
    "after": "later on the drive than",
    **{way: f"{way} of" for way in ("north", "south", "east", "west")},
}


def spoken(name: str) -> str:
    """`mounting_height_m` as "mounting height"."""
    for suffix in UNITS:
        name = name.removesuffix(suffix)
    return name.replace("_", " ")


def plural(noun: str) -> str:
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "ch", "sh", "x")) else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def amount(number: float, field: str) -> str:
    unit = " m" if field == "distance" else next((unit for end, unit in UNITS.items() if field.endswith(end)), "")
    return f"{round(number, 2):.12g}{unit}"


def listed(items: Sequence[str], total: int | None = None) -> str:
    """The first few of `total` items."""
    rest = (len(items) if total is None else total) - MOST_NAMED
    return ", ".join(items[:MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def selection_words(selection: Selection) -> str:
    if selection.point:
        return "the point x {:.10g}, y {:.10g}".format(*selection.point)
    kinds = " or ".join(plural(spoken(name)) for name in selection.categories)
    among = " or ".join(_nested(part) for part in selection.any_of)
    if selection.ids:
        head = listed(selection.ids)
    else:
        head = f"{kinds} among {among}" if kinds and among else kinds or among or "assets"
    limits = [f"whose {_condition(condition)}" for condition in selection.where]
    limits += [_relation(relation) for relation in selection.relations]
    if selection.excluding:
        limits.append(f"other than {_nested(selection.excluding)}")
    words = f"{head} {' and '.join(limits)}".strip()
    if selection.include_absent:
        words += ", rejected and missing ones too"
    return f"{_pick(selection.pick)} among {words}" if selection.pick else words


def _nested(selection: Selection) -> str:
    words = selection_words(selection)
    return f"({words})" if selection.where or selection.relations or selection.pick or selection.any_of else words


def _condition(condition: Condition) -> str:
    if condition.than:
        wanted = f"{COMPARISONS[condition.op]} that of {_nested(condition.than)}"
    elif condition.number is not None:
        wanted = f"{COMPARISONS[condition.op]} {amount(condition.number, condition.field)}"
    else:
        wanted = " or ".join(condition.values) or "known"
    own = f"{spoken(condition.field)} is {'not ' * condition.negated}{wanted}"
    others = [_condition(other.model_copy(update={"negated": other.negated != condition.negated}))
              for other in condition.alternatives]  # fmt: skip
    return (" and " if condition.negated else " or ").join([own, *others])


def _relation(relation: Relation) -> str:
    link = RELATIONS.get(relation.kind, relation.kind)
    if relation.kind == "within":
        link = f"within {amount(relation.radius_m, 'distance')} of"
        link += f" at least {relation.at_least}" * (relation.at_least > 1)
    return f"{'not ' * relation.negated}{link} {_nested(relation.to)}"


def _pick(pick: Pick) -> str:
    which = "the one" if pick.count == 1 else f"the {pick.count}"
    which += f" ranked {pick.skip + 1}" * (pick.skip > 0)
    if pick.field == "distance" and pick.to:
        return f"{which} {'nearest to' if pick.order == 'minimum' else 'farthest from'} {_nested(pick.to)}"
    return f"{which} with the {'least' if pick.order == 'minimum' else 'greatest'} {quantity_words(pick)}"


def quantity_words(quantity: Quantity) -> str:
    if quantity.to and quantity.field == "neighbours":
        return f"number of {_nested(quantity.to)} within {amount(quantity.radius_m, 'distance')}"
    return spoken(quantity.field) + (f" to {_nested(quantity.to)}" if quantity.to else "")


def query_words(query: Query) -> str:
    if isinstance(query, Compare):
        sides = " against ".join(map(_nested, query.sides))
        if query.op == "difference":
            return f"the difference in {quantity_words(query)}: {sides}"
        asked = "which has" if query.op == "which" else "whether the first has"
        return f"{asked} {quantity_words(query)} {COMPARISONS[query.test]} the other: {sides}"
    subject = selection_words(query.of)
    match query:
        case Find():
            return f"{ {'exists': 'whether there are any'}.get(query.op, query.op) } {subject}"
        case Test():
            single = len(query.of.ids) == 1 or (query.of.pick and query.of.pick.count == 1)
            opening = f"what {query.op} of" if query.op != "all" else "whether" if single else "whether all"
            return f"{opening} {_nested(query.of)} {'is' if single else 'are'} among {selection_words(query.are)}"
        case CountTest():
            return f"whether there are {COMPARISONS[query.test]} {query.number:g} {subject}"
        case Group():
            openings = {"value": "the", "group": "count by", "count_distinct": "count the values of"}
            return f"{openings.get(query.op, f'the {spoken(query.op)}')} {spoken(query.field)} of {subject}"
        case Aggregate():
            grouped = f", by {spoken(query.by)}" if query.by else ""
            return f"the {query.op} {quantity_words(query)} of {subject}{grouped}"
        case Distance():
            return f"the {query.op} from {_nested(query.to)} to {_nested(query.of)}"
