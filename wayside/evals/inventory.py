"""Scores an inventory. A hit has the category of a true asset and lies within 1 m of it, matched one to one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask, Strings
from wayside.core.assignment import assign
from wayside.core.errors import WaysideError
from wayside.core.records import Status
from wayside.core.tables import numbers, read_table, spelled_plainly
from wayside.evals import reporting
from wayside.evals.detection_protocol import Protocol
from wayside.evals.reporting import Panel, Report, Row
from wayside.evals.truth import Truth, read_truth, survey_folders, to_local
from wayside.survey.readers import read_survey
from wayside.survey.survey import Survey

Item = TypeVar("Item")

HIT_RADIUS_M = 1.0
WORST_SHOWN = 12
PLAN_RADIUS_M = 6.0


@dataclass(frozen=True)
class Outcome:
    """What became of each prediction and each true asset."""

    truth: Truth
    category: Strings
    position: Floats
    hit: Ints  # each prediction's true asset, or -1
    false: Mask  # scored, and no hit
    repeat: Mask  # false, but near enough to a true asset that another prediction took
    missed: Mask  # of the true assets

    @property
    def error_m(self) -> Floats:
        """NaN where a prediction is no hit."""
        errors, hits = np.full(len(self.hit), np.nan), self.hit >= 0
        errors[hits] = np.linalg.norm(self.position[hits] - self.truth.position[self.hit[hits]], axis=1)
        return errors


def score_assets(category: Strings, position: Floats, truth: Truth, radius_m: float = HIT_RADIUS_M) -> Outcome:
    """Makes as many hits as it can, and among those pairings takes the closest."""
    near = KDTree(position).sparse_distance_matrix(KDTree(truth.position), radius_m, output_type="ndarray")
    scored, wanted = truth.inside(position), truth.inside(truth.position) & ~truth.ignore
    near = near[(category[near["i"]] == truth.category[near["j"]]) & scored[near["i"]]]
    worth = 1000 - near["v"] / radius_m
    rivals = wanted[near["j"]]
    hits = near[rivals][assign(near["i"][rivals], near["j"][rivals], worth[rivals])]
    hit = np.full(len(position), -1)
    hit[hits["i"]] = hits["j"]
    spare = ~rivals & (hit[near["i"]] < 0)
    false = scored & (hit < 0)
    false[near["i"][spare][assign(near["i"][spare], near["j"][spare], worth[spare])]] = False
    repeat = false & np.isin(np.arange(len(position)), near["i"])
    return Outcome(truth, category, position, hit, false, repeat, wanted & ~np.isin(np.arange(len(wanted)), hit))


def tabulate(outcomes: Sequence[Outcome]) -> dict[str, Row]:
    """A row for each category and one for all, pooled over the outcomes."""
    category = np.concatenate([outcome.category for outcome in outcomes])
    error_m = np.concatenate([outcome.error_m for outcome in outcomes])
    false = np.concatenate([outcome.false for outcome in outcomes])
    repeat = np.concatenate([outcome.repeat for outcome in outcomes])
    missed = np.concatenate([outcome.truth.category[outcome.missed] for outcome in outcomes])
    exhaustive, hit = all(outcome.truth.exhaustive for outcome in outcomes), np.isfinite(error_m)

    def row(own: Mask, misses: int) -> Row:
        hits = int((own & hit).sum())
        predicted = hits + int((own & false).sum())
        rates = reporting.detection_rates(hits, predicted, hits + misses)
        return {
            "true": hits + misses,
            "predicted": predicted,
            "hits": hits,
            "repeats": int((own & repeat).sum()),
            **(rates if exhaustive else rates | {"precision": None, "f1": None}),
            "error_m": reporting.ratio(error_m[own & hit].sum(), hits),
        }

    names = sorted({*category[hit | false].tolist(), *missed.tolist()})
    rows = {name: row(category == name, int((missed == name).sum())) for name in names}
    return rows | {"all": row(np.ones(len(category), bool), len(missed))}


def evaluate_inventory(
    inventory: Path, survey_folder: Path, out: Path | None = None, protocol: Protocol = Protocol.IN_DOMAIN
) -> Report:
    """Scores `inventory`/assets.csv. With `out`, writes scores.json and worst.png there.

    For the folder of WHU-Infra3D's cities, `inventory` holds one inventory under each city's name.
    """
    outcomes, details, panels = {}, {}, []
    for folder in survey_folders([survey_folder]):
        survey = read_survey(folder)
        truth, own = read_truth(survey), inventory if folder == survey_folder else inventory / folder.name
        ids, category, position = _read_predictions(own / "assets.csv", survey)
        outcomes[survey.name] = outcome = score_assets(category, position, truth)
        details[survey.name] = samples(outcome, ids)
        panels.append(worst_panels(outcome, survey.positions))
    rows = tabulate(list(outcomes.values()))
    if protocol is Protocol.LEAVE_ONE_CITY_OUT:
        rows = {name: tabulate([outcome])["all"] for name, outcome in outcomes.items()} | {"all": rows["all"]}
    title = f"Inventory of {', '.join(outcomes)}, at {HIT_RADIUS_M:g} m"
    report = Report(title, rows, details, caveats(list(outcomes.values())))
    if out:
        reporting.save(report, out)
        reporting.save_pictures(out / "worst.png", in_turn(panels), PLAN_LEGEND)
    return report


def samples(outcome: Outcome, ids: Strings) -> dict[str, object]:
    """Every hit, false asset and miss by its id."""
    hits, true_ids = outcome.hit >= 0, outcome.truth.ids
    paired = zip(ids[hits], true_ids[outcome.hit[hits]], outcome.error_m[hits], strict=True)
    return {
        "hits": [{"id": found, "true_id": true, "error_m": error} for found, true, error in paired],
        "unmatched": ids[outcome.false],
        "missed": true_ids[outcome.missed],
    }


def caveats(outcomes: Sequence[Outcome]) -> list[str]:
    exhaustive = all(outcome.truth.exhaustive for outcome in outcomes)
    return [] if exhaustive else ["The true list is not exhaustive, so precision is not defined."]


def in_turn(lists: Sequence[Sequence[Item]]) -> list[Item]:
    """The first of each list, then the second of each, until the sheet is full."""
    return [items[place] for place in range(WORST_SHOWN) for items in lists if place < len(items)][:WORST_SHOWN]


def _read_predictions(path: Path, survey: Survey) -> tuple[Strings, Strings, Floats]:
    if not path.is_file():
        raise WaysideError(f"{path}: no such file. Give the folder that `wayside run` wrote.")
    table = read_table(path, ["id", "category", "x", "y", "z", "status"])
    status = table["status"].str.lower()
    if len(unknown := table.index[~status.isin(list(Status))]):
        raise WaysideError(f"{path}: line {unknown[0]} has an unknown status. Use {', '.join(Status)}.")
    table = table[status != Status.REJECTED]
    position = to_local(survey, numbers(table, ["x", "y", "z"], path))
    return table["id"].to_numpy(str), table["category"].map(spelled_plainly).to_numpy(str), position


PLAN_LEGEND = "Plans in metres about each error.  Green ring: true    red cross: found    grey: cameras"


def worst_panels(outcome: Outcome, cameras: Floats) -> list[Panel]:
    """Misses, false assets and the hits furthest out, in turn. Errors nearest the route come first."""
    truth, route, error_m = outcome.truth, KDTree(cameras), outcome.error_m

    def nearest_first(positions: Floats, chosen: Mask) -> Ints:
        return np.flatnonzero(chosen)[np.argsort(route.query(positions[chosen])[0])][:WORST_SHOWN]

    false = nearest_first(outcome.position, outcome.false & (truth.exhaustive | outcome.repeat))
    kinds = [
        [
            (f"missed {truth.category[row]} {truth.ids[row]}", truth.category[row], truth.position[row])
            for row in nearest_first(truth.position, outcome.missed)
        ],
        [(f"false {outcome.category[row]}", outcome.category[row], outcome.position[row]) for row in false],
        [
            (f"{outcome.category[row]} {error_m[row]:.2f} m out", outcome.category[row], outcome.position[row])
            for row in np.argsort(-error_m)[: min(WORST_SHOWN, (outcome.hit >= 0).sum())]
        ],
    ]
    return [
        (title, partial(_draw_plan, outcome, cameras, category, centre)) for title, category, centre in in_turn(kinds)
    ]


def _draw_plan(outcome: Outcome, cameras: Floats, category: str, centre: Floats, axes: Any) -> None:
    layers = [
        (cameras, {"marker": ".", "color": "grey"}),
        (outcome.truth.position[outcome.truth.category == category], {"marker": "o", "color": reporting.TRUE_COLOUR}),
        (outcome.position[outcome.category == category], {"marker": "x", "color": reporting.FOUND_COLOUR}),
    ]
    for points, style in layers:
        axes.plot(*(points - centre)[:, :2].T, linestyle="", fillstyle="none", markersize=8, **style)
    axes.set(xlim=(-PLAN_RADIUS_M, PLAN_RADIUS_M), ylim=(-PLAN_RADIUS_M, PLAN_RADIUS_M), aspect="equal")
