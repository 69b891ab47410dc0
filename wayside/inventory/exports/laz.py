"""The last survey's cloud, with each point's category and asset."""

from collections.abc import Sequence
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
from pyproj import CRS

from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.inventory.exports.source import found_by_last_drive, reopen_survey
from wayside.inventory.labelled_points import point_indices
from wayside.inventory.sheets import write_csv
from wayside.inventory.store import Inventory
from wayside.survey.clouds import read_points
from wayside.survey.coordinates import convert


def write_laz(path: Path, inventory: Inventory, ids: Sequence[str], survey_folder: Path | None) -> None:
    """Adds the dimensions Semantic and Instance, and lists each instance's id in a CSV file beside `path`."""
    survey = reopen_survey(inventory, survey_folder)
    if not survey.cloud_files:
        raise WaysideError(f"{survey.folder}: has no cloud to label. Choose another format.")
    numbers = {name: number for number, name in enumerate(inventory.schema.categories, 1)}
    rows, indices = [], []
    for asset in found_by_last_drive(inventory, ids, boxes=False):
        if asset.points:
            indices.append(point_indices(inventory, asset))
            rows.append((len(indices), numbers[asset.category], asset.id, asset.category))
    instances = pd.DataFrame(rows, columns=["instance", "semantic", "id", "category"])
    semantic_of = np.array([0, *instances["semantic"]])
    index = np.concatenate([np.empty(0, np.int64), *indices])
    order = np.argsort(index, kind="stable")
    index, instance = index[order], np.repeat(np.arange(1, len(indices) + 1), list(map(len, indices)))[order]

    system = survey.crs.metric if survey.crs.in_degrees else survey.crs.own
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.add_extra_dims([laspy.ExtraBytesParams("Semantic", "u2"), laspy.ExtraBytesParams("Instance", "u4")])
    header.scales, header.offsets = np.full(3, 0.001), convert(survey.origin, survey.crs.metric, system).round()
    if system:
        header.add_crs(CRS(system))
    with replacing(path) as draft, laspy.open(draft, "w", header=header) as writer:
        start = 0
        for chunk in read_points(survey):
            labels = np.zeros(len(chunk.xyz), np.uint32)
            first, last = np.searchsorted(index, [start, start + len(labels)])
            labels[index[first:last] - start] = instance[first:last]
            start += len(labels)
            real = np.isfinite(chunk.xyz).all(axis=1)
            points = laspy.ScaleAwarePointRecord.zeros(int(real.sum()), header=header)
            points.x, points.y, points.z = convert(chunk.xyz[real] + survey.origin, survey.crs.metric, system).T
            # PLY and PCD files often give intensity from 0 to 1, which LAS cannot hold.
            intensity = np.nan_to_num(chunk.intensity[real])
            fractional = intensity.dtype.kind == "f" and intensity.max(initial=0) <= 1
            points["intensity"] = np.clip(intensity * 65535 if fractional else intensity.astype(float), 0, 65535)
            points["Instance"], points["Semantic"] = labels[real], semantic_of[labels[real]]
            writer.write_points(points)
    write_csv(path.with_suffix(".instances.csv"), instances)
