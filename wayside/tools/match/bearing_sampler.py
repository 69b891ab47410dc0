"""Draws groupings of bearings, with a place for each group, as often as each is probable."""

from dataclasses import dataclass
from functools import cached_property
from random import Random

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Ints
from wayside.tools.match.evidence import CLUTTER_SHARE
from wayside.tools.ray_fit import FREEDOM, log_student
from wayside.tools.sightings import wrapped

Group = tuple[int, ...]

NEAREST_M, FURTHEST_M = 1.5, 35.0
SEEN_SHARE, HALF_SEEN_M = 0.7, 15.0  # of assets near a camera, and the distance at which that share has halved
PLACES = 512  # tried along and across each ray, to integrate over where its asset is


@dataclass(frozen=True)
class Bearings:
    camera_xy: Floats
    azimuth: Floats  # anticlockwise from +x
    log_depth: Floats | None


@dataclass(frozen=True)
class BearingNoise:
    """By default that of street-level imagery: a consumer receiver and compass, and depth judged from one image."""

    position_m: float = 0.7
    angle_deg: float = 2.0
    # Wide, since such a depth errs the same way in every view of an asset. It should rule out, not place.
    depth_log_sigma: float = 0.5

    def variance(self, distance_m: Floats) -> Floats:
        return np.radians(self.angle_deg) ** 2 + (self.position_m / distance_m) ** 2

    def log_density(self, rays: Bearings, ray: Ints, place: Floats) -> tuple[Floats, Floats]:
        """Of each ray if it shows an asset at `place`, and how far away that is."""
        offset = place - rays.camera_xy[ray]
        distance_m = np.linalg.norm(offset, axis=-1).clip(NEAREST_M)
        error = wrapped(np.arctan2(offset[..., 1], offset[..., 0]) - rays.azimuth[ray])
        log_density = log_student(error, self.variance(distance_m))
        if rays.log_depth is not None:
            log_density += log_student(rays.log_depth[ray] - np.log(distance_m), np.square(self.depth_log_sigma))
        return log_density, distance_m


def seen_share(distance_m: Floats) -> Floats:
    return SEEN_SHARE / (1 + (distance_m / HALF_SEEN_M) ** 4)


class Sampler:
    """A Gibbs sampler that moves one ray at a time. Places are integrated out, so a move needs no fit."""

    def __init__(self, rays: Bearings, noise: BearingNoise) -> None:
        self.rays, self.noise = rays, noise
        self.cameras, self.camera = np.unique(rays.camera_xy, axis=0, return_inverse=True)
        self.places: list[Floats] = []
        self.partners: list[dict[int, int]] = []  # the rays that each ray meets, with their rows in its gains
        self._prior: list[Floats] = []
        self._gains: list[Floats] = []
        self._odds: dict[Group, float] = {}
        ray_tree, camera_tree = KDTree(rays.camera_xy), KDTree(self.cameras)
        for ray, origin in enumerate(rays.camera_xy):
            near = np.array(ray_tree.query_ball_point(origin, 2 * FURTHEST_M, return_sorted=True))
            self._prepare(ray, near, self.cameras[camera_tree.query_ball_point(origin, 2 * FURTHEST_M)])

    @cached_property
    def _log_clutter(self) -> Floats:
        """The density of false rays at each ray."""
        rays = self.rays
        log_density = np.log(CLUTTER_SHARE * len(self.camera) / len(self.cameras) / (2 * np.pi))
        if rays.log_depth is None:
            return np.full(len(self.camera), log_density)
        return log_density + stats.norm.logpdf(rays.log_depth, rays.log_depth.mean(), max(rays.log_depth.std(), 0.3))

    @cached_property
    def _lattice(self) -> tuple[Floats, Floats, Floats]:
        """Distances, errors of bearing, and the ground in square metres that each such place stands for."""
        along, across = (stats.qmc.Sobol(2, scramble=False).random(PLACES) + 0.5 / PLACES).T
        distance_m = NEAREST_M * (FURTHEST_M / NEAREST_M) ** along
        error = stats.t(FREEDOM, scale=np.sqrt(self.noise.variance(distance_m)))
        turn = error.ppf(across)
        return distance_m, turn, distance_m**2 * np.log(FURTHEST_M / NEAREST_M) / error.pdf(turn) / PLACES

    def _prepare(self, ray: int, near: Ints, cameras: Floats) -> None:
        distance_m, turn, area_m2 = self._lattice
        azimuth = self.rays.azimuth[ray] + turn
        places = self.rays.camera_xy[ray] + distance_m[:, None] * np.column_stack([np.cos(azimuth), np.sin(azimuth)])
        # The true rays of one camera, over the ground that it sees: the integral of `seen_share`.
        assets_per_m2 = (1 - CLUTTER_SHARE) * len(self.camera) / len(self.cameras)
        assets_per_m2 /= SEEN_SHARE * (np.pi * HALF_SEEN_M) ** 2 / 2
        unseen = (1 - seen_share(np.linalg.norm(places - cameras[:, None], axis=-1))).prod(axis=0)
        log_density, away_m = self.noise.log_density(self.rays, near[:, None], places)
        gains = np.exp(log_density - self._log_clutter[near, None]) / (1 / seen_share(away_m) - 1)
        prior = assets_per_m2 * area_m2 * unseen
        alone = prior * gains[near == ray][0]
        meets = (gains @ alone > 0.02 * alone.sum()) & (self.camera[near] != self.camera[ray]) | (near == ray)
        self.places.append(places)
        self.partners.append({partner: row for row, partner in enumerate(near[meets].tolist())})
        self._prior.append(prior)
        self._gains.append(gains[meets].astype(np.float32))

    def weights(self, group: Group) -> Floats:
        """The odds of an asset with just these rays, at each of the first ray's places, against all being false."""
        rows = [self.partners[group[0]].get(ray) for ray in group]
        if None in rows or len({self.camera[ray] for ray in group}) < len(group):
            return np.zeros(PLACES)
        return self._prior[group[0]] * self._gains[group[0]][np.array(rows)].prod(axis=0, dtype=float)

    def odds(self, group: Group) -> float:
        """A ray on its own may also be false."""
        if group not in self._odds:
            self._odds[group] = float(self.weights(group).sum()) + (len(group) == 1)
        return self._odds[group]

    def sweep(self, groups: list[Group], random: Random) -> None:
        """Draws each ray's group anew. `groups` holds the group of each ray."""
        for ray in range(len(groups)):
            rest = tuple(other for other in groups[ray] if other != ray)
            if rest and not self.odds(rest):
                continue
            for other in rest:
                groups[other] = rest
            hosts = sorted({groups[other] for other in self.partners[ray] if other != ray} | {rest} - {()})
            choices = [(ray,), *(tuple(sorted((*host, ray))) for host in hosts)]
            odds = [self.odds((ray,))]
            odds += [self.odds(new) / (self.odds(host) or np.inf) for new, host in zip(choices[1:], hosts, strict=True)]
            (chosen,) = random.choices(choices, odds)
            for other in chosen:
                groups[other] = chosen
