"""Tests the cameras' rotations against the motion: by ties where there are some, else by the direction of travel."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.optimize import minimize

from wayside.core.arrays import Floats
from wayside.survey.conventions import QUARTER_TURNS_DEG, to_angles, wrapped_deg
from wayside.survey.coordinates import Placement
from wayside.survey.manifest import Convention
from wayside.survey.route import travel_heading_deg
from wayside.survey.survey import Survey
from wayside.survey.ties import Ties, clearly_more
from wayside.tools.check.findings import Finding
from wayside.tools.check.guesses import Guess

_FORWARD_NAMES = {"front", "forward", "front_center", "front_centre", "cam_front"}
_WARNING_TWIST_DEG, _STOPPING_TWIST_DEG = 1.0, 2.0
_FEWEST_FRAMES_FOR_A_TWIST = 6  # in fewer, each pose's own error passes for one
_COST_OF_A_FAULT = 0.04  # of the support, so that the simplest explanation wins
_LOOKING_UP_BACKWARDS = (0.0, 180.0, 0.0)  # graphics' camera axes: y up, looking along -z


def check_orientation(survey: Survey, ties: Ties | None) -> tuple[Finding, list[Guess]]:
    """The finding, and the guesses that would mend a fault about equally well, best first."""
    if ties is None:
        return _against_travel(survey)
    sharp = replace(ties, sigma_deg=ties.sigma_deg / 3)  # small twists show only in the finest agreement
    given, given_sharply = (_support(survey, some, Guess()) for some in (ties, sharp))
    rivals = _best_conventions(survey, ties, sharp)
    best, best_sharply = (_support(survey, some, rivals[0]) for some in (ties, sharp))
    twist, size_deg = _best_twist(survey, ties, sharp)
    twisted = _support(survey, sharp, twist)
    ratio = 1.5 if ties.heights_rad is None else 2.0  # boxes agree by chance more often than features do

    def finding(stop: bool, before: float, after: float) -> Finding:
        message = f"As given, rays to {before:.0f} of {len(ties)} {ties.kind} meet; once corrected, {after:.0f}"
        return Finding(check="heading", level="stop" if stop else "warning", message=message)

    beyond_noise = size_deg >= max(_WARNING_TWIST_DEG, 2.5 * survey.angle_sigma_deg)
    constant = len(ties.frames) >= _FEWEST_FRAMES_FOR_A_TWIST
    if beyond_noise and constant and clearly_more(twisted, max(given_sharply, best_sharply), 1.2):
        stop = size_deg >= _STOPPING_TWIST_DEG and clearly_more(twisted, given_sharply, ratio - 0.2)
        return finding(stop, given_sharply, twisted), [twist]
    for before, after in ((given, best), (given_sharply, best_sharply)):
        if clearly_more(after, before, ratio):
            return finding(True, before, after), rivals
    backwards = _support(survey, ties, Guess(Convention(heading_offset_deg=180)))
    if clearly_more(given, backwards, 1.5) and given > 0.7 * best:
        message = f"Rays to {given:.0f} of {len(ties)} {ties.kind} meet, and no other convention does clearly better."
        return Finding(check="heading", level="ok", message=message), []
    return _against_travel(survey)


def _support(survey: Survey, ties: Ties, guess: Guess) -> float:
    return ties.support(*guess.poses_of(survey, ties.frames))


def _conventions() -> list[Convention]:
    turns = [Convention(heading_offset_deg=turn) for turn in QUARTER_TURNS_DEG]
    turns += [Convention(boresight_deg=(turn, 0, 0)) for turn in QUARTER_TURNS_DEG[1:]]
    signs = [
        turn.model_copy(update={"reverse_heading": heading, "reverse_pitch": pitch, "reverse_roll": roll})
        for heading, pitch, roll, turn in product((False, True), (False, True), (False, True), turns)
    ]
    axes = [Convention(world_to_camera=True), Convention(boresight_deg=_LOOKING_UP_BACKWARDS)]
    return signs + axes


def _best_conventions(survey: Survey, ties: Ties, sharp: Ties) -> list[Guess]:
    """The best guess that keeps x and y and the best that swaps them, which a straight road cannot tell apart."""

    def merit(guess: Guess) -> float:
        twists = any(guess.convention.boresight_deg)  # of two equal turns, a turn of the headings is the likelier
        return _support(survey, ties, guess) * (1 - _COST_OF_A_FAULT * (len(guess.faults()) + twists / 2))

    rivals = []
    for swap_xy in (False, True):
        guesses = sorted((Guess(one, Placement(swap_xy=swap_xy)) for one in _conventions()), key=merit, reverse=True)
        finest = max(guesses[:8], key=lambda guess: _support(survey, sharp, guess))
        clear = clearly_more(_support(survey, sharp, finest), _support(survey, sharp, guesses[0]), 1.2)
        rivals.append(finest if clear else guesses[0])
    rivals.sort(key=merit, reverse=True)
    return [guess for guess in rivals if merit(guess) >= 0.85 * merit(rivals[0])]


def _best_twist(survey: Survey, ties: Ties, sharp: Ties) -> tuple[Guess, float]:
    """The constant turn that the ties like best: of a lone camera on its mount, or of a rig about the vertical."""
    axes = np.eye(3 if len(survey.cameras) == 1 else 1)

    def guess(angles_deg: Floats) -> Guess:
        heading, *tilts = (float(angle) for angle in wrapped_deg(angles_deg).round(6))
        return Guess(
            Convention(boresight_deg=(heading, *tilts)) if any(tilts) else Convention(heading_offset_deg=heading)
        )

    def cost(angles_deg: Floats, some: Ties) -> float:
        # The slight pull towards no twist settles what the drive cannot show, such as roll on a straight road.
        return -_support(survey, some, guess(angles_deg)) * (1 - 0.002 * abs(angles_deg[1:]).sum())

    starts = [axes[0] * turn for turn in range(-180, 180, 5)]
    starts += [axis * turn for axis in axes[1:2] for turn in range(-30, 31, 5)]
    angles = min(starts, key=lambda start: cost(start, ties))
    for some in (ties, sharp):
        options = {
            "initial_simplex": np.vstack([angles, angles + 2 * axes]),
            "xatol": 0.05,
            "fatol": 0.1,
            "maxfev": 100,
        }
        angles = minimize(cost, angles, args=(some,), method="Nelder-Mead", options=options).x
    for axis in axes[::-1]:
        if cost(angles * (1 - axis), sharp) < 0.97 * cost(angles, sharp):
            angles = angles * (1 - axis)
    return guess(angles.round(1)), float(np.linalg.norm(wrapped_deg(angles)))


def looking_ahead(survey: Survey, guess: Guess) -> float | None:
    """The share of the forward camera's frames that look within 30 degrees of the travel; None if that is unknown."""
    names = [name.casefold() for name in survey.manifest.cameras]
    camera = (
        0 if len(survey.cameras) == 1 else next((at for at, name in enumerate(names) if name in _FORWARD_NAMES), -1)
    )
    frames = np.flatnonzero(survey.camera_index == camera)
    if len(frames) < 2:
        return None
    positions, rotations = guess.poses_of(survey, frames[survey.station[frames].argsort(kind="stable")][:1000])
    off_deg = abs(wrapped_deg(to_angles(rotations)[:, 0] - travel_heading_deg(positions)))
    return float(np.mean(off_deg[np.isfinite(off_deg)] < 30)) if np.isfinite(off_deg).any() else None


def _against_travel(survey: Survey) -> tuple[Finding, list[Guess]]:
    if (ahead := looking_ahead(survey, Guess())) is None:
        return Finding(check="heading", level="untested", message="Nothing is seen from two places along a track."), []
    if ahead >= 0.5:
        return Finding(check="heading", level="ok", message="The camera looks along the direction of travel."), []
    conventions = [
        Convention(reverse_heading=reverse, heading_offset_deg=turn)
        for reverse in (False, True)
        for turn in QUARTER_TURNS_DEG
    ]
    rivals = [
        next((guess for one in conventions if (looking_ahead(survey, guess := Guess(one, placement)) or 0) > 0.8), None)
        for placement in (Placement(), Placement(swap_xy=True))
    ]
    # A camera may be meant to look sideways or back, so only one that is named for the front is known to be wrong.
    if survey.times_s is not None and _FORWARD_NAMES & {name.casefold() for name in survey.manifest.cameras}:
        finding = Finding(check="heading", level="stop", message="The front camera does not look along the travel")
        return finding, sorted(filter(None, rivals), key=lambda guess: len(guess.faults()))
    cause = f" If it should, {' and '.join(rivals[0].faults())}." if rivals[0] else ""
    message = f"The camera does not look along the travel, and too little is seen twice to test its heading.{cause}"
    return Finding(check="heading", level="warning", message=message), []
