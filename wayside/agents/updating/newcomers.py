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
    distance_m, _ = KDTree(earlier_route[:, :2]).query([asset.position[:2] for asset in assets])
    passed = np.flatnonzero(distance_m < SIGHT_M).tolist()
    verified = [number for number in passed if assets[number].status == Status.VERIFIED]
    if len(verified) < LEAST_VERIFIED:
        return {}
    every = Counter(assets[number].category for number in verified)
    new = Counter(assets[number].category for number in verified if number not in paired)
    unlikely = {}
    for number in passed:
        asset = assets[number]
        if asset.status != Status.REVIEW or number in paired:
            continue
        # The earlier drives may have been blind to one category.
        share = max(new.total() / every.total(), (new[asset.category] + 1) / (every[asset.category] + 2))
        confidence = asset.confidence * share / (asset.confidence * share + 1 - asset.confidence)
        if confidence < LEAST_CONFIDENCE:
            reason = f"Earlier drives did not find it, and few assets are new, so it is only {confidence:.0%} likely."
            unlikely[number] = Check(name="earlier_surveys", outcome="fail", reason=reason)
    return unlikely
