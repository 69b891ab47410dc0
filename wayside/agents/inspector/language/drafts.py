"""A noun phrase while it is being read, and the selection that it becomes."""

from dataclasses import dataclass, field, replace

from wayside.agents.inspector.language.lexicon import Lexicon
from wayside.agents.inspector.language.meanings import condition_meant, field_meant
from wayside.agents.inspector.language.terms import NotUnderstood, Term, Terms, Unanchored
from wayside.inventory.query import NEAR_M, Condition, Pick, Selection


@dataclass(frozen=True)
class Context:
    lexicon: Lexicon
    subject: Selection | None = None  # what "it" and "those" mean
    anchor: Selection | None = None  # what "the nearest" is measured from when the phrase does not say
    implied: Selection | None = None  # what a phrase with no noun is about

    def categories(self, selection: Selection) -> list[str]:
        """The categories that a selection can hold; empty for all."""
        if selection.categories:
            return selection.categories
        if selection.ids:
            return self.lexicon.scene.categories_of(selection.ids)
        parts = [self.categories(part) for part in selection.any_of]
        return list(dict.fromkeys(name for part in parts for name in part)) if all(parts) else []


@dataclass
class Limit:
    """Adjectives joined by "or", or a comparison with other assets."""

    terms: Terms
    negated: bool
    than: Selection | None = None


@dataclass
class Draft:
    selection: Selection = field(default_factory=Selection)
    head: Term | None = None
    limits: list[Limit] = field(default_factory=list)
    most: Term | None = None
    most_to: Selection | None = None
    limited_after_head: bool = False
    relative: bool = False  # "that" or "with" ties what follows to this noun
    other: bool = False

    @property
    def needs_target(self) -> bool:
        return self.most is not None and self.most.fields == ("distance",) and self.most_to is None

    def finish(self, context: Context) -> Selection:
        selection = self.selection
        if not self.head and context.implied:
            selection.any_of = [context.implied]
        categories, earlier = context.categories(selection), context.categories(Selection(any_of=selection.any_of))
        if self.head and earlier and set(earlier).isdisjoint(categories):
            raise NotUnderstood([self.head])  # "they" is then not the earlier assets, and a count of 0 would be false
        for limit in self.limits:
            _add_condition(selection, limit, categories, context.lexicon)
        if not self.head and context.implied and _same_fields(selection, context.implied):
            selection.any_of = [context.implied.model_copy(update={"where": []})]  # "and how many are empty?"
        if self.other and context.subject and not selection.relations and not self.most:
            selection.excluding = context.subject
        if most := self.most:
            to = self.most_to
            if self.needs_target:
                to = Selection(categories=categories) if "isolated" in most.text else context.anchor
                if to is None:
                    raise Unanchored(most)
            name = most.fields[0] if to else field_meant(most, categories, context.lexicon)
            selection.pick = Pick.model_validate(
                {
                    "field": name,
                    "to": to,
                    "radius_m": most.number or NEAR_M,
                    "order": most.op,
                    "count": most.count,
                    "skip": most.skip,
                }
            )
        only_earlier = len(selection.any_of) == 1 and selection == Selection(any_of=selection.any_of)
        return selection.any_of[0] if only_earlier else selection


def _same_fields(one: Selection, other: Selection) -> bool:
    fields = [{condition.field for condition in each.where if condition.values} for each in (one, other)]
    return bool(fields[0]) and fields[0] == fields[1]


def _add_condition(selection: Selection, limit: Limit, categories: list[str], lexicon: Lexicon) -> None:
    if limit.than:
        term = limit.terms[0] if limit.terms[0].fields else replace(limit.terms[0], fields=lexicon.fields["height"])
        parts = {"field": field_meant(term, categories, lexicon), "op": term.op, "than": limit.than}
        selection.where.append(Condition.model_validate(parts | {"negated": limit.negated}))
        return
    condition, *others = (condition_meant(term, categories, lexicon) for term in limit.terms)
    condition.alternatives += others
    condition.negated ^= limit.negated
    for earlier in selection.where:
        # Nothing is both full and empty, so "full and empty bins" means either.
        exclusive = earlier.field == condition.field and earlier.values and condition.values
        if exclusive and not earlier.negated and not condition.negated and not lexicon.joins_values(condition.field):
            earlier.alternatives.append(condition)
            return
    selection.where.append(condition)
