"""Brings an inventory and a new survey into one coordinate system."""

import numpy as np

from wayside.core.errors import WaysideError
from wayside.inventory.ledger import Ledger
from wayside.survey.coordinates import CoordinateSystem, convert
from wayside.survey.survey import Survey

SAME_DISTRICT_M = 2000.0


def share_system(ledger: Ledger, survey: Survey) -> CoordinateSystem:
    """Moves the inventory into the survey's system where they differ. Returns the system to store the survey with."""
    earlier, known = ledger.inventory.surveys(), ledger.inventory.crs
    if not earlier or known.metric == survey.crs.metric:
        return survey.crs
    if known.metric and survey.crs.metric:
        ledger.move_everything(lambda xyz: convert(xyz, known.metric, survey.crs.metric), survey.crs.metric)
        return survey.crs

    # One of the two names no system. It is taken to be in the other's, if that puts them in the same district.
    only_registers = all(entry.kind == "register" for entry in earlier)
    move = survey.crs.to_metric if only_registers else np.asarray
    xy = move(ledger.inventory.table()[["x", "y", "z"]].to_numpy())[:, :2] - survey.origin[:2]
    if len(xy) and survey.plan_tree.query(np.nan_to_num(xy, posinf=1e12))[0].min() > SAME_DISTRICT_M:
        raise WaysideError(
            f"{survey.folder}: is in {survey.crs.own or 'a local frame'}, and lies far from the inventory, which is in "
            f"{known.own or 'a local frame'}. Give both a coordinate system, or choose another --out."
        )
    if known.metric:
        return known
    ledger.move_everything(move, survey.crs.metric)
    return survey.crs
