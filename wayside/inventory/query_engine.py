"""Answers a typed query from the scene graph."""

import numpy as np
import pandas as pd

from wayside.core.arrays import Ints
from wayside.inventory.query import (
    Aggregate,
    Compare,
    CountTest,
    Distance,
    Find,
    Group,
    Query,
    Result,
    Selection,
    Test,
    Unanswerable,
    Value,
)
from wayside.inventory.query_select import Selector, compare
from wayside.inventory.query_words import (
    MOST_NAMED,
    amount,
    counted,
    listed,
    quantity_words,
    query_words,
    selection_words,
    spoken,
)
from wayside.inventory.scene import Scene

STATISTICS = {"minimum": "min", "maximum": "max", "mean": "mean", "median": "median", "sum": "sum"}
COMPASS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"]

Found = tuple[str, Value, Ints]  # the text, the value and the answer's assets


def run_query(scene: Scene, query: Query) -> Result:
    """Raises Unanswerable where the data cannot tell."""
    engine = _Engine(scene)
    match query:
        case Find():
            text, value, rows = engine.find(query)
        case Test():
            text, value, rows = engine.test(query)
        case CountTest():
            text, value, rows = engine.count_test(query)
        case Group():
            text, value, rows = engine.group(query)
        case Aggregate():
            text, value, rows = engine.aggregate(query)
        case Distance():
            text, value, rows = engine.distance(query)
        case Compare():
            text, value, rows = engine.compare(query)
    ids = scene.ids[rows].tolist()
    return Result(
        text=" ".join([text, *engine.remarks]),
        value=round(value, 3) if isinstance(value, float) else value,
        asset_ids=ids,
        reading=query_words(query),
        subject=_subject(query, ids),
    )


def _subject(query: Query, ids: list[str]) -> Selection:
    if isinstance(query, Compare):
        return Selection(ids=ids) if ids else Selection(any_of=query.sides)
    narrowed = query.op in ("most_common", "least_common", "minimum", "maximum", "percentage", "fraction")
    return Selection(ids=ids) if ids and (narrowed or (isinstance(query, Distance) and not query.of.pick)) else query.of


class _Engine(Selector):
    def find(self, query: Find) -> Found:
        rows = self.rows(query.of)
        values: dict[str, Value] = {"count": len(rows), "exists": bool(len(rows))}
        if not len(rows):
            return "No, there are none." if query.op == "exists" else "There are none.", values.get(query.op), rows
        if query.op == "locate":
            places = "; ".join(self._place(row) for row in rows[:MOST_NAMED])
            return f"{self._summary(rows, query.of)} {places}.", None, rows
        return "Yes. " * (query.op == "exists") + self._summary(rows, query.of), values.get(query.op), rows

    def test(self, query: Test) -> Found:
        rows = self.some(query.of)
        # Without a pick, only these assets need judging, and the record must be able to tell for them.
        among = query.are.pick is None and not query.are.ids
        are = query.are.model_copy(update={"ids": self.scene.ids[rows].tolist()}) if among else query.are
        passed = rows[np.isin(rows, self.rows(are))]
        tally = f"{len(passed):,} of {counted(len(rows), self._noun(rows))}"
        if query.op != "all":
            share = len(passed) / len(rows)
            return (
                f"{share:.1%}: {tally}. {self._cited(passed)}".strip(),
                share * (100 if query.op == "percentage" else 1),
                passed,
            )
        if len(passed) == len(rows):
            return f"Yes: {self._named(rows)}.", True, rows
        if len(rows) == 1:
            return f"No, not {self._named(rows)}.", False, rows
        return f"No, {tally}. Not: {self._named(np.setdiff1d(rows, passed))}.", False, passed

    def count_test(self, query: CountTest) -> Found:
        rows = self.rows(query.of)
        holds = bool(compare(len(rows), query.test, query.number))
        return f"{'Yes' if holds else 'No'}. {self._summary(rows, query.of)}", holds, rows

    def group(self, query: Group) -> Found:
        lifecycle = query.field in ("status", "change") and query.op != "value"
        rows = self.rows(query.of, absent_too=True) if lifecycle else self.some(query.of)
        field, labels = query.field, self.scene.labels(query.field)
        codes = labels.codes[rows]
        if (codes < 0).all():
            raise self.unrecorded(field, rows)
        numeric = self.scene.is_numeric(field) and np.isfinite(self.scene.numbers(field)[rows][codes >= 0]).all()
        if query.op == "value" and (codes == codes[0]).all():
            value: Value = labels.names[codes[0]]
            if numeric and "-" not in str(value)[1:]:
                number = float(self.scene.numbers(field)[rows[0]])
                value = int(number) if number.is_integer() and not field.endswith("_m") else number
            shown = value if isinstance(value, str) else amount(float(value or 0), field)
            return f"The {spoken(field)} of {self._named(rows)} is {shown}.", value, rows
        if query.op == "value" and (numeric or len(rows) <= 3):
            each = [f"{self.scene.ids[row]}: {self._shown(row, field)}" for row in rows[:MOST_NAMED]]
            return f"{listed(each, len(rows))}.", None, rows
        counts = pd.Series(codes[codes >= 0]).value_counts()
        tally = ", ".join(f"{labels.names[code]} {count:,}" for code, count in counts.head(30).items())
        tally += f" and {counted(len(counts) - 30, 'rarer value')}" * (len(counts) > 30)
        tally += f", unknown {(codes < 0).sum():,}" * bool((codes < 0).any())
        if query.op in ("most_common", "least_common"):
            best = counts.index[counts == (counts.max() if query.op == "most_common" else counts.min())]
            names = [labels.names[code] for code in best]
            verdict = names[0] if len(names) == 1 else f"A tie of {listed(names)}"
            return (
                f"{verdict}. By {spoken(field)}: {tally}.",
                names[0] if len(names) == 1 else None,
                rows[np.isin(codes, best)],
            )
        if query.op == "count_distinct":
            return f"{counted(len(counts), 'value')} of {spoken(field)}: {tally}.", len(counts), rows
        return f"{counted(len(rows), self._noun(rows))} by {spoken(field)}: {tally}.", None, rows

    def aggregate(self, query: Aggregate) -> Found:
        rows = self.some(query.of)
        values = pd.Series(self.measure(rows, query), index=rows).dropna()
        title = f"The {query.op} {spoken(query.field)}"
        if query.by:
            labels = self.scene.labels(query.by)
            codes = labels.codes[values.index]
            groups = values[codes >= 0].groupby(codes[codes >= 0]).agg(STATISTICS[query.op])
            if groups.empty:
                raise self.unrecorded(query.by, rows)
            groups = groups.sort_values(ascending=query.best == "minimum")
            each = listed([f"{labels.names[code]} {amount(value, query.field)}" for code, value in groups.items()])
            text = f"{title} by {spoken(query.by)}: {each}."
            if query.best:
                return text, labels.names[groups.index[0]], values.index[codes == groups.index[0]].to_numpy()
            return text, None, values.index.to_numpy()
        value = float(values.agg(STATISTICS[query.op]))
        if query.op in ("minimum", "maximum"):
            values = values[values == value]
        rows = values.index.to_numpy()
        return f"{title} is {amount(value, query.field)}. {self._summary(rows)}", value, rows

    def distance(self, query: Distance) -> Found:
        if query.to.point and query.op == "distance":
            return self.aggregate(Aggregate(op="minimum", field="distance", of=query.of, to=query.to))
        rows, targets = self.some(query.of), self.some(query.to)
        distances_m, nearest = self.scene.nearest(rows, targets)
        best = int(distances_m.argmin())
        if np.isinf(distances_m[best]):
            raise Unanswerable("A distance needs two different assets.")
        pair = np.array([rows[best], nearest[best]])
        east_m, north_m = self.scene.xy[pair[0]] - self.scene.xy[pair[1]]
        direction = COMPASS[round(np.degrees(np.arctan2(east_m, north_m)) / 45) % 8]
        first, second = self.scene.ids[pair]
        text = f"{first} is {amount(distances_m[best], 'distance')} {direction} of {second}."
        # An asset that the question names, or that another was found from, is only a reference.
        found = [not query.of.ids, not query.to.ids and not (query.of.pick and query.of.pick.to == query.to)]
        answer = pair[found] if any(found) else pair
        return text, float(distances_m[best]) if query.op == "distance" else direction, answer

    def compare(self, query: Compare) -> Found:
        sides = [self._side(query, side) for side in query.sides]
        values = np.array([value for value, _ in sides])
        names = [self._label(side, query.sides, rows) for side, (_, rows) in zip(query.sides, sides, strict=True)]
        each = "; ".join(f"{name} {amount(value, query.field)}" for name, value in zip(names, values, strict=True))
        detail = f"By {quantity_words(query)}: {each}."
        best = int(values.argmin() if query.test in ("lt", "le") else values.argmax())
        tied = (values == values[best]).sum() > 1
        winners = np.array([], int) if tied else sides[best][1]
        if query.op == "whether":
            holds = all(compare(values[0], query.test, value) for value in values[1:])
            return f"{'Yes' if holds else 'No'}. {detail}", holds, winners
        if query.op == "difference":
            gap = float(abs(values[0] - values[1]))
            text = f"The difference is {amount(gap, query.field)}. {detail}"
            return text, int(gap) if query.field == "count" else gap, np.union1d(sides[0][1], sides[1][1])
        if tied:
            return f"They are equal. {detail}", "equal", winners
        return f"{names[best]}. {detail} {self._cited(winners)}".strip(), names[best], winners

    def _side(self, query: Compare, side: Selection) -> tuple[float, Ints]:
        if query.field == "count":
            rows = self.rows(side)
            return len(rows), rows
        rows = self.some(side)
        values = self.measure(rows, query)
        if query.field == "distance":
            return float(np.nanmin(values)), rows[[np.nanargmin(values)]]
        if len(rows) > 1:
            self.remark("For several assets, this is the mean.")
        return float(np.nanmean(values)), rows

    def _label(self, side: Selection, sides: list[Selection], rows: Ints) -> str:
        """What sets one side of a comparison apart from the others."""
        if (side.ids or side.pick) and len(rows) == 1:
            return str(self.scene.ids[rows[0]])
        if side.categories and sum(other.categories == side.categories for other in sides) == 1:
            held = [name for name in side.categories if name in self.scene.categories] or side.categories
            return " or ".join(held)
        places = [
            link.to.ids[0]
            for link in side.relations
            if link.to.ids and any(link not in other.relations for other in sides)
        ]
        if places:
            return places[0]
        own = [test for test in side.where if test.values and any(test not in other.where for other in sides)]
        return " ".join(test.values[0] for test in own) or selection_words(side)

    def _summary(self, rows: Ints, selection: Selection | None = None) -> str:
        names = self.scene.ids[rows[:MOST_NAMED]].tolist()
        if selection and selection.pick:
            values = Selector(self.scene).measure(rows, selection.pick)
            names = [
                f"{name} ({amount(value, selection.pick.field)})" for name, value in zip(names, values, strict=False)
            ]
        return counted(len(rows), self._noun(rows)) + (f": {listed(names, len(rows))}." if names else ".")

    def _noun(self, rows: Ints) -> str:
        codes = np.unique(self.scene.labels("category").codes[rows])
        return spoken(self.scene.categories[codes[0]]) if len(codes) == 1 else "asset"

    def _named(self, rows: Ints) -> str:
        return listed(self.scene.ids[rows[:MOST_NAMED]].tolist(), len(rows))

    def _cited(self, rows: Ints) -> str:
        return f"Assets: {self._named(rows)}." if len(rows) else ""

    def _shown(self, row: int, field: str) -> str:
        labels, number = self.scene.labels(field), self.scene.numbers(field)[row]
        if labels.codes[row] < 0:
            return "unknown"
        return amount(number, field) if np.isfinite(number) else labels.names[labels.codes[row]]

    def _place(self, row: int) -> str:
        x, y, z = self.scene.crs.to_own(self.scene.xyz[row])
        place = f"{self.scene.ids[row]} is at x {round(x, 7):.10g}, y {round(y, 7):.10g}, z {z:.2f}"
        if "along_m" in self.scene.table:
            place += f", {self._shown(row, 'along_m')} along the drive on the {self._shown(row, 'side')}"
        return place
