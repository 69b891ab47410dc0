"""Runs the finders over a cloud, and scores what they find."""

from collections.abc import Iterator

import numpy as np
import shapely

from wayside.core.arrays import Floats, Ints
from wayside.knowledge_base.schema import Schema
from wayside.survey.survey import Survey
from wayside.survey.tiles import Points
from wayside.tools.ground import Ground
from wayside.tools.propose import scores
from wayside.tools.propose.cuts import unstack
from wayside.tools.propose.parts import take_apart
from wayside.tools.propose.records import CROWNED, Pole, Proposal
from wayside.tools.propose.standing import Standing
from wayside.tools.propose.stems import find_stems
from wayside.tools.propose.structures import Structure, find_structures
from wayside.tools.propose.uprights import find_uprights
from wayside.tools.shapes import fit_box, is_plate
from wayside.tools.voxels import voxelise

REACH_M = 25.0  # from the route
LEAST_SCORE = 0.1
SURE_SCORE = 0.5
HALF_VEHICLE_M = 1.0


def propose(
    points: Points, ground: Ground, survey: Survey, schema: Schema, least_score: float = LEAST_SCORE
) -> list[Proposal]:
    """Everything within reach of the route that could be an asset. It errs towards too many."""
    cells, cell = voxelise(points.xyz[:, :2], 1.0)
    # The margin keeps the crown of a tree at the limit, without which its trunk would pass for a pole.
    near_route = survey.plan_tree.query(cells)[0] < REACH_M + 4
    found = propose_among(Standing(points, ground, near_route[cell]), schema)
    return [proposal for proposal in found if proposal.confidence >= least_score and _is_roadside(proposal, survey)]


def identify(proposals: list[Proposal]) -> list[Proposal]:
    """Those that the points support with no picture to confirm them. Each has its `category` and `confidence`."""
    return [proposal for proposal in proposals if proposal.confidence >= SURE_SCORE]


def propose_among(standing: Standing, schema: Schema) -> list[Proposal]:
    """Every shape found, however poorly it scores."""
    structures, loose, bulk = find_structures(standing, find_stems(standing))
    proposals = [proposal for structure in structures for proposal in _on_pole(standing, structure, schema)]
    taken = np.zeros(len(bulk), bool)
    for structure in structures:
        taken[structure.shaft] = taken[structure.load] = True
    for piece in loose:
        if len(piece) >= 15 and standing.over_m[piece].min() > 1.5:
            parts = unstack(standing.xyz, piece, np.empty(0))
            proposals += [_mounted(standing, part, None, schema, 0.45) for part in parts]
    return proposals + [_upright(standing, thing, alone, schema) for thing, alone in find_uprights(standing, taken)]


def _on_pole(standing: Standing, structure: Structure, schema: Schema) -> Iterator[Proposal]:
    pole, own, parts = take_apart(standing, structure)
    size_m = np.array([pole.arm_m + 2 * pole.radius_m, 2 * pole.radius_m, pole.height_m])
    fit = scores.shape_scores(schema, "pole", size_m, pole.height_m / 2, scores.pole_outlines(pole), 1)
    yield Proposal((pole.foot + pole.top) / 2, size_m, "pole", None, standing.rows(own), pole, fit)
    highest_z = -np.inf
    for part in parts:
        # On what may be a tree, only a clean plate is told from a bough.
        xyz = standing.xyz[part]
        clean = len(part) >= 25 and is_plate(xyz) and pole.distance_m(xyz).min() < pole.radius_m + 0.1
        doubtful = pole.crown >= CROWNED and not clean
        yield (mounted := _mounted(standing, part, pole, schema, 0.15 if doubtful else 1))
        if mounted.confidence >= LEAST_SCORE and len(part) >= 15:
            highest_z = max(highest_z, xyz[:, 2].max())
    head_z = pole.top[2] - np.clip(0.25 * pole.height_m, 0.5, 1.0)
    bare_top = highest_z < head_z + 0.3
    head = own[standing.xyz[own, 2] > head_z]
    if bare_top and pole.crown < CROWNED and not pole.has_lamp and pole.height_m < 6 and len(head) >= 8:
        # Nobody puts up a post for nothing: a narrow plate or head is lost in the noise of the shaft.
        yield _mounted(standing, head, pole, schema, 0.45)


def _mounted(standing: Standing, part: Ints, pole: Pole | None, schema: Schema, belief: float) -> Proposal:
    xyz = standing.xyz[part]
    box = fit_box(xyz)
    over_m = float(standing.ground.over(box.centre))
    fit = scores.shape_scores(
        schema,
        "mounted",
        box.size_m,
        over_m,
        scores.mounted_outlines(xyz, standing.is_dull(part)),
        belief * _seen(part),
    )
    facing_deg = box.facing_deg if is_plate(xyz) else None
    return Proposal(box.centre, box.size_m, "mounted", facing_deg, standing.rows(part), pole, fit)


def _upright(standing: Standing, thing: Ints, solitude: float, schema: Schema) -> Proposal:
    xyz, over_m = standing.xyz[thing], standing.over_m[thing]
    box = fit_box(xyz)
    size_m = np.append(box.size_m[:2], over_m.max())
    centre = np.append(box.centre[:2], standing.ground.height(box.centre) + size_m[2] / 2)
    belief = _seen(thing) * solitude
    fit = scores.shape_scores(schema, "upright", size_m, size_m[2] / 2, scores.upright_outlines(xyz, over_m), belief)
    return Proposal(centre, size_m, "upright", None, standing.rows(thing), None, fit)


def _seen(voxels: Ints) -> float:
    """A handful of points fits any shape."""
    return float(1 - np.exp(-len(voxels) / 12))


def _is_roadside(proposal: Proposal, survey: Survey) -> bool:
    """Within reach, and not standing where the vehicle itself drove, which only other traffic does."""
    frames = survey.frames_near(proposal.centre, REACH_M)
    if not len(frames) or proposal.form == "mounted":
        return bool(len(frames))
    stations, first = np.unique(survey.station[frames], return_index=True)
    places: Floats = survey.positions[frames[first], :2]
    steps = np.stack([places[:-1], places[1:]], axis=1)[np.diff(stations) == 1]
    return not shapely.dwithin(shapely.linestrings(steps), shapely.Point(proposal.centre[:2]), HALF_VEHICLE_M).any()
