"""Weighs a doubtful asset that the inventory lacks, on a street that it covers."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy.spatial import KDTree

from wayside.agents.perception.subjects import has_its_shape, is_lifted
from wayside.agents.updating.absence import SIGHT_M
from wayside.agents.updating.pairing import Places
from wayside.core.arrays import Floats
from wayside.core.records import Asset, Check, Status

LEAST_VERIFIED = 20  # to estimate the share of new assets from
LEAST_CONFIDENCE = 0.25
SAME_SHAPE_M = 0.35
SIZE_SLACK_M, SIZE_SLACK = 0.15, 0.3
GLIMPSE_CONFIDENCE = 0.5  # at most: a detector's score does not count that no other frame bears the box out


def is_glimpse(asset: Asset) -> bool:
    """One box and nothing more. A false box lands on something too, but not on a shape of its own category."""
    return is_lifted(asset) and sum(seen.detected for seen in asset.observations) == 1 and not has_its_shape(asset)


def stood_before(new: Places, candidates: Floats) -> set[int]:
    """The assets that have the place and the size of something that an earlier survey saw, but did not record."""
    near = KDTree(new.xyz).sparse_distance_matrix(KDTree(candidates[:, :3]), SAME_SHAPE_M, output_type="ndarray")
    now_m, then_m = new.size_m[near["i"]], candidates[near["j"], 3:]
    differs = np.abs(now_m - then_m) > np.maximum(SIZE_SLACK_M, SIZE_SLACK * then_m)
    return set(new.owner[near["i"][~differs.any(axis=1)]].tolist())


def unlikely_newcomers(assets: Sequence[Asset], paired: Collection[int], covered: Floats) -> dict[int, Check]:
    """The assets in review that are too unlikely once their absence from the inventory is counted.

    Few real assets are new, but nearly every ghost is. So the odds that an unpaired asset is real fall by the share of
    verified assets that are unpaired. `covered` holds places along the streets that the inventory knows.
    """
    if not len(covered) or not assets:
        return {}
    xy, categories, statuses = zip(*((each.position[:2], each.category, each.status) for each in assets), strict=True)
    distance_m, _ = KDTree(covered[:, :2]).query(xy)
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
        if is_lifted(asset) and has_its_shape(asset):  # a detector and the cloud each found it
            continue
        belief = min(asset.confidence, GLIMPSE_CONFIDENCE) if is_glimpse(asset) else asset.confidence
        # The earlier drives may have been blind to one category.
        share = max(new.total() / every.total(), (new[asset.category] + 1) / (every[asset.category] + 2))
        confidence = belief * share / (belief * share + 1 - belief)
        if confidence < LEAST_CONFIDENCE:
            reason = f"The inventory lacks it, and few assets are new, so it is only {confidence:.0%} likely."
            unlikely[number] = Check(name="earlier_surveys", outcome="fail", reason=reason)
    return unlikely
