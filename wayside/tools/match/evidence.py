"""The log odds that boxes show an asset, against the odds that they are clutter.

A candidate's evidence is its own cost, which is negative, plus the gain of each box that it takes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from wayside.core.arrays import Floats, Ints
from wayside.core.groups import batches, best_rows, expand, join, maxima, sums, take
from wayside.tools.match.pairs import FURTHEST_M
from wayside.tools.ray_fit import NEAREST_M, Estimates, fit_variance, residuals
from wayside.tools.sightings import Scene, wrapped

CLUTTER_SHARE = 0.3  # of a frame's boxes: false, or of something that is seen only once
CLUTTER_SPAN = 2 * np.pi * 0.5 * 2.5  # of azimuth, slope and log size, over which those boxes fall
SEEN_SHARE = 0.65  # of the frames that look at an asset from close enough
MISS_COST = -np.log(1 - SEEN_SHARE)
SAME_PASS_M = 2 * FURTHEST_M  # of travel
REACH_M = (10.0, 60.0)  # the least and the most at which a detector finds a category
GATE_SIGMAS = 5.0
BATCH = 100_000


@dataclass(frozen=True)
class Links:
    """Boxes that candidates could take. The links of one candidate to one view share a slot, and only one may hold."""

    track: Ints
    slot: Ints
    box: Ints
    gain: Floats  # before the view's weight


def score_log_odds(score: Floats) -> Floats:
    """Limited, since detectors are not calibrated and repeat their mistakes from frame to frame."""
    score = score.clip(0.05, 0.8)
    return np.log(score / (1 - score))


def likeness(scene: Scene, first: Ints, second: Ints) -> Floats:
    """Log odds from appearance: how far a cosine stands above those of chance pairs of the same category."""
    appearance, kind = scene.appearance, scene.boxes.kind
    if appearance is None:
        raise ValueError("the visual cue needs each box's appearance")

    def cosines(one: Ints, other: Ints) -> Floats:
        parts = batches(np.full(len(one), appearance.shape[1]), 20 * BATCH)
        return np.concatenate([np.einsum("nd,nd->n", appearance[one[part]], appearance[other[part]]) for part in parts])

    order = np.argsort(kind, kind="stable")
    start, stop = np.searchsorted(kind[order], [kind, kind + 1])
    chance = np.random.default_rng(0).integers(start, stop)
    cosine, count = cosines(np.arange(len(kind)), order[chance]), len(scene.kinds.name)
    boxes = np.bincount(kind, minlength=count).clip(1)
    mean = sums(kind, cosine, count) / boxes
    sigma = np.sqrt(sums(kind, (cosine - mean[kind]) ** 2, count) / boxes) + 0.01
    # Look-alikes are common and a view from behind differs, so appearance never outweighs geometry.
    return ((cosines(first, second) - mean[kind[first]]) / sigma[kind[first]] - 0.5).clip(-2, 2)


@dataclass(frozen=True)
class Judge:
    scene: Scene

    @cached_property
    def _crowd(self) -> Ints:
        """How many boxes of its category share each box's frame."""
        return np.bincount(self.scene.view_and_kind)[self.scene.view_and_kind]

    @cached_property
    def _head_start(self) -> Floats:
        """The part of each box's gain that does not depend on the candidate."""
        boxes, views = self.scene.boxes, self.scene.views
        clutter = CLUTTER_SHARE * (self._crowd + 1) / CLUTTER_SPAN
        clutter *= np.sqrt(np.pi / views.half_field[boxes.view, 0])
        return np.log(SEEN_SHARE / clutter) + score_log_odds(boxes.score)

    @cached_property
    def _log_assets_per_m2(self) -> Floats:
        """The density of assets around each box: its view's true boxes, spread over the ground that they come from."""
        boxes, kinds = self.scene.boxes, self.scene.kinds
        log_distance = kinds.log_size[boxes.kind] - boxes.log_size
        count = np.bincount(boxes.kind)[boxes.kind]
        # Over an evenly filled disc, the mean log distance is a half under the log radius.
        reach_m = np.exp(sums(boxes.kind, log_distance, 0)[boxes.kind] / count + 0.5).clip(*REACH_M)
        area_m2 = self.scene.views.half_field[boxes.view, 0] * reach_m**2
        return np.log(self._crowd * (1 - CLUTTER_SHARE) / SEEN_SHARE / area_m2)

    @cached_property
    def _index(self) -> tuple[Floats, Ints, Floats]:
        """Boxes in order of view, category and azimuth, listed twice to span the seam; each list's loosest azimuth."""
        scene = self.scene
        places = self.scene.view_and_kind * 16.0 + scene.boxes.azimuth
        places = np.concatenate([places, places - np.copysign(2 * np.pi, scene.boxes.azimuth)])
        order, lists = np.argsort(places, kind="stable"), len(scene.views.stop) * len(scene.kinds.name)
        return (
            places[order],
            order % max(len(scene), 1),
            maxima(self.scene.view_and_kind, scene.variance_terms[0][0], lists, 0),
        )

    @cached_property
    def _reach_in_sizes(self) -> Floats:
        """For each view and category; 0 where it has no box."""
        reach = np.exp(GATE_SIGMAS * np.sqrt(self.scene.variance_terms[0][2]) + 0.1 - self.scene.boxes.log_size)
        return maxima(self.scene.view_and_kind, reach, len(self._index[2]), 0)

    def links(self, estimates: Estimates, *, doubting: bool) -> Links:
        """Every box that fits each candidate. `doubting` allows for the uncertainty of the candidate's own position."""
        covariance = np.linalg.inv(estimates.information) if doubting else None
        parts = [self._links(estimates, covariance, track, view) for track, view in self._sight_lines(estimates)]
        links = join(parts)
        opens = np.diff(links.track * len(self.scene.views.stop) + self.scene.boxes.view[links.box], prepend=-1) != 0
        links = replace(links, slot=np.cumsum(opens) - 1)
        return links if self.scene.appearance is None else self._with_appearance(links)

    def _with_appearance(self, links: Links) -> Links:
        """Compares each box with the one that fits its candidate best."""
        leaders = take(links, best_rows(links.track, links.gain))
        leader = leaders.box[np.searchsorted(leaders.track, links.track)]
        gain = links.gain + np.where(leader == links.box, 0, likeness(self.scene, leader, links.box))
        return take(replace(links, gain=gain), gain > 0)

    def gains(self, box: Ints, state: Floats) -> Floats:
        return residuals(self.scene, box, state).log_density() + self._head_start[box] + MISS_COST

    def costs(self, estimates: Estimates, track: Ints, box: Ints) -> Floats:
        """The odds of an asset within the fit's uncertainty, and of its being missed by every view within its reach.

        A box's gain pays its own view's miss back.
        """
        count = len(estimates)
        looks = sums(track, self.scene.weight[box], count) + self.misses(estimates, track, box, up_close=False)
        volume = 2 * np.log(2 * np.pi) - np.linalg.slogdet(estimates.information)[1] / 2
        log_density = sums(track, self._log_assets_per_m2[box], count) / np.bincount(track, minlength=count).clip(1)
        return log_density + estimates.log_prior + volume - MISS_COST * looks

    def misses(self, estimates: Estimates, track: Ints, box: Ints, *, up_close: bool) -> Floats:
        """The views that look at each candidate and have no box of it, from nearer than its furthest box.

        With `up_close`, from nearer than its nearest. Views of another pass are not held against it.
        """
        scene, views, count = self.scene, self.scene.views, len(estimates)
        distance_m = np.linalg.norm(estimates.state[track, :2] - scene.origins[box, :2], axis=1)
        reach_m = -maxima(track, -distance_m, count) if up_close else maxima(track, distance_m, count)
        nearest, passed_m, misses = best_rows(track, -distance_m), np.zeros(count), np.zeros(count)
        passed_m[track[nearest]] = views.travelled_m[scene.boxes.view[box[nearest]]]
        taken = np.sort(np.append(track * len(views.stop) + scene.boxes.view[box], count * len(views.stop)))
        for candidate, view in self._sight_lines(estimates):
            east, north, up = (estimates.state[candidate, :3] - views.position[view]).T
            away_m, key = np.sqrt(east**2 + north**2), candidate * len(views.stop) + view
            missed = (away_m < reach_m[candidate]) & (taken[np.searchsorted(taken, key)] != key)
            missed &= np.abs(views.travelled_m[view] - passed_m[candidate]) < SAME_PASS_M
            missed &= np.abs(wrapped(np.arctan2(north, east) - views.azimuth[view])) <= views.half_field[view, 0]
            missed &= np.abs(np.arctan2(up, away_m) - views.elevation[view]) <= views.half_field[view, 1]
            misses += sums(candidate[missed], scene.view_weight[view[missed]], count)
        return misses

    def _sight_lines(self, estimates: Estimates) -> Iterator[tuple[Ints, Ints]]:
        """Each candidate with each view near it, in batches, ordered by candidate."""
        tree = self.scene.view_tree
        anchors, anchor = np.unique(tree.query(estimates.state[:, :3])[1], return_inverse=True)
        lists = tree.query_ball_point(tree.data[anchors], FURTHEST_M, return_sorted=True)
        lengths = np.array([len(views) for views in lists], int)
        near, ends = np.fromiter(chain.from_iterable(lists), int), np.cumsum(lengths)
        for part in batches(lengths[anchor], BATCH):
            track, place = expand((ends - lengths)[anchor[part]], ends[anchor[part]])
            yield track + part.start, near[place]

    def _links(self, estimates: Estimates, covariance: Floats | None, track: Ints, view: Ints) -> Links:
        scene, (places, listed, loosest) = self.scene, self._index
        key = view * len(scene.kinds.name) + estimates.kind[track]
        east, north = (estimates.state[:, axis][track] - scene.views.position[:, axis][view] for axis in (0, 1))
        square_m2 = np.maximum(east**2 + north**2, NEAREST_M**2)
        # Past this distance a candidate would look far smaller than the view's smallest box.
        furthest_m = np.exp(estimates.state[:, 3])[track] * self._reach_in_sizes[key]
        near = np.flatnonzero(square_m2 < furthest_m**2)
        track, key, east, north, square_m2 = (each[near] for each in (track, key, east, north, square_m2))
        doubt = np.zeros(len(track))
        if covariance is not None:
            xx, xy, yy = (covariance[:, row, column][track] for row, column in ((0, 0), (0, 1), (1, 1)))
            doubt = (xx * north**2 - 2 * xy * east * north + yy * east**2).clip(0) / square_m2**2
        window = np.minimum(GATE_SIGMAS * np.sqrt(loosest[key] + doubt + scene.noise.position_m**2 / square_m2), 1)
        middle = key * 16.0 + np.arctan2(north, east)
        line, place = expand(np.searchsorted(places, middle - window), np.searchsorted(places, middle + window))
        track, box = track[line], listed[place]
        seen = residuals(scene, box, estimates.state.take(track, axis=0))
        if covariance is not None:
            seen = replace(seen, variance=seen.variance + fit_variance(seen, covariance, track))
        gain = seen.log_density() + self._head_start[box] + MISS_COST
        return take(Links(track, line, box, gain), (gain > 0) & (seen.squares()[0] < (GATE_SIGMAS + 1) ** 2))
