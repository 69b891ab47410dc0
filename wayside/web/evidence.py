"""The parts of a page that show one asset. Text from records only ever goes into labels, which escape it."""

from collections.abc import Sequence
from urllib.parse import urlencode

import numpy as np
from nicegui import ui

from wayside.agents.inspector.desk import Desk
from wayside.agents.inspector.tools import correction_words
from wayside.core.errors import WaysideError
from wayside.core.records import Asset, View
from wayside.inventory.query_words import amount, spoken

MOST_POINTS = 6000


def panel(heading: str) -> ui.column:
    with ui.column().classes("panel") as column:
        ui.label(heading).classes("heading")
    return column


def summary(asset: Asset) -> None:
    with ui.row().classes("items-baseline"):
        ui.label(asset.id).classes("title")
        ui.label(spoken(asset.category))
        ui.badge(asset.status, color={"verified": "green-8", "review": "orange-9", "rejected": "red-8"}[asset.status])
        if asset.change:
            ui.badge(spoken(asset.change), color="blue-grey")
        ui.label(f"confidence {asset.confidence:.2f}").classes("quiet")


def pictures(views: Sequence[View], *, frames: bool = False) -> None:
    shown = [(view, view.context if frames else view.crop) for view in views if view.context or not frames]
    with ui.row().classes("no-wrap gap-2"):
        for view, path in shown:
            with ui.column().classes("gap-0 min-w-0"):
                ui.element("img").classes("picture").props.update(
                    src=f"/picture?{urlencode({'path': path})}", alt=view.image
                )
                ui.label(f"from {view.range_m:.0f} m" + f", {view.image}" * frames).classes("quiet")
    if not shown:
        ui.label("No pictures.").classes("quiet")


def _facts(rows: Sequence[tuple[str, str, str]]) -> None:
    with ui.element().classes("facts").style("grid-template-columns: auto auto auto"):
        for name, value, remark in rows:
            ui.label(name)
            ui.label(value).classes("font-medium")
            ui.label(remark).classes("quiet")


def record(desk: Desk, asset: Asset) -> None:
    position = desk.inventory.crs.to_own(np.array(asset.position))
    digits = 7 if desk.inventory.crs.in_degrees else 2
    rows = [("position", f"{position[0]:.{digits}f}, {position[1]:.{digits}f}, {position[2]:.2f}", "")]
    for name, finding in asset.attributes.items():
        basis = ", ".join(map(spoken, finding.sources)) if finding.value else f"best guess {finding.best_guess}"
        rows.append((spoken(name), finding.value or "unknown", f"{basis} ({finding.confidence:.2f})"))
    for name, kept in asset.measurements.items():
        rows.append((spoken(name), amount(kept.value, name), f"± {amount(kept.sigma, name)}" if kept.sigma else ""))
    _facts(rows)


def trail(desk: Desk, asset: Asset) -> None:
    with ui.element().classes("facts").style("grid-template-columns: max-content max-content 1fr"):
        for check in asset.checks:
            ui.label(check.outcome).classes(check.outcome)
            ui.label(spoken(check.name))
            ui.label(check.reason)
    for request in asset.requests:
        ui.label(f"Round {request.round}, asked for {spoken(request.kind)}: {request.reason} {request.reply or ''}")
    corrections = desk.inventory.corrections(asset.id)
    for made in corrections:
        ui.label(correction_words(made))
    if not (asset.checks or asset.requests or corrections):
        ui.label(f"It comes from a {asset.source}, and no check of it is on record.").classes("quiet")


def points(desk: Desk, asset: Asset) -> None:
    try:
        cloud = np.load(desk.evidence(asset.points or ""), allow_pickle=False)
    except (WaysideError, ValueError, OSError, EOFError):
        cloud = np.empty((0, 4))
    if not len(cloud):
        ui.label("No points.").classes("quiet")
        return
    kept = cloud[:: len(cloud) // MOST_POINTS + 1].astype(float)
    brightness = (kept[:, 3:] - kept[:, 3].min()) / (np.ptp(kept[:, 3]) or 1)
    colours = (1 - brightness) * [0.25, 0.55, 0.9] + brightness * [1, 0.85, 0.2]
    size_m = max(float(np.ptp(kept[:, :3], axis=0).max()), 0.5)
    with ui.scene(width=400, height=260, grid=False, background_color="#17262c") as scene:
        scene.point_cloud(kept[:, :3].round(3).tolist(), colours.round(2).tolist(), point_size=size_m / 50)
        # From where its best picture was taken, so that the two can be compared.
        bearing = np.radians(asset.views[0].bearing_deg if asset.views else 135)
        scene.move_camera(
            size_m * float(np.sin(bearing)), size_m * float(np.cos(bearing)), size_m / 5, 0, 0, 0, duration=0
        )
    ui.label(f"{len(cloud):,} points; yellow reflects most. Drag to turn.").classes("quiet")


def before_and_after(desk: Desk, asset: Asset) -> None:
    surveys = {survey.number: survey for survey in desk.inventory.surveys()}
    with ui.row():
        for entry in desk.inventory.history(asset.id):
            with ui.column().classes("gap-1 max-w-xs"):
                survey = surveys[entry.survey]
                ui.label(f"{survey.day}, {survey.name}: {spoken(entry.change or 'first recorded')}")
                pictures(entry.asset.views[:1] if entry.asset else [])
                for reason in entry.reasons:
                    ui.label(reason).classes("quiet")
