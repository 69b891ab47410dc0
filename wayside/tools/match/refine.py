"""Settles the chosen tracks: gives each box to the track it fits, splits off the rest, and removes ghosts."""

from dataclasses import dataclass, replace

import numpy as np

from wayside.core.arrays import Floats, Ints, Mask
from wayside.core.assignment import assign
from wayside.core.groups import maxima, sums, take
from wayside.tools.match.candidates import has_baseline
from wayside.tools.match.evidence import Judge, Links
from wayside.tools.ray_fit import Estimates, fit


@dataclass(frozen=True)
class Solution:
    label: Ints
    estimates: Estimates
    evidence: Floats  # each track's log odds
    overlooked: Floats  # how many views missed it from nearer than any that saw it

    def keeping(self, kept: Mask) -> "Solution":
        label = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[self.label]
        return Solution(label, take(self.estimates, kept), self.evidence[kept], self.overlooked[kept])

    def memberships(self) -> tuple[Ints, Ints]:
        """The track of each box that has one, and that box."""
        box = np.flatnonzero(self.label >= 0)
        return self.label[box], box


def settle(judge: Judge, estimates: Estimates, rounds: int) -> Solution:
    scene = judge.scene
    for _ in range(rounds):
        count, links = len(estimates), judge.links(estimates, doubting=False)
        held = take(links, assign(links.slot, links.box, links.gain))
        estimates = fit(scene, held.track, held.box, estimates.kind, estimates.state, steps=3)
        gain = judge.gains(held.box, estimates.state[held.track]) * scene.weight[held.box]
        evidence = judge.costs(estimates, held.track, held.box) + sums(held.track, gain, count)
        label = np.full(len(scene), -1)
        label[held.box] = held.track
        kept = has_baseline(scene, held.track, held.box, count) & (evidence > 0)
        kept &= ~_redundant(links, held, label, evidence, scene.weight)
        solution = Solution(label, estimates, evidence, np.zeros(count)).keeping(kept)
        estimates = solution.estimates
    return replace(solution, overlooked=judge.misses(estimates, *solution.memberships(), up_close=True))


def _redundant(links: Links, held: Links, label: Ints, evidence: Floats, weight: Floats) -> Mask:
    """Tracks whose boxes would do as much good in the empty views of stronger tracks: fragments and ghosts."""
    spare = take(links, ~np.isin(links.slot, held.slot) & (label[links.box] >= 0))
    spare = take(spare, evidence[spare.track] > evidence[label[spare.box]])
    elsewhere = maxima(spare.box, spare.gain, len(label), 0) * weight
    return sums(held.track, elsewhere[held.box], len(evidence)) > evidence
