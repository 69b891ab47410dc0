"""Reads a noun phrase, such as "damaged signs within 50 m of the nearest signal to B-3", as a selection."""

from dataclasses import replace

from wayside.agents.inspector.language.drafts import Context, Draft, Limit
from wayside.agents.inspector.language.meanings import field_meant
from wayside.agents.inspector.language.terms import NOUNS, NotUnderstood, Term, Terms, match
from wayside.inventory.query import NEAR_M, Pick, Relation, Selection, Unanswerable

STARTS_PHRASE = "(?:to|than|both|adjective|most|statistic)* noun .*"


def read_phrase(terms: Terms, context: Context, nested: bool = False) -> Selection:
    """Every term must find its place. A nested phrase needs a noun, and takes no verb of its own."""
    reader = _Reader(terms, context)
    selection = reader.phrase(nested)
    if reader.at < len(terms):
        raise NotUnderstood(terms[reader.at :])
    return selection


class _Reader:
    def __init__(self, terms: Terms, context: Context) -> None:
        self.terms, self.context, self.at = terms, context, 0
        self.last_categories: list[str] = []  # what "the one nearest" is one of

    def ahead(self, pattern: str) -> bool:
        return match(self.terms[self.at :], pattern) is not None

    def phrase(self, nested: bool) -> Selection:
        draft, negated, joiner = Draft(), False, ""
        while self.at < len(self.terms) and not (nested and self._ends_nested(draft)):
            term = self.terms[self.at]
            self.at += 1
            if term.kind == "not":
                negated = True
            elif term.kind in ("and", "or", "comma"):
                before = self.at
                if draft.head and (union := self._another_noun(draft, nested, term.kind)):
                    return union
                joiner = term.kind if self.at == before else ""
            elif term.kind in ("is", "has", "that", "with"):
                draft.relative |= term.kind in ("that", "with")
                if (
                    draft.head
                    and draft.most
                    and not draft.relative
                    and self.at < len(self.terms)
                    and not draft.needs_target
                ):
                    draft = self._enclose(draft)  # "how many of the five tallest are damaged" picks first
            elif term.kind not in ("any", "all", "both", "which"):
                self._add(draft, term, negated, joiner)
                negated, joiner = False, ""
        if negated or (nested and not draft.head):
            raise NotUnderstood(self.terms[max(self.at - 1, 0) :])
        return draft.finish(self.context)

    def _ends_nested(self, draft: Draft) -> bool:
        """Whether the next term belongs to the enclosing phrase."""
        if not draft.head:
            return self.ahead("(?:is|has) .*")
        if self.ahead("(?:and|or|comma)+ to? (?:id|(?:adjective|most)* category) .*") and not draft.limited_after_head:
            alike = self.ahead("(?:and|or|comma)+ to? id .*") == (draft.head.kind == "id")
            return not alike or (self.ahead("comma id or .*") and len(draft.selection.ids) == 0)
        if (
            draft.most
            and draft.most.count == 1
            and self.ahead("that is .*")
            and self.terms[self.at + 1].text.casefold() == "are"
        ):
            return True  # "cones near the tallest sign that are tilted"
        if draft.head.kind in ("id", "it", "those"):
            return not (self.ahead("category .*") and self._adjacent(draft.head, self.terms[self.at]))
        if self.ahead("(?:that|with|id|link|test|more|same|except) .*") or (self.ahead("to .*") and draft.needs_target):
            return False
        if self.ahead("most .*") and self.terms[self.at].fields == ("distance",):
            return False
        just_tied = self.terms[self.at - 1].kind in ("that", "with", "is", "has", "not", "and", "or")
        return not (draft.relative and (just_tied or self.ahead("(?:and|or) not? (?:value|test) .*")))

    def _add(self, draft: Draft, term: Term, negated: bool, joiner: str) -> None:
        draft.limited_after_head |= draft.head is not None and term.kind not in NOUNS
        if term.kind in ("value", "test"):
            self._adjective(draft, term, negated, joiner)
        elif term.kind == "link" and joiner != "or":
            draft.selection.relations += self._relations(draft, term, negated)
        elif term.kind == "more" and term.fields != ("distance",) and self.ahead("than? statistic .*|than .*"):
            draft.limits.append(Limit([term], negated, self._compared_with(draft)))
        elif term.kind == "same" and self.ahead("field .*"):
            field = replace(self.terms[self.at], op="eq")
            self.at += 1 + self.ahead("field with .*")
            draft.limits.append(Limit([field], negated, self._target()))
        elif term.kind == "field" and negated:
            draft.limits.append(Limit([replace(term, kind="value", names=("unknown",))], False))
        elif negated and term.kind in ("category", "id") and draft.head:
            self.at -= 1
            draft.selection.excluding = self._target()
        elif negated:
            raise NotUnderstood([term])
        elif term.kind == "most" and term.fields and not draft.most:
            draft.most = term
            if term.fields == ("neighbours",) or (
                draft.needs_target and self.ahead(STARTS_PHRASE if draft.head else "(?:to|id|it|most) .*")
            ):
                draft.most_to = self._target()
        elif draft.needs_target and draft.head and term.kind in ("to", "id", "it"):
            self.at -= 1
            draft.most_to = self._target()
        elif term.kind in NOUNS:
            self._noun(draft, term)
        elif term.kind == "except":
            draft.selection.excluding = self._target(headless=True)
        elif term.kind == "absent":
            draft.selection.include_absent = True
        elif term.kind == "other":
            draft.other = True
        else:
            raise NotUnderstood(self.terms[self.at - 1 :])

    def _noun(self, draft: Draft, term: Term) -> None:
        selection, head = draft.selection, draft.head
        if term.point:
            if head:
                raise NotUnderstood([head, term])
            selection.point, draft.head = term.point, term
        elif term.kind == "id":
            fits = set(self.context.lexicon.scene.categories_of(list(term.names))) <= set(selection.categories)
            if (
                head
                and head.kind not in ("thing", "one")
                and not fits
                and not (head.kind == "category" and self._adjacent(head, term))
            ):
                raise NotUnderstood([head, term])
            selection.ids, selection.categories, draft.head = list(term.names), [], term
        elif term.kind == "category":
            if head and head.kind == "id" and self._adjacent(head, term):
                return
            self.last_categories = list(term.names)
            shared = [name for name in term.names if name in selection.categories]
            if selection.categories and not shared:
                raise NotUnderstood([head or term, term])
            selection.categories, draft.head = (
                shared or list(term.names),
                head if head and head.kind != "thing" else term,
            )
        elif term.kind in ("it", "those"):
            if head and head.kind in ("category", "id") and not (term.kind == "those" and self.context.subject):
                return  # it points back within the phrase: "bins with their lids open"
            if term.kind == "it" and not self.context.subject and self.context.anchor:
                selection.any_of, draft.head = [self.context.anchor], term
                return
            if not self.context.subject and self.ahead("adjective* category .*"):
                return
            if not self.context.subject and not (term.kind == "those" and self.ahead(".+")):
                raise Unanswerable(f'I do not know which asset "{term.text}" is. Name it by its id.')
            selection.any_of, draft.head = [self.context.subject] if self.context.subject else [], term
        elif not head:
            draft.head = term
            earlier = self.context.implied or self.context.subject
            if term.kind == "one" and self.last_categories and not self.ahead("adjective* (?:category|id) .*"):
                selection.categories = list(self.last_categories)
            elif term.kind == "one" and earlier and not self.ahead("adjective* (?:category|id) .*"):
                # After one particular bin, "an empty one" is another bin.
                another = (earlier.ids or earlier.pick) and len(earlier.ids) < 2 and (draft.most or draft.limits)
                singular = earlier.pick is None or earlier.pick.count == 1
                selection.any_of = [
                    Selection(categories=self.context.categories(earlier)) if another and singular else earlier
                ]

    def _another_noun(self, draft: Draft, nested: bool, joiner: str) -> Selection | None:
        """Reads "... and bollards" into the draft, or "... and full bins" as a second phrase."""
        selection = draft.selection
        while self.ahead("(?:and|or|to) (?:id|category) .*"):
            self.at += 1
        if selection.ids and self.ahead("category? id .*"):
            self.at += 1 + self.ahead("category .*")
            selection.ids += self.terms[self.at - 1].names
        elif selection.categories and not draft.limited_after_head and self.ahead("category .*"):
            selection.categories += self.terms[self.at].names
            self.at += 1
        elif joiner != "comma" and self.ahead("(?:adjective|most)* (?:category|id) .*"):
            second, one = self.phrase(nested), draft.finish(self.context)
            if not draft.limited_after_head and not second.pick:
                relations, second.relations = second.relations, []
                return Selection(any_of=[one, second], relations=relations)
            return Selection(any_of=[one, second])
        return None

    def _adjective(self, draft: Draft, term: Term, negated: bool, joiner: str) -> None:
        last = draft.limits[-1] if draft.limits and not draft.limits[-1].than else None
        listing = joiner == "comma" and self.ahead("(?:comma? value)* comma? or .*")
        if last and (joiner == "or" or listing):
            if negated and not last.negated:
                raise NotUnderstood([term])
            last.terms.append(term)
        else:
            draft.limits.append(Limit([term], negated))

    def _relations(self, draft: Draft, link: Term, negated: bool) -> list[Relation]:
        links = [(link, negated)]
        while self.ahead("and? not? link .*"):  # "within 100 m north of"
            self.at += self.ahead("and .*")
            negated = self.ahead("not .*")
            self.at += negated + 1
            links.append((self.terms[self.at - 1], negated))
        start = self.at
        if self.ahead("to? eachother .*") or (link.op == "same_pole" and not self.ahead(f"with? {STARTS_PHRASE}")):
            self.at += 2 if self.ahead("to eachother .*") else self.ahead("eachother .*")
            target = Selection(categories=draft.selection.categories if self.at > start else [])
        elif not self.ahead(f"with? {STARTS_PHRASE}") and self.context.anchor:
            target = self.context.anchor
        else:
            self.at += self.ahead("with .*")
            self._skip_nearest()
            target = self._target()
        words = self.terms[start : self.at]
        each = match(words, "to? both? id (?:comma id)* and to? id") and not links[0][1]
        targets = [Selection(ids=[asset_id]) for asset_id in target.ids] if each else [target]
        return [
            Relation.model_validate(
                {
                    "kind": term.op,
                    "to": to,
                    "radius_m": NEAR_M if term.number is None else term.number,
                    "at_least": term.count,
                    "negated": denied,
                }
            )
            for term, denied in links
            for to in targets
        ]

    def _skip_nearest(self) -> None:
        """To be 40 m from "the nearest camera" is to be 40 m from any camera."""
        found = match(self.terms[self.at :], "(to? most) adjective* category (?:(?:is|has|and|or|comma) .*)?")
        if found and found[0][-1].fields == ("distance",) and not self.context.anchor:
            self.at += len(found[0])

    def _compared_with(self, draft: Draft) -> Selection:
        if self.ahead("than? statistic .*"):
            self.at += 1 + self.ahead("than .*")
            if not self.ahead("adjective* (?:category|thing) .*"):
                return Selection(categories=draft.selection.categories)
        elif self.ahead("than (?:all|any) .*"):
            most = "maximum" if self.terms[self.at - 1].op[0] == "g" else "minimum"
            word, others = self.terms[self.at - 1], self._target()
            extreme = field_meant(word, self.context.categories(others), self.context.lexicon)
            return Selection(any_of=[others], pick=Pick.model_validate({"field": extreme, "order": most}))
        return self._target()

    def _target(self, headless: bool = False) -> Selection:
        while self.ahead("(?:to|than) .*"):
            self.at += 1
        return self.phrase(nested=not (headless and not self.ahead(STARTS_PHRASE)))

    def _adjacent(self, left: Term, right: Term) -> bool:
        return right.start - left.start <= len(left.text) + 2

    def _enclose(self, draft: Draft) -> Draft:
        return Draft(Selection(any_of=[draft.finish(self.context)]), head=Term("those"), limited_after_head=True)
