"""Chooses the candidates that together explain the boxes best, with no box used twice.

Taking the strongest first fails on a row of bollards, where rays to different bollards cross in a ghost row that fits
as well as the real one, but for its ends. So boxes get prices: one that several candidates want grows dearer until only
one can afford it. This solves the dual of the linear relaxation. Each stage solves a smoothed form and starts from the
last stage's odds, which sharpens them without the slow convergence of a low temperature.
"""

import numpy as np
from scipy.special import expit, log_expit

from wayside.core.arrays import Floats, Ints
from wayside.core.groups import best_rows, maxima, sums, take
from wayside.tools.match.evidence import Links

STAGES, ROUNDS = 8, 20
TEMPERATURE = 0.4
MOMENTUM = 0.85
LARGEST_SETBACK = 3.0  # in one stage, so that prices that overshoot for a while do no lasting harm
HOPELESS = -25.0  # log odds


def select(links: Links, cost: Floats, weight: Floats) -> Ints:
    """The candidates to keep. `weight` is each box's."""
    count = len(cost)
    best = take(links, best_rows(links.slot, links.gain))
    income = sums(best.track, best.gain * weight[best.box], count)
    links = take(links, (income + cost > 0)[links.track])
    # At these first prices no candidate makes a profit.
    price = maxima(links.box, links.gain * (1 + cost[links.track] / income[links.track]), len(weight), 0)
    pace = TEMPERATURE / maxima(links.box, sums(best.track, weight[best.box], count)[links.track], len(weight), 2)
    bidding, head_start, rise = links, np.zeros(count), np.zeros(len(weight))
    for stage in range(STAGES):
        _, opening, slot = np.unique(bidding.slot, return_index=True, return_inverse=True)
        slot_track, slot_weight = bidding.track[opening], weight[bidding.box[opening]]
        for _ in range(ROUNDS):
            desire = np.exp((bidding.gain - price[bidding.box]) / TEMPERATURE)
            choices = 1 + sums(slot, desire, len(opening))
            profit = head_start + cost / TEMPERATURE + sums(slot_track, slot_weight * np.log(choices), count)
            demand = sums(bidding.box, desire * (expit(profit)[slot_track] / choices)[slot], len(weight))
            rise = np.maximum(MOMENTUM * rise + pace * np.log(demand.clip(0.05)), -price)
            price += rise
        if stage:  # the first stage's prices are still far out
            head_start = np.maximum(log_expit(profit), head_start - LARGEST_SETBACK)
        bidding = take(bidding, profit[bidding.track] > HOPELESS)
    wanted = take(bidding, best_rows(bidding.slot, bidding.gain - price[bidding.box]))
    return _settle(wanted, price, profit, cost, weight)


def _settle(links: Links, price: Floats, profit: Floats, cost: Floats, weight: Floats) -> Ints:
    """From the most profitable down, keeps each candidate that the boxes still free can pay for."""
    links = take(links, links.gain > price[links.box] / 2)
    opening = np.searchsorted(links.track, np.arange(len(cost) + 1)).tolist()
    offers = list(zip(links.box.tolist(), (links.gain * weight[links.box]).tolist(), strict=True))
    running = np.unique(links.track)
    taken: set[int] = set()
    kept = []
    for track in running[np.argsort(-profit[running], kind="stable")].tolist():
        free = {box: gain for box, gain in offers[opening[track] : opening[track + 1]] if box not in taken}
        if len(free) > 1 and cost[track] + sum(free.values()) > 0:
            taken.update(free)
            kept.append(track)
    return np.sort(np.array(kept, int))
