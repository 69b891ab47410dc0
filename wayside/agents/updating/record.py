"""Stores a survey's results, all or nothing."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from wayside.agents.updating.comparison import Comparison, Known, compare
from wayside.agents.updating.differences import differences, read_in, with_earlier_findings
from wayside.agents.updating.newcomers import unlikely_newcomers
from wayside.agents.updating.pairing import Places, same_place, systematic_offsets
from wayside.agents.updating.systems import share_system
from wayside.core.errors import WaysideError
from wayside.core.records import Asset, Change, Finding, Status
from wayside.inventory.entries import HistoryEntry, SurveyEntry
from wayside.inventory.ledger import Ledger, writing
from wayside.inventory.store import AssetState, Inventory
from wayside.knowledge_base.schema import Schema
from wayside.survey.survey import Survey
from wayside.survey.tiles import Cloud


def record_survey(
    out: Path,
    survey: Survey,
    fingerprint: str,
    assets: Sequence[Asset],
    cloud: Cloud | None,
    schema: Schema,
    models: Mapping[str, str],
    notes: Sequence[str] = (),
    replace: bool = False,
) -> Inventory:
    """Adds a survey to the inventory in `out`, giving its assets lasting ids.

    A survey that is stored already changes nothing, unless it is the last and its results differ: then it is replaced,
    as any last survey is with `replace`. Findings are compared only between surveys with equal `models`.
    """
    inventory, (digest, found, briefs) = Inventory(out, create=True), _summary(assets, models)
    with writing(inventory) as ledger:
        earlier = ledger.inventory.surveys()
        same = next((entry for entry in earlier if entry.fingerprint == fingerprint), None)
        if same and (same is not earlier[-1] or same.results_digest == digest):
            return inventory
        if earlier:
            schema = ledger.inventory.schema.updated(schema)
        withdrawn = _Withdrawn()
        if same or (replace and earlier and earlier[-1].kind == "survey"):
            withdrawn = _withdraw(ledger, earlier.pop().number)
        entry = SurveyEntry(
            number=len(earlier) + 1,
            name=survey.name,
            date=survey.date,
            fingerprint=fingerprint,
            results_digest=digest,
            folder=str(survey.folder.resolve()),
            crs=share_system(ledger, survey),
            models=dict(models),
            notes=list(notes),
        )
        taken = set(withdrawn.known.ids)
        known = Known.of(ledger.inventory.states([i for i in ledger.inventory.ids() if i not in taken], boxes=False))
        comparison = compare(ledger.inventory, known, assets, found, survey, cloud, schema)
        latest = earlier[-1].date if earlier else None
        if comparison.partner and survey.date and latest and survey.date < latest:
            raise WaysideError(
                f"{survey.folder}: is dated {survey.date}, before the inventory's last survey ({latest}), so every "
                "change would read backwards. Run them in order into a new --out, or correct its date."
            )
        if len(assets):
            entry.offset_m = tuple(np.median(comparison.offsets, axis=0).round(3).tolist())
        entry.notes += _remarks(entry, earlier, comparison, cloud)
        ledger.put_survey(entry, schema)
        ledger.add_frames(entry.number, _frames(survey))
        chronicle = _Chronicle(ledger, [*earlier, entry], schema, known, withdrawn)
        ledger.put_history(chronicle.entries(assets, briefs, comparison))
    return inventory


@dataclass
class _Withdrawn:
    """The assets that only a replaced survey knew. Its successor takes over their ids."""

    known: Known = field(default_factory=lambda: Known.of([]))
    corrected: dict[str, Asset] = field(default_factory=dict)

    def ids_for(self, comparison: Comparison) -> dict[int, str]:
        if not self.known.ids:
            return {}
        new = comparison.places.without([*comparison.partner, *comparison.dropped])
        new = new.less(systematic_offsets(self.known.places, new))
        return {each: self.known.ids[other] for each, other in same_place(self.known.places, new).items()}


def _withdraw(ledger: Ledger, number: int) -> _Withdrawn:
    inventory = ledger.inventory
    own = inventory.first_seen_in(number)
    touched = {name for each in inventory.corrections() for name in (each.asset_id, each.into)}
    corrected = {state.found.id: state.found for state in inventory.states(filter(touched.__contains__, own))}
    withdrawn = _Withdrawn(Known.of(inventory.states(own, boxes=False)), corrected)
    ledger.remove_last_survey()
    return withdrawn


class _Brief(NamedTuple):
    id: str
    category: str
    rejected: bool


@dataclass
class _Chronicle:
    """Turns a comparison into each asset's entry in the history."""

    ledger: Ledger
    surveys: list[SurveyEntry]  # the last is the one being stored
    schema: Schema
    known: Known
    withdrawn: _Withdrawn

    def entries(
        self, assets: Sequence[Asset], briefs: Sequence[_Brief], comparison: Comparison
    ) -> Iterator[HistoryEntry]:
        ids = self._lasting_ids(self.withdrawn.ids_for(comparison), briefs, comparison)
        renamed = {briefs[number].id: lasting for number, lasting in ids.items()}
        paired = sorted(comparison.partner)
        earlier = self.ledger.inventory.states([ids[number] for number in paired], boxes=False)
        listed = self.known.places.xyz[~self.known.places.surveyed]  # a register has no route
        covered = [listed, *(self.ledger.inventory.route(entry.number) for entry in self.surveys[:-1])]
        unlikely = unlikely_newcomers(assets, comparison.partner, np.concatenate(covered))
        for number, lasting in ids.items():
            asset = _as_stored(assets[number], lasting, comparison.offsets[number].tolist(), renamed)
            if number in unlikely:
                asset.status, asset.checks = Status.REJECTED, [*asset.checks, unlikely[number]]
            if number in comparison.partner:
                yield self._found_again(next(earlier), asset, moved=number in comparison.moved)
            elif number in comparison.overlooked:
                reason = "It is new to the inventory, but an earlier survey saw its shape here and overlooked it."
                yield self._entry(lasting, Change.UNCHANGED, [reason], asset)
            else:
                yield self._entry(lasting, Change.NEW, [], asset)

        for number in sorted(set(range(len(self.known.ids))) - set(comparison.partner.values())):
            absence = comparison.absences.get(number)
            gone = number in self.known.missing or (absence and absence.gone)
            reasons = [absence.reason] if absence else []
            yield self._entry(self.known.ids[number], Change.MISSING if gone else Change.NOT_SEEN, reasons)
        for asset_id in sorted(self.withdrawn.corrected.keys() - ids.values()):
            reason = "The rerun did not find it; it stays because a person has reviewed it."
            yield self._entry(asset_id, Change.NOT_SEEN, [reason], self.withdrawn.corrected[asset_id])

    def _lasting_ids(self, ids: dict[int, str], assets: Sequence[_Brief], comparison: Comparison) -> dict[int, str]:
        ids |= {number: self.known.ids[other] for number, other in comparison.partner.items()}
        fresh = [number for number in range(len(assets)) if number not in ids and number not in comparison.dropped]
        # Believed assets are numbered first, so that the ids people use run without gaps.
        for number in sorted(fresh, key=lambda number: assets[number].rejected):
            ids[number] = self.ledger.new_id(assets[number].category, self.schema)
        return dict(sorted(ids.items()))

    def _found_again(self, was: AssetState, asset: Asset, *, moved: bool) -> HistoryEntry:
        def comparable(finding: Finding) -> bool:
            source = self.surveys[read_in(finding, was.seen_in) - 1]
            return source.kind == "register" or source.models == self.surveys[-1].models

        reasons = differences(was.found, asset, self.schema, comparable)
        if was.found.category == asset.category:
            asset.attributes = with_earlier_findings(was.found, asset, was.seen_in, self.schema)
        if moved:
            distance_m = math.dist(was.current.position[:2], asset.position[:2])
            return self._entry(asset.id, Change.MOVED, [f"It stands {distance_m:.1f} m from its old place."], asset)
        if was.found.change == Change.MISSING:
            return self._entry(asset.id, Change.NEW, ["It was missing, and is back."], asset)
        if was.current.status == Status.REJECTED != asset.status and not was.corrected:
            return self._entry(asset.id, Change.UNCHANGED, ["An earlier survey found it too, but doubted it."], asset)
        return self._entry(asset.id, Change.CHANGED if reasons else Change.UNCHANGED, reasons, asset)

    def _entry(self, asset_id: str, change: Change, reasons: list[str], asset: Asset | None = None) -> HistoryEntry:
        stated = change if len(self.surveys) > 1 else None
        if asset:
            asset.change = stated
        return HistoryEntry(survey=len(self.surveys), asset_id=asset_id, change=stated, reasons=reasons, asset=asset)


def _as_stored(asset: Asset, lasting_id: str, offset: list[float], renamed: Mapping[str, str]) -> Asset:
    """A copy under its lasting id, in the inventory's frame, without the numbers that JSON cannot hold."""
    finite = asset.covariance_m2 and math.isfinite(sum(map(sum, asset.covariance_m2)))
    return asset.model_copy(
        update={
            "id": lasting_id,
            "position": tuple(axis - shift for axis, shift in zip(asset.position, offset, strict=True)),
            "covariance_m2": asset.covariance_m2 if finite else None,
            "measurements": {name: each for name, each in asset.measurements.items() if math.isfinite(each.value)},
            "requests": [
                request.model_copy(update={"subject": renamed.get(request.subject or "", request.subject)})
                for request in asset.requests
            ],
        }
    )


def _remarks(
    entry: SurveyEntry, earlier: Sequence[SurveyEntry], comparison: Comparison, cloud: Cloud | None
) -> Iterator[str]:
    if not earlier:
        return
    last = earlier[-1]
    if math.hypot(*entry.offset_m) >= 0.05:
        yield "An offset of ({:.2f}, {:.2f}, {:.2f}) m from the inventory was taken off.".format(*entry.offset_m)
    if not comparison.partner:
        yield "No asset of this survey matches the inventory. If it covers the same streets, check its coordinates."
    if cloud is None:
        yield "With no cloud to show that a place is empty, assets that were not found are not_seen, never missing."
    if last.kind == "survey" and last.models != entry.models:
        yield "The models differ from the last survey's, so only position and lean were compared."


def _summary(assets: Sequence[Asset], models: Mapping[str, str]) -> tuple[str, Places, list[_Brief]]:
    """A digest of the results, and what pairing and naming need, from one pass: the assets may be read from disk."""
    digest, briefs = hashlib.sha256(json.dumps(sorted(models.items())).encode()), []

    def noted(asset: Asset) -> Asset:
        digest.update(asset.model_dump_json().encode())
        briefs.append(_Brief(asset.id, asset.category, asset.status == Status.REJECTED))
        return asset

    places = Places.of_survey(map(noted, assets))
    return digest.hexdigest(), places, briefs


def _frames(survey: Survey) -> pd.DataFrame:
    width, height = np.array([(camera.width, camera.height) for camera in survey.cameras])[survey.camera_index].T
    x, y, z = (survey.positions + survey.origin).T
    return pd.DataFrame(
        {"image": survey.images, "width": width, "height": height, "station": survey.station, "x": x, "y": y, "z": z}
    )
