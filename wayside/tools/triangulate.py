"""Robust positions, with covariances, of boxes that are already grouped."""

from dataclasses import dataclass

import numpy as np

from wayside.core.arrays import Floats, Ints, Strings
from wayside.core.detections import Detections
from wayside.core.groups import best_rows, maxima, sums, take
from wayside.knowledge_base.schema import Schema
from wayside.survey.survey import Survey
from wayside.tools.pole_axis import pole_offsets
from wayside.tools.ray_fit import NEAREST_M, VAGUE_M, Estimates, crossings, fit, residuals, states_at
from wayside.tools.sightings import Scene, scene_of

STARTS = 6  # pairs of rays tried as a first guess, so that a wrong ray cannot capture the fit
LOOSE_M = 3.0  # a position this uncertain along its rays is as likely wrong as useful


@dataclass(frozen=True)
class Tracks:
    """Assets as their boxes place them, in the survey's local frame."""

    label: Ints  # the track of each box; -1 for none
    category: Strings
    centre: Floats
    covariance: Floats  # (n, 3, 3), in square metres
    size_m: Floats  # (n, 2): width, height
    confidence: Floats  # under 0.5: probably a ghost, or too poorly placed to use
    parallax_deg: Floats
    misfit: Floats  # the RMS error of its rays, in sigmas

    def __len__(self) -> int:
        return len(self.category)

    def members(self) -> list[Ints]:
        """The rows of each track's boxes."""
        order = np.argsort(self.label, kind="stable")
        return np.split(order, np.searchsorted(self.label[order], np.arange(len(self))))[1:]


def triangulate(survey: Survey, detections: Detections, schema: Schema, label: Ints | None = None) -> Tracks:
    """Places each group of boxes. Labels run from 0 with no gap, or are -1; without them all boxes show one asset."""
    label = np.zeros(len(detections), int) if label is None else label
    scene = scene_of(survey, detections, schema)
    estimates = locate(scene, label)
    return describe(scene, label, estimates, np.ones(len(estimates)))


def locate(scene: Scene, label: Ints) -> Estimates:
    """Fits each group from several starts, and keeps the likeliest."""
    box = np.flatnonzero(label >= 0)
    box = box[np.lexsort((scene.views.stop[scene.boxes.view[box]], label[box]))]
    track = label[box]
    sizes = np.bincount(track)
    if not sizes.all():
        raise ValueError("labels must run from 0 with no gap")
    count, opening = len(sizes), np.cumsum(sizes) - sizes
    owner, attempt = np.divmod(np.arange(count * STARTS), STARTS)
    place = attempt * sizes[owner] // STARTS
    first, second = (box[opening[owner] + at % sizes[owner]] for at in (place, place + sizes[owner] // 2))
    kind = scene.boxes.kind[box[best_rows(track, scene.boxes.score[box])]][owner]
    reach_m = crossings(scene, first, second)[0][0]
    by_size_m = np.exp(scene.kinds.log_size[kind] - scene.boxes.log_size[first]).clip(NEAREST_M, VAGUE_M)
    start = states_at(scene, first, np.where((reach_m > NEAREST_M) & (reach_m < 2 * VAGUE_M), reach_m, by_size_m))
    box, trial = np.repeat(box, STARTS), (track[:, None] * STARTS + np.arange(STARTS)).ravel()
    trials = fit(scene, trial, box, kind, start, steps=8)
    likelihood = sums(trial, scene.weight[box] * residuals(scene, box, trials.state[trial]).log_density(), len(owner))
    return take(trials, best_rows(owner, likelihood + trials.log_prior))


def describe(scene: Scene, label: Ints, estimates: Estimates, belief: Floats) -> Tracks:
    """`belief` is the probability that each track is real."""
    box, count = np.flatnonzero(label >= 0), len(estimates)
    track, boxes = label[box], take(scene.boxes, box)
    seen = residuals(scene, box, estimates.state[track])
    rays = np.bincount(track, minlength=count)
    misfit = np.sqrt(sums(track, seen.squares()[0], count) / np.maximum(2 * rays - 3, 1))
    covariance = np.linalg.inv(estimates.information)[:, :3, :3]
    loosest_m = np.sqrt(np.linalg.eigvalsh(covariance)[:, -1])
    placed = 1 / (1 + (loosest_m / (LOOSE_M + 2 * scene.noise.position_m)) ** 4)

    form = scene.kinds.form[estimates.kind]
    # A plate shows its whole width only from the front, so the wide views count for more.
    widths_m = boxes.width * seen.distance_m
    width_m = sums(track, widths_m**3, count) / sums(track, widths_m**2, count)
    size_m = np.exp(estimates.state[:, 3])
    centre = estimates.state[:, :3].copy()
    on_pole = form[track] == "pole"
    to_pole, pole_covariance = pole_offsets(scene, track[on_pole], box[on_pole], centre)
    centre[:, :2] += to_pole
    covariance[:, :2, :2] += pole_covariance

    unit = (seen.toward / np.linalg.norm(seen.toward, axis=0).clip(1e-9)).T
    cosine = (unit * unit[best_rows(track, seen.distance_m)][track]).sum(axis=1)
    cosine = (unit * unit[best_rows(track, -cosine)][track]).sum(axis=1)
    return Tracks(
        label=label,
        category=scene.kinds.name[estimates.kind],
        centre=centre,
        covariance=covariance + scene.noise.drift_m**2 * np.eye(3),
        size_m=np.column_stack([np.where(form == "flat", size_m, width_m), np.where(form == "flat", 0, size_m)]),
        confidence=belief * placed,
        parallax_deg=np.degrees(maxima(track, np.arccos(cosine.clip(-1, 1)), count)),
        misfit=misfit,
    )
