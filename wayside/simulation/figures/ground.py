"""The carriageway with its markings, the kerbs, the footways and the buildings behind them."""

from random import Random

import numpy as np

from wayside.core.arrays import Floats
from wayside.simulation.figures.materials import CONCRETE
from wayside.simulation.figures.mesh import Material, Mesh, merged, sheet
from wayside.simulation.figures.textures import facade, grain, paving
from wayside.simulation.road import FRONTAGE_M, KERB_M, LANE_M, RUN_OUT_M, Road

STOREY_M = 3.1
_WALLS = [(214, 202, 180), (158, 96, 74), (226, 222, 212), (176, 178, 176), (196, 164, 122), (132, 84, 70)]
_MARKING = Material((236, 236, 230), grain(0.04), retro=0.55)


def _strip(
    road: Road,
    from_m: float,
    to_m: float,
    edges_m: tuple[float, float],
    material: Material,
    lift_m: float = 0,
    repeat_m: float = 2,
) -> Mesh:
    along_m = np.linspace(from_m, to_m, int((to_m - from_m) / 2) + 2)
    grid = np.stack([road.ground(along_m, left_m) + np.array([0, 0, lift_m]) for left_m in edges_m])
    uv = np.stack([np.column_stack(np.broadcast_arrays(along_m, left_m)) for left_m in edges_m]) / repeat_m
    return sheet(grid, material, uv)


def ground(road: Road, seed: int) -> Mesh:
    random, ends_m = Random(f"ground {seed}"), (-RUN_OUT_M, road.length_m + RUN_OUT_M)
    tone = random.uniform(98, 120)
    surfaces = [
        (0, KERB_M, Material((tone, tone + 1, tone + 4), grain(0.035, 1.1)), 5),
        (KERB_M, KERB_M + 0.01, CONCRETE, 1),
        (KERB_M + 0.01, KERB_M + 0.2, CONCRETE, 1),
        (KERB_M + 0.2, FRONTAGE_M + 0.5, Material(random.choice([(178, 174, 166), (184, 170, 154)]), paving()), 2.4),
        (FRONTAGE_M + 0.5, 50, Material((100, 128, 72), grain(0.05)), 6),
    ]
    meshes = []
    for side in (1, -1):
        for inner_m, outer_m, material, repeat_m in surfaces:
            meshes.append(_strip(road, *ends_m, (side * inner_m, side * outer_m), material, repeat_m=repeat_m))
        meshes.append(_strip(road, *ends_m, (side * LANE_M, side * (LANE_M + 0.12)), _MARKING, 0.005))
        meshes.append(_buildings(road, side, random))
    meshes += [
        _strip(road, dash_m, dash_m + 3, (-0.06, 0.06), _MARKING, 0.006)
        for dash_m in np.arange(ends_m[0], ends_m[1] - 3, 9)
    ]
    for start_m in np.arange(random.uniform(0, 60), road.length_m, 170):
        meshes += [
            _strip(road, start_m, start_m + 3, (left_m, left_m + 0.5), _MARKING, 0.005)
            for left_m in (-3, -2, -1, 0.5, 1.5, 2.5)
        ]
    # Patches of newer asphalt, which a finder of manholes has to pass over.
    for start_m in np.arange(random.uniform(0, 30), road.length_m, 37):
        side, inner_m = random.choice((1, -1)), random.uniform(0.4, 2)
        patch = Material((tone - 16, tone - 15, tone - 12), grain(0.035, 1.1))
        meshes.append(
            _strip(
                road, start_m, start_m + random.uniform(1, 4), (side * inner_m, side * (inner_m + 1.2)), patch, 0.002
            )
        )
    return merged(meshes)


def _buildings(road: Road, side: int, random: Random) -> Mesh:
    meshes, start_m = [], -RUN_OUT_M
    while start_m < road.length_m + RUN_OUT_M - 20:
        bays, storeys, wall = random.randint(3, 6), random.randint(2, 4), random.choice(_WALLS)
        front_m, end_m = FRONTAGE_M + random.choice((0, 0.3, 0.3, 3)), start_m + 3.2 * bays
        along_m = np.array([start_m, end_m, end_m, start_m, start_m])
        plan = road.ground(along_m, side * (front_m + np.array([0, 0, 9.6, 9.6, 0])))
        plan[:, 2] = plan[:, 2].min() - 0.05
        bays_round = np.cumsum([0, bays, 3, bays, 3])
        meshes.append(_walls(plan, bays_round, 0, 1, Material(texture=facade(wall, random.random() < 0.5))))
        meshes.append(_walls(plan, bays_round, 1, storeys, Material(texture=facade(wall, False))))
        roof = plan[[[0, 1], [3, 2]]] + (0, 0, storeys * STOREY_M)
        meshes.append(sheet(roof, Material(random.choice([(104, 104, 108), (146, 96, 80)]))))
        start_m = end_m + random.choice((0.02, 0.02, 4, 8))
    return merged(meshes)


def _walls(plan: Floats, bays_round: Floats, from_storey: int, to_storey: int, material: Material) -> Mesh:
    grid = np.stack([plan + np.array([0, 0, storey * STOREY_M]) for storey in (from_storey, to_storey)])
    uv = np.stack([np.column_stack(np.broadcast_arrays(bays_round, -storey)) for storey in (from_storey, to_storey)])
    return sheet(grid, material, uv)
