"""Gives each stem what hangs on it, and sets aside what is too bulky to be an asset: crowns, vehicles, walls."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints, Mask
from wayside.tools.propose.records import Pole
from wayside.tools.propose.standing import Standing
from wayside.tools.propose.stems import SLICE_M, shaft_voxels, unbroken_top
from wayside.tools.shapes import fit_box, is_plate, surrounded_share
from wayside.tools.voxels import cell_of, groups, voxelise

LINK_M = 0.3
PLAN_CELL_M = 0.25
GROUNDED_M = 0.45
LONGEST_ARM_M = 16.0
TALLEST_PLATE_M = 4.5
WIDEST_SPAN_M = 5.0  # between the posts of one plate


@dataclass(frozen=True)
class Structure:
    pole: Pole
    shaft: Ints
    load: Ints  # arms, and all that is mounted


def find_structures(standing: Standing, stems: list[Pole]) -> tuple[list[Structure], list[Ints], Mask]:
    """Also gives the pieces that hang in the air with no pole, and which voxels are bulk."""
    free = np.ones(len(standing.xyz), bool)
    for stem in stems:
        free[shaft_voxels(standing, stem)] = False
    rest = np.flatnonzero(free)
    bulk = np.zeros(len(free), bool)
    pieces = []
    for rows in groups(standing.clusters(rest, LINK_M)):
        piece = rest[rows]
        if _is_bulky(standing, piece):
            bulk[piece] = True
        elif standing.over_m[piece].min() > GROUNDED_M:
            pieces.append(piece)
    poles = [_ended(standing, stem, bulk) for stem in stems]
    shafts = [shaft_voxels(standing, pole) for pole in poles]
    owner = _owners(standing, pieces, poles, shafts, bulk)
    structures = []
    for number, (pole, shaft) in enumerate(zip(poles, shafts, strict=True)):
        carried = [pieces[place] for place in np.flatnonzero(owner == number)]
        load = np.concatenate([*carried, _plates_in_bulk(standing, pole, bulk)])
        structures.append(Structure(pole, shaft, load))
    _join_posts(standing, structures)
    return structures, [pieces[place] for place in np.flatnonzero(owner == -1)], bulk


def _join_posts(standing: Standing, structures: list[Structure]) -> None:
    """A wide plate on two posts was cut at both. All of it goes to the one that has its middle."""
    feet = np.array([structure.pole.foot for structure in structures]).reshape(-1, 3)
    for pair in sorted(KDTree(feet).query_pairs(WIDEST_SPAN_M)):
        for first, second in (pair, pair[::-1]):
            holder, other = structures[first], structures[second]
            xyz = standing.xyz[holder.load]
            met_z = xyz[other.pole.distance_m(xyz) < other.pole.radius_m + 0.1, 2]
            if len(met_z) < 8 or abs(met_z.max() - other.pole.top[2]) > 0.5 or not is_plate(xyz):
                continue
            behind = standing.xyz[other.shaft, 2] >= met_z.min()
            load = np.unique(np.concatenate([holder.load, other.load, other.shaft[behind]]))
            structures[first] = replace(holder, load=load)
            bare = replace(other.pole, top=other.pole.at(other.pole.foot[2] + SLICE_M))
            structures[second] = Structure(bare, other.shaft[~behind], load[:0])


def _is_bulky(standing: Standing, piece: Ints) -> bool:
    """Arms and plates are lines in plan, and heads are small. Walls are lines too, but they stand on the ground."""
    if len(piece) < 12:
        return False
    xyz = standing.xyz[piece]
    length_m = float(np.hypot(*np.ptp(xyz[:, :2], axis=0)))
    if standing.over_m[piece].min() < GROUNDED_M:
        return length_m > 1.5
    if length_m < 1.2:
        return False
    wide = [np.hypot(*np.ptp(xyz[rows, :2], axis=0)) > 1.2 for rows in groups(cell_of(xyz[:, 2], SLICE_M))]
    if sum(wide) * SLICE_M > TALLEST_PLATE_M:  # a wall whose foot is hidden
        return True
    cells = voxelise(xyz[:, :2], PLAN_CELL_M)[0]
    # A line of heads and arms has at most three cells abreast; a cell amid a crown has neighbours all round.
    amid = KDTree(cells).query_ball_point(cells, 3 * PLAN_CELL_M, return_length=True) >= 22
    return bool(amid.sum() >= 3 or length_m > 2 * LONGEST_ARM_M)


def _ended(standing: Standing, stem: Pole, bulk: Mask) -> Pole:
    """Ends a stem where it stops standing out from the foliage around it, and notes whether it bears a crown."""
    reach_m = stem.radius_m + 0.6
    near = shaft_voxels(standing, stem, reach_m)
    height_m = standing.xyz[near, 2] - stem.foot[2]
    level = cell_of(height_m.clip(0), 2 * SLICE_M)
    inside = stem.distance_m(standing.xyz[near]) <= stem.radius_m + 0.04
    by_chance = np.bincount(level, bulk[near] & ~inside) * ((stem.radius_m + 0.04) / reach_m) ** 2
    stands_out = np.bincount(level, inside) > 4 * by_chance + 2 * np.sqrt(by_chance)
    clear_m = height_m[inside & stands_out[level]]
    if len(clear_m):
        top_m = unbroken_top(clear_m, float(np.quantile(clear_m, 0.3)))
        stem = replace(stem, top=stem.at(stem.foot[2] + max(top_m, SLICE_M)))
    around = shaft_voxels(standing, stem, 2.5, above_m=1.5)
    around = around[(standing.xyz[around, 2] > stem.top[2] - 1.5) & (standing.over_m[around] > 1.5)]
    offset = standing.xyz[around] - stem.top
    outside = np.hypot(*offset[:, :2].T) > np.where(bulk[around], 0.4, 0.9)
    return replace(stem, crown=surrounded_share(offset[outside, :2]))


def _owners(standing: Standing, pieces: list[Ints], poles: list[Pole], shafts: list[Ints], bulk: Mask) -> Ints:
    """Each piece's pole, by the shortest hops: -1 for none, and -2 for a stray bit of some bulk."""
    owner = np.full(len(pieces), -1)
    if not pieces:
        return owner
    voxels = np.concatenate(pieces)
    piece_of = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    xyz = standing.xyz[voxels]
    # A vehicle's scanner sees little of what is overhead, so the hop that is allowed grows with height.
    hop_m = np.interp(standing.over_m[voxels], (4.0, 6.5), (0.45, 1.3))
    held = np.concatenate([*shafts, np.flatnonzero(bulk)])
    held_xyz = standing.xyz[held]
    held_by = np.repeat([*range(len(poles)), -2], [*map(len, shafts), bulk.sum()])
    feet = np.array([pole.foot[:2] for pole in poles]).reshape(-1, 2)
    best_m, best_owner = np.full(len(voxels), np.inf), np.full(len(voxels), -1)
    # Short hops go first, so that a piece falls to what it is most closely joined to.
    for share in (0.25, 0.5, 0.75, 1.0):
        while True:
            waiting = np.flatnonzero(owner[piece_of] == -1)
            if len(held_xyz):
                tree = KDTree(held_xyz, balanced_tree=False, compact_nodes=False)
                gap_m, nearest = tree.query(xyz[waiting], distance_upper_bound=hop_m.max())
                nearer = gap_m < best_m[waiting]
                best_m[waiting[nearer]], best_owner[waiting[nearer]] = gap_m[nearer], held_by[nearest[nearer]]
                held_xyz = held_xyz[:0]
            reached = waiting[best_m[waiting] <= share * hop_m[waiting]]
            if not len(reached):
                break
            reached = reached[np.argsort(best_m[reached], kind="stable")]
            taken, first = np.unique(piece_of[reached], return_index=True)
            owner[taken] = best_owner[reached[first]]
            fresh = np.isin(piece_of, taken)
            held_xyz, held_by = xyz[fresh], owner[piece_of[fresh]]
    for place in np.flatnonzero(owner >= 0):
        if _beyond_any_arm(standing.xyz[pieces[place]], feet[owner[place]], poles[owner[place]]):
            owner[place] = -1
    return owner


def _beyond_any_arm(xyz: Floats, foot_xy: Floats, pole: Pole) -> bool:
    return bool(np.hypot(*(xyz[:, :2] - foot_xy).T).min() > min(LONGEST_ARM_M, 2 * pole.height_m))


def _plates_in_bulk(standing: Standing, pole: Pole, bulk: Mask) -> Ints:
    """A plate that touches a crown or a hedge is still a dense, flat, upright patch against its pole."""
    near = shaft_voxels(standing, pole, pole.radius_m + 0.7, above_m=0.3)
    near = near[bulk[near] & (standing.over_m[near] > 1.0)]
    if len(near) < 20:
        return near[:0]
    xyz = standing.xyz[near]
    patches = xyz[KDTree(xyz).query(xyz, 16)[1]]
    patches -= patches.mean(axis=1, keepdims=True)
    variance, directions = np.linalg.eigh(np.einsum("nki,nkj->nij", patches, patches))
    flat = near[(variance[:, 0] < 0.12 * variance[:, 1]) & (np.abs(directions[:, 2, 0]) < 0.35)]
    found = [near[:0]]
    for rows in groups(standing.clusters(flat, 0.14)):
        if len(rows) >= 15:
            box = fit_box(standing.xyz[flat[rows]])
            out_m = pole.distance_m(standing.xyz[flat[rows]]) - pole.radius_m
            # A wall goes on past the limit of the search.
            if out_m.min() < 0.1 and out_m.max() < 0.62 and box.size_m[1] < 0.12 and box.size_m[2] > 0.25:
                found.append(near[(np.abs(box.local(xyz)) <= box.size_m / 2 + 0.03).all(axis=1)])
    return np.unique(np.concatenate(found))
