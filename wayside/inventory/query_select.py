"""Finds the assets that a selection means."""

import operator
from collections.abc import Iterator

import numpy as np

from wayside.core.arrays import Floats, Ints, Mask
from wayside.core.records import Change, Status
from wayside.inventory.query import Condition, Pick, Quantity, Selection, Unanswerable
from wayside.inventory.query_words import counted, listed, selection_words, spoken
from wayside.inventory.scene import Scene
from wayside.knowledge_base.schema import split_value

ABSENT = {("status", Status.REJECTED.value), ("change", Change.MISSING.value)}


class Selector:
    """Serves one query, and gathers remarks on the assets that it could not judge."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.remarks: list[str] = []

    def rows(self, selection: Selection, absent_too: bool = False) -> Ints:
        """In the inventory's order, or in the order of `pick`."""
        scene = self.scene
        if selection.result is not None:
            raise Unanswerable(f"There is no earlier result {selection.result}.")
        if selection.point:
            raise Unanswerable("Of a point, ask what is nearest to it, or within some distance of it.")
        absent_too |= selection.include_absent or any(map(_asks_for_absent, selection.where))
        rows = scene.rows(selection.ids) if selection.ids else np.arange(len(scene))
        if selection.any_of:
            either = np.concatenate([self.rows(part, absent_too or bool(selection.ids)) for part in selection.any_of])
            rows = rows[np.isin(rows, either)]
        elif not selection.ids and not absent_too:
            rows = rows[scene.present]
        if selection.categories:
            rows = rows[scene.in_categories(selection.categories)[rows]]
        if selection.excluding:
            rows = rows[~np.isin(rows, self.rows(selection.excluding))]
        tests = [self._test(condition, rows) for condition in selection.where]
        for relation in selection.relations:
            if relation.to.point and relation.kind == "within":
                linked = scene.from_point(rows, relation.to.point) <= relation.radius_m
            else:
                targets = self.reference(relation.to)
                linked = scene.related(rows, relation.kind, targets, relation.radius_m, relation.at_least)
            tests.append((linked != relation.negated, np.ones(len(rows), bool)))
        if tests:
            passed, known = np.array(tests).swapaxes(0, 1)
            if undecided := int(((passed | ~known).all(axis=0) & ~known.all(axis=0)).sum()):
                self.remark(f"The record cannot tell for {counted(undecided, 'other asset')}.")
            rows = rows[passed.all(axis=0)]
        return self._pick(rows, selection.pick) if selection.pick else rows

    def some(self, selection: Selection) -> Ints:
        if not len(rows := self.rows(selection)):
            raise Unanswerable(f"The inventory has no {selection_words(selection)}.")
        return rows

    def reference(self, selection: Selection) -> Ints:
        """ "Near a bin" is simply false without bins, but "near the tallest bin" then means nothing."""
        return self.some(selection) if selection.pick else self.rows(selection)

    def measure(self, rows: Ints, quantity: Quantity) -> Floats:
        """NaN where unknown. At least one is known."""
        if quantity.field in ("distance", "neighbours") and quantity.to:
            if quantity.field == "neighbours":
                return self.scene.neighbours(rows, self.rows(quantity.to), quantity.radius_m).astype(float)
            if quantity.to.point:
                return self.scene.from_point(rows, quantity.to.point)
            values = self.scene.nearest(rows, self.some(quantity.to))[0]
            values[np.isinf(values)] = np.nan
        else:
            values = self.scene.numbers(quantity.field)[rows]
            if unknown := int(np.isnan(values).sum()):
                self.remark(f"Left out: {counted(unknown, 'asset')} of unknown {spoken(quantity.field)}.")
        if np.isnan(values).all():
            raise self.unrecorded(quantity.field, rows)
        return values

    def unrecorded(self, field: str, rows: Ints) -> Unanswerable:
        assets = listed(self.scene.ids[rows].tolist()) if len(rows) <= 3 else "these assets"
        return Unanswerable(f"The inventory does not record the {spoken(field)} of {assets}.")

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def _pick(self, rows: Ints, pick: Pick) -> Ints:
        if not len(rows):
            return rows
        values = self.measure(rows, pick) * (1 if pick.order == "minimum" else -1)
        order = np.argsort(values, kind="stable")[: np.isfinite(values).sum()]
        chosen = order[pick.skip : pick.skip + pick.count]
        if pick.count == 1 and len(chosen):
            chosen = np.flatnonzero(values == values[chosen[0]])  # a tie has several answers
        return rows[chosen]

    def _test(self, condition: Condition, rows: Ints) -> tuple[Mask, Mask]:
        """Which rows pass, and for which the record can tell."""
        passed, known = np.zeros((2, len(rows)), bool)
        for part in _flattened(condition):
            part_known = self.scene.known(part.field)[rows]
            part_passed = self._holds(part)[rows] & part_known
            if part is not condition and part.negated:
                part_passed = part_known & ~part_passed
            passed, known = passed | part_passed, known | part_known
        if not (condition.values or condition.than or condition.number is not None):
            return passed != condition.negated, np.ones(len(rows), bool)
        if len(rows) and not known.any():
            raise self.unrecorded(condition.field, rows)
        return known & (passed != condition.negated), known

    def _holds(self, condition: Condition) -> Mask:
        scene, field = self.scene, condition.field
        if condition.number is not None:
            return compare(scene.numbers(field), condition.op, condition.number)
        if condition.than:
            others = self.some(condition.than)
            if scene.is_numeric(field):
                mean = float(np.nanmean(self.measure(others, Quantity(field=field))))
                holds = compare(scene.numbers(field), condition.op, mean)
            elif scene.known(field)[others].any():
                holds = np.isin(scene.labels(field).codes, scene.labels(field).codes[others])
            else:
                raise self.unrecorded(field, others)
            holds[others] &= len(others) > 1  # nothing is "the same colour as" itself
            return holds
        if not condition.values:
            return scene.known(field)
        labels, wanted = scene.labels(field), {value.casefold() for value in condition.values}
        hits = [not wanted.isdisjoint([name.casefold(), *split_value(name.casefold())]) for name in labels.names]
        possible = {
            value.casefold() for name in scene.schema.categories for value in scene.possible_values(name).get(field, [])
        }
        if not any(hits) and wanted.isdisjoint(possible):  # a count of 0 would pass for an answer
            raise Unanswerable(f"No {spoken(field)} is {condition.values[0]}. It can be {listed(labels.names)}.")
        return np.array([*hits, False])[labels.codes]


def compare(values: Floats | float, op: str, number: float) -> Mask:
    """Blind to the rounding of unit conversions."""
    return getattr(operator, op)(np.round(values, 9), round(number, 9))


def _flattened(condition: Condition) -> Iterator[Condition]:
    yield condition
    for alternative in condition.alternatives:
        yield from _flattened(alternative)


def _asks_for_absent(condition: Condition) -> bool:
    asked = {(part.field, value) for part in _flattened(condition) for value in part.values}
    return not condition.negated and not ABSENT.isdisjoint(asked)
