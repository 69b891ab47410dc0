"""What differs between two sightings of one asset."""

import math
from collections.abc import Callable, Iterator

from wayside.core.records import Asset, Finding
from wayside.knowledge_base.schema import Schema, split_value

LEAST_LEAN_CHANGE_DEG = 3.0
LEAST_LEAN_CHANGE_SHARE = 1 / 3  # a steep lean is measured less well than its standard error says
SURE_ENOUGH_FOR_CHANGE = 0.85
MOST_HEIGHT_RATIO = 1.3  # between two sightings of one moved asset
CARRIED = "survey "  # begins the source of a finding kept from an earlier survey, such as "survey 2"


def read_in(finding: Finding, seen_in: int) -> int:
    """The number of the survey that made a finding of an asset last seen in `seen_in`."""
    carried = (int(source.removeprefix(CARRIED)) for source in finding.sources if source.startswith(CARRIED))
    return next(carried, seen_in)


def differences(old: Asset, new: Asset, schema: Schema, comparable: Callable[[Finding], bool]) -> list[str]:
    """Real changes, in words. `comparable` says whether an old finding came from the models that made the new."""
    reasons = []
    before, now = old.measurements.get("lean_deg"), new.measurements.get("lean_deg")
    if before and now:
        noise_deg = math.hypot(before.sigma or 0, now.sigma or 0)
        least_deg = max(LEAST_LEAN_CHANGE_DEG, 3 * noise_deg, LEAST_LEAN_CHANGE_SHARE * min(before.value, now.value))
        if abs(now.value - before.value) > least_deg:
            reasons.append(f"Its lean went from {before.value:.1f}° to {now.value:.1f}°.")
    for name, was, found in _disagreements(old, new, schema):
        tilt = any(schema.defect(new.category, name, value) == "tilted" for value in (was.value, found.value))
        # Two measured leans have spoken already: either side of the limit, they may differ by very little.
        if comparable(was) and not (tilt and before and now):
            measured = f": its lean is {now.value:.1f}°" if tilt and now else ""
            reasons.append(f"Its {name} went from {was.value} to {found.value}{measured}.")
    for name, condition in schema.categories[new.category].conditions.items() if new.reference else ():
        earlier, today = ((each.attributes[name].value if name in each.attributes else None) for each in (old, new))
        if condition.defect and today == "yes" != earlier:
            reasons.append(f"Set beside an earlier picture, {condition.statement}.")
    return reasons


def could_be_moved(old: Asset, new: Asset, schema: Schema) -> bool:
    """Whether nothing about two sightings in different places shows them to be different objects."""
    before, now = old.measured("height_m"), new.measured("height_m")
    if before and now and abs(now - before) > 0.15 and max(before, now) > MOST_HEIGHT_RATIO * min(before, now):
        return False
    attributes = schema.categories[new.category].attributes
    return all(attributes[name].defects for name, _, _ in _disagreements(old, new, schema))


def _disagreements(old: Asset, new: Asset, schema: Schema) -> Iterator[tuple[str, Finding, Finding]]:
    if old.category != new.category:
        return
    for name, attribute in schema.categories[new.category].attributes.items():
        was, found = old.attributes.get(name), new.attributes.get(name)
        if attribute.passing or not (was and was.value and found and found.value):
            continue
        # "red" and "red+white" are one plate read more or less fully; a register may also use words of its own.
        shared = set(split_value(was.value)) & set(split_value(found.value))
        sure = min(was.confidence, found.confidence) >= SURE_ENOUGH_FOR_CHANGE
        if sure and not shared and attribute.accepts(was.value):
            yield name, was, found


def with_earlier_findings(old: Asset, new: Asset, seen_in: int, schema: Schema) -> dict[str, Finding]:
    """The new findings, and the old lasting ones where this survey could not tell."""
    findings = dict(new.attributes)
    attributes = schema.categories[new.category].attributes
    for name, was in old.attributes.items():
        passing = name in attributes and attributes[name].passing
        answered = name in findings and findings[name].value is not None
        if was.value and not passing and not answered:
            sources = dict.fromkeys([*was.sources, f"{CARRIED}{read_in(was, seen_in)}"])
            findings[name] = was.model_copy(update={"sources": list(sources)})
    return findings
