"""What is wrong with an asset, how sure that is, and on what evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wayside.agents.decision.policy import Policy
from wayside.agents.updating.differences import read_in
from wayside.core.records import Change, Status
from wayside.inventory.flat import defects_of
from wayside.inventory.store import AssetState
from wayside.knowledge_base.schema import Schema, in_words


@dataclass(frozen=True)
class Problem:
    finding: str
    confidence: float
    sure: bool
    evidence: str
    survey: int  # the one that saw it


def problems(
    state: AssetState, change_reasons: Sequence[str], last_survey: int, schema: Schema, policy: Policy
) -> Iterator[Problem]:
    asset = state.current
    believed = asset.status == Status.VERIFIED
    doubt = "" if believed else " The asset itself awaits review."
    if asset.change in (Change.MISSING, Change.MOVED, Change.NEW):
        # It has been missing since the survey after the last that saw it, at the earliest.
        since = min(state.seen_in + 1, last_survey)
        evidence = " ".join(change_reasons) or f"An earlier survey found it {asset.change}."
        yield Problem(asset.change.value, asset.confidence, believed, evidence + doubt, since)
    if asset.change == Change.MISSING:
        return

    for defect, name, finding, answered in defects_of(asset, schema):
        attribute = schema.categories[asset.category].attribute(name)
        if asset.change == Change.NOT_SEEN and attribute and attribute.passing:
            continue
        survey = read_in(finding, state.seen_in)
        basis = f"{finding.confidence:.0%}; from {in_words(', '.join(finding.sources)) or 'the survey'}"
        if answered:
            evidence = f"Its {name} is recorded as {finding.value} ({basis})."
        elif finding.value:
            evidence = f"A person set {name} to {finding.value}, but a later survey reads {finding.best_guess}."
        else:
            evidence = f"Its {name} is unknown; the best guess is {finding.best_guess} ({basis})."
        if defect == "tilted" and (lean_deg := asset.measured("lean_deg")) is not None:
            evidence += f" It leans {lean_deg:.1f}°."
        sure = answered and believed and finding.confidence >= policy.sure_from and survey == state.seen_in
        yield Problem(defect, finding.confidence, sure, evidence + doubt, survey)

    for rule in policy.rules:
        if rule.names and rule.fits(asset):
            margins = dict(rule.margins(asset))
            clear = all((margin or 0) > 2 * (asset.measurements[name].sigma or 0) for name, margin in margins.items())
            limits = rule.above | rule.below
            evidence = " ".join(
                f"{name} is {asset.measured(name):.2f}; the policy's limit is {limits[name]:g}." for name in margins
            )
            yield Problem(rule.names, asset.confidence, believed and clear, evidence + doubt, state.seen_in)
