"""Lays people's corrections over what a survey found."""

from collections.abc import Sequence

from wayside.core.records import Asset, Check, Finding, Status
from wayside.inventory.entries import Correction
from wayside.inventory.flat import PERSON, UNKNOWN
from wayside.knowledge_base.schema import Attribute, Schema


def corrected(asset: Asset, corrections: Sequence[Correction], schema: Schema, seen_in: int, moved_in: int) -> Asset:
    """`asset` is the record of survey `seen_in`; `moved_in` is the last survey to find it moved, or 0."""
    result = asset.model_copy(update={"attributes": dict(asset.attributes), "checks": list(asset.checks)})
    for correction in corrections:
        match correction.kind:
            case "accept" | "add":
                result.status = Status.VERIFIED
            case "reject" | "merge":
                result.status = Status.REJECTED
            case "position" if correction.position and correction.survey >= moved_in:
                result.position = correction.position
            case "category" if correction.category and correction.category != result.category:
                # Readings made for another category answer other questions, even where the names agree.
                result.category = correction.category
                result.attributes = {
                    name: finding
                    for name, finding in result.attributes.items()
                    if {PERSON, "register"} & set(finding.sources)
                }
            case "attribute" if correction.attribute:
                known = schema.categories[result.category].attribute(correction.attribute)
                _set_attribute(result, correction, known, asset.attributes.get(correction.attribute), seen_in)
        outcome = "fail" if correction.kind in ("reject", "merge") else "pass"
        result.checks.append(Check(name=PERSON, outcome=outcome, reason=in_words(correction)))
    return result


def _set_attribute(
    asset: Asset, correction: Correction, attribute: Attribute | None, reading: Finding | None, seen_in: int
) -> None:
    read_since = seen_in > correction.survey
    if read_since and attribute and attribute.passing:
        return  # a bin that someone saw empty last year says nothing about today
    finding = Finding(value=correction.value, confidence=1, best_guess=correction.value or UNKNOWN, sources=[PERSON])
    if read_since and reading and reading.value and reading.value not in (correction.value, correction.was):
        # The person's word stands, but must not hide damage done since: the new reading stays as a suspicion.
        finding.best_guess = reading.value
        reason = f"Since {correction.attribute} was corrected, survey {seen_in} has read it as {reading.value}."
        asset.checks.append(Check(name=PERSON, outcome="doubt", reason=reason))
    asset.attributes[str(correction.attribute)] = finding


def in_words(correction: Correction) -> str:
    done = {
        "accept": "Accepted",
        "reject": "Rejected",
        "add": "Added",
        "merge": f"Merged into {correction.into}",
        "position": "Position corrected",
        "category": f"Category set to {correction.category}",
        "attribute": f"{correction.attribute} set to {correction.value or UNKNOWN}",
    }[correction.kind]
    return f"{done} by {correction.who} on {correction.at.date()}. {correction.note}".strip()
