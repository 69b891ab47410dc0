"""Weighs a doubtful asset that earlier drives along the same street did not find."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy.spatial import KDTree

from wayside.agents.updating.absence import SIGHT_M
from wayside.core.arrays import Floats
from wayside.core.records import Asset, Check, Status

LEAST_VERIFIED = 20  # to estimate the share of new assets from
LEAST_CONFIDENCE = 0.25


def unlikely_newcomers(assets: Sequence[Asset], paired: Collection[int], earlier_route: Floats) -> dict[int, Check]:
    """The assets in review that are too unlikely once their absence from the inventory is counted.

    Few real assets are new, but nearly every ghost is. So the odds that an unpaired asset is real fall by the share of
    verified assets that are unpaired.
    """
    if not len(earlier_route) or not assets:
        return {}
    xy, categories, statuses = zip(*((each.position[:2], each.category, each.status) for each in assets), strict=True)
    distance_m, _ = KDTree(earlier_route[:, :2]).query(xy)
    passed = np.flatnonzero(distance_m < SIGHT_M).tolist()
    verified = [number for number in passed if statuses[number] == Status.VERIFIED]
    if len(verified) < LEAST_VERIFIED:
        return {}
    every = Counter(categories[number] for number in verified)
    new = Counter(categories[number] for number in verified if number not in paired)
    unlikely = {}
    for number in passed:
        if statuses[number] != Status.REVIEW or number in paired:
            continue
        asset = assets[number]
        # The earlier drives may have been blind to one category.
        share = max(new.total() / every.total(), (new[asset.category] + 1) / (every[asset.category] + 2))
        confidence = asset.confidence * share / (asset.confidence * share + 1 - asset.confidence)
        if confidence < LEAST_CONFIDENCE:
            reason = f"Earlier drives did not find it, and few assets are new, so it is only {confidence:.0%} likely."
            unlikely[number] = Check(name="earlier_surveys", outcome="fail", reason=reason)
    return unlikely
