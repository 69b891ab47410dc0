"""How likely two boxes are to show one asset. Each cue gives log odds, so above 0 means more likely than not."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from wayside.core.arrays import Floats
from wayside.core.errors import WaysideError
from wayside.tools.match.evidence import likeness, score_log_odds
from wayside.tools.match.pairs import Pairs
from wayside.tools.ray_fit import FREEDOM, level_under, states_at
from wayside.tools.sightings import Scene

Affinity = Callable[[Scene, Pairs], Floats]

EVEN_GAP_M = 0.3  # the gap between two rays at which the geometry cue is undecided
PERFECT_PAIR = 6.0  # the log odds of a pair that agrees in every way


def pair_features(scene: Scene, pairs: Pairs) -> tuple[Floats, Floats]:
    """Where each pair crosses, and (n, 4) its squared errors in sigmas: gap, sizes, plausible size and height."""
    kinds, kind = scene.kinds, scene.boxes.kind[pairs.first]
    state = states_at(scene, pairs.first, pairs.reach_m[:, 0])
    ground_z, ground_variance = level_under(scene, state[:, :3])
    lift_m = state[:, 2] - ground_z - kinds.lift_m[kind] - kinds.stands[kind] * np.exp(state[:, 3])
    far, _ = scene.variance_terms
    squares = [
        pairs.gap_sigmas**2,
        pairs.size_sigmas**2,
        (state[:, 3] - kinds.log_size[kind]) ** 2 / (kinds.log_size_sigma[kind] ** 2 + far[2][pairs.first]),
        lift_m**2 / (ground_variance + kinds.lift_sigma_m[kind] ** 2 + far[1][pairs.first] * pairs.reach_m[:, 0] ** 2),
    ]
    return state[:, :3], np.column_stack(squares)


def rays(scene: Scene, pairs: Pairs) -> Floats:
    """Rays, implied size, height over the ground, scores and, where it is given, appearance."""
    misfit = (FREEDOM + 1) / 2 * np.log1p(pair_features(scene, pairs)[1] / FREEDOM).sum(axis=1)
    odds = score_log_odds(scene.boxes.score)
    # A wide angle fixes the crossing well, which makes it a better start for a track.
    log_odds = PERFECT_PAIR - misfit + (odds[pairs.first] + odds[pairs.second]) / 2 + np.log(pairs.sine.clip(max=0.3))
    return log_odds if scene.appearance is None else log_odds + visual(scene, pairs)


def geometry(scene: Scene, pairs: Pairs) -> Floats:
    """The inverse distance between the rays."""
    return np.log(EVEN_GAP_M / pairs.gap_m.clip(1e-4))


def visual(scene: Scene, pairs: Pairs) -> Floats:
    """The cosine between the boxes' embeddings."""
    return likeness(scene, pairs.first, pairs.second)


CUES: dict[str, Affinity] = {"rays": rays, "geometry": geometry, "visual": visual}


def load_affinity(matcher: str) -> Affinity:
    """A cue by its name, or a learned matcher by its file."""
    if matcher in CUES:
        return CUES[matcher]
    if not Path(matcher).is_file():
        raise WaysideError(
            f"{matcher}: no such matcher. Give {', '.join(CUES)} or a file from `wayside train matcher`."
        )
    from wayside.models.matcher import load_matcher
    from wayside.tools.match.learned import LearnedAffinity

    return LearnedAffinity(load_matcher(Path(matcher)))
