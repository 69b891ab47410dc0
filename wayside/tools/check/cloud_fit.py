"""Tests the poses against the cloud: that they lie in it, above its ground, and see what it holds."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from scipy.spatial import KDTree

from wayside.core.arrays import Floats, Mask
from wayside.survey.coordinates import Placement, Unit, in_degrees
from wayside.survey.survey import Survey
from wayside.survey.ties import Ties, clearly_more
from wayside.survey.tiles import Cloud
from wayside.tools.check.findings import Finding
from wayside.tools.check.guesses import Guess, moved, scale_of
from wayside.tools.check.orientation import looking_ahead
from wayside.tools.check.records import route

CAMERA_HEIGHT_M = (0.4, 4.5)
_USUAL_HEIGHT_M = 2.0
_GROUND_REACH_M = 6.0  # a scanner leaves a hole under a vehicle that stands still
_ON_CLOUD_M = 0.2
_STATIONS, _SIGHTS, _FEWEST_SIGHTS = 16, 120, 12


@dataclass(frozen=True)
class Fit:
    inside: float  # the share of stations with points around them
    heights_m: Floats  # of the camera over the ground, at a few of those
    sights: int  # things above the road that the rays place, seen from inside the cloud
    hits: int  # those of them that lie on the cloud

    @property
    def standing(self) -> float:
        """The share of the stations inside the cloud whose camera is at a believable height."""
        believable = (self.heights_m > CAMERA_HEIGHT_M[0]) & (self.heights_m < CAMERA_HEIGHT_M[1])
        return float(believable.mean()) if len(believable) else 0.0

    @property
    def confirmed(self) -> bool:
        return self.standing >= 0.5 and self.sights >= _FEWEST_SIGHTS and self.hits >= 0.3 * self.sights


class CloudTest:
    def __init__(self, survey: Survey, cloud: Cloud, ties: Ties | None) -> None:
        self._survey, self._cloud, self._ties = survey, cloud, ties
        self._cells, self._counts = cloud.density()
        self._tree = KDTree(self._cells, balanced_tree=False)
        frames = route(survey)
        # A camera that looks straight down may be flying, so the heights are judged on the others.
        if (on_the_road := survey.world_from_camera[frames, 2, 2] > -0.7).any():
            frames = frames[on_the_road]
        self._route = frames[:: len(frames) // 5000 + 1]

    def check(self, *, may_swap_poses: bool) -> tuple[Finding, list[Guess]]:
        """The finding for poses whose rotations are not in doubt, and the guess that mends a fault."""
        given = self.fit(Guess())
        if not (given.confirmed and given.hits >= 0.6 * given.sights):
            starts = [Guess(), Guess(poses=Placement(swap_xy=True))] if may_swap_poses else [Guess()]
            if guess := self.best_guess(starts, given):
                message = f"As given, {_in_words(given)}; once corrected, {_in_words(self.fit(guess))}"
                return Finding(check="cloud", level="stop", message=message), [guess]
        return self._verdict(given), []

    def best_guess(self, starts: list[Guess], given: Fit | None = None) -> Guess | None:
        """Of the guesses at units and axes that can be added to `starts`, the one that the cloud bears out."""
        guesses = [guess for start in starts for guess in self._variants(start) if guess.faults()]
        if given and given.standing >= 0.5:
            # Any route fits any cloud once it is shrunk, so believable heights leave the unit to what the rays place.
            telling = given.sights >= _FEWEST_SIGHTS
            guesses = [guess for guess in guesses if _rescaled(guess) <= telling]
        fits = [(guess, self.fit(guess)) for guess in guesses]
        hits = given.hits if given else 0
        if seen := [(guess, fit) for guess, fit in fits if fit.confirmed and clearly_more(fit.hits, hits, 1.5)]:
            return max(seen, key=lambda pair: pair[1].hits * (1 - 0.1 * len(pair[0].faults())))[0]

        # With too little seen twice, only the heights and the route can speak: a cloud is densest along its route.
        before = given.inside * given.standing * self._share_near_route(Guess()) if given else 0
        placed = [
            (guess, fit)
            for guess, fit in fits
            if max(fit.sights, hits) < _FEWEST_SIGHTS
            and fit.inside * fit.standing >= 0.8
            and fit.inside * fit.standing * self._share_near_route(guess) > 2 * before
        ]

        def merit(pair: tuple[Guess, Fit]) -> float:
            guess, fit = pair
            ahead = looking_ahead(self._survey, guess) or 0
            return fit.inside * fit.standing + ahead + self._share_near_route(guess) / 4 - 0.3 * len(guess.faults())

        return max(placed, key=merit)[0] if placed else None

    def fit(self, guess: Guess) -> Fit:
        stations = guess.poses_of(self._survey, self._route)[0]
        inside = stations[self._inside(stations, guess)]
        grounds = [
            (station, self._points(station, _GROUND_REACH_M, guess))
            for station in inside[:: len(inside) // _STATIONS + 1]
        ]
        heights_m = [station[2] - np.percentile(xyz[:, 2], 10) for station, xyz in grounds if len(xyz) >= 20]
        fit = Fit(len(inside) / len(stations), np.array(heights_m), sights=0, hits=0)
        if fit.standing < 0.5:
            return fit
        sights = self._sights(guess)
        # In the poses' own scale, or a guess that shrinks everything would shrink its misses too.
        reach_m = _ON_CLOUD_M * scale_of(self._survey, guess.poses, self._survey.manifest.poses).min()
        hits = sum(bool((abs(self._points(at, reach_m, guess)[:, 2] - at[2]) < reach_m).any()) for at in sights)
        return replace(fit, sights=len(sights), hits=hits)

    def _verdict(self, fit: Fit) -> Finding:
        state = f"{_in_words(fit).capitalize()}."
        if not len(fit.heights_m):
            away_m = self._tree.query(self._survey.positions[self._route, :2])[0].min()
            message = (
                f"The poses lie outside the cloud, {away_m:,.0f} m from it. "
                "Give the cloud's crs or unit under [clouds] in survey.toml, or remove a cloud of another street."
            )
            return Finding(check="cloud", level="stop", message=message)
        if fit.standing < 0.5:
            offset_m = np.median(fit.heights_m) - _USUAL_HEIGHT_M
            remedy = (
                f"If the heights stand on different datums, set z_offset_m under [clouds] (about {offset_m:.0f}); "
                "if the poses are not the camera's, set lever_arm_m under [poses]."
            )
            return Finding(check="cloud", level="stop", message=f"{state} {remedy}")
        if fit.inside < 0.8:
            return Finding(check="cloud", level="warning", message=f"{state} Add the cloud files for the rest.")
        if (
            fit.sights >= 3 * _FEWEST_SIGHTS
            and fit.hits < 0.2 * fit.sights
            and self._survey.position_sigma_m < _ON_CLOUD_M
        ):
            return Finding(check="cloud", level="warning", message=f"{state} Look at the picture from `wayside check`.")
        in_feet = Guess(clouds=Placement(unit="ft"))
        if fit.sights < _FEWEST_SIGHTS and self._share_near_route(Guess()) < 0.4 < self._share_near_route(in_feet) / 2:
            remedy = 'Most points lie far from the route: if the cloud is in feet, set unit = "ft" under [clouds].'
            return Finding(check="cloud", level="warning", message=f"{state} {remedy}")
        return Finding(check="cloud", level="ok", message=state)

    def _variants(self, start: Guess) -> list[Guess]:
        survey, swapped = self._survey, start.poses.swap_xy
        guesses = [start, replace(start, clouds=Placement(swap_xy=True))]
        in_plan = not in_degrees(survey.crs.own)
        for unit in get_args(Unit):
            for key in ("unit", "z_unit") if in_plan else ("z_unit",):
                of_cloud, of_poses = (
                    Placement.model_validate({key: unit, "swap_xy": swap}) for swap in (False, swapped)
                )
                cloud_scale = scale_of(survey, of_cloud, survey.manifest.clouds)
                pose_scale = scale_of(survey, of_poses, survey.manifest.poses)
                # Near a local origin the two kinds of foot cannot be told apart, and need not be.
                if unit == "us-ft" and survey.crs.own is None and abs(survey.origin).max() < 1e4:
                    continue
                cloud_changes, poses_change = (abs(scale - 1).max() > 0.1 for scale in (cloud_scale, pose_scale))
                guesses += [replace(start, clouds=of_cloud)] * int(cloud_changes)
                guesses += [replace(start, poses=of_poses)] * int(poses_change)
                guesses += [replace(start, poses=of_poses, clouds=of_cloud)] * int(cloud_changes and poses_change)
        return guesses

    def _as_read(self, xyz: Floats, guess: Guess) -> Floats:
        return moved(xyz, self._survey, guess.clouds, self._survey.manifest.clouds, back=True)

    def _inside(self, positions: Floats, guess: Guess) -> Mask:
        scale = scale_of(self._survey, guess.clouds, self._survey.manifest.clouds)[0]
        return self._tree.query(self._as_read(positions, guess)[:, :2])[0] < _GROUND_REACH_M / min(scale, 1)

    def _points(self, centre: Floats, reach_m: float, guess: Guess) -> Floats:
        """The points about `centre`, where the guess puts them."""
        low, high = self._as_read(centre + np.array([[-reach_m], [reach_m]]), guess)
        xyz = self._cloud.within(low[:2], high[:2]).xyz
        return moved(xyz, self._survey, guess.clouds, self._survey.manifest.clouds)

    def _sights(self, guess: Guess) -> Floats:
        if self._ties is None:
            return np.empty((0, 3))
        positions, rotations = guess.poses_of(self._survey, self._ties.frames)
        agreement, places, parallax_deg = self._ties.meet(positions, rotations)
        viewpoints = positions[self._ties.pair[:, 0]]
        # Level ground fits at any scale and in a mirror, so only what stands above it is evidence.
        raised = places[:, 2] > viewpoints[:, 2] - 0.8
        near = np.linalg.norm(places - viewpoints, axis=1) < 40
        sights = places[(agreement > 0.5) & (parallax_deg > 2) & raised & near & self._inside(viewpoints, guess)]
        return sights[:: len(sights) // _SIGHTS + 1]

    def _share_near_route(self, guess: Guess) -> float:
        step = len(self._cells) // 100_000 + 1
        cells = np.pad(self._cells[::step], ((0, 0), (0, 1)))
        cells = moved(cells, self._survey, guess.clouds, self._survey.manifest.clouds)
        stations = guess.poses_of(self._survey, route(self._survey))[0]
        return float(np.average(KDTree(stations[:, :2]).query(cells[:, :2])[0] < 25, weights=self._counts[::step]))


def _rescaled(guess: Guess) -> int:
    """How many of the poses and the cloud change their unit."""
    return sum(bool(placement.unit or placement.z_unit) for placement in (guess.poses, guess.clouds))


def _in_words(fit: Fit) -> str:
    words = f"{fit.inside:.0%} of the stations are inside the cloud"
    if len(fit.heights_m):
        words += f", with the camera {np.median(fit.heights_m):.1f} m over its ground"
    if fit.sights >= _FEWEST_SIGHTS:
        words += f", and {fit.hits} of {fit.sights} things that the rays place lie on it"
    return words
