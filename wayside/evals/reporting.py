"""What every evaluation hands back: a table by category, the same as JSON, and a sheet of the worst errors."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from wayside.core.arrays import Floats, Pixels
from wayside.core.files import replacing

Row = dict[str, float | int | str | None]  # None: the measure is not defined, which is not the same as 0
Panel = tuple[str, Callable[[Any], None]]  # a title, and a function that draws on matplotlib axes

TRUE_COLOUR, FOUND_COLOUR = "tab:green", "tab:red"
PANELS_ACROSS = 4


@dataclass(frozen=True)
class Report:
    title: str
    rows: dict[str, Row]
    details: dict[str, Any] = field(default_factory=dict)  # settings and samples; only the JSON holds them
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2, allow_nan=False, default=lambda value: value.tolist())


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def detection_rates(hits: int, predicted: int, true: int) -> Row:
    return {"precision": ratio(hits, predicted), "recall": ratio(hits, true), "f1": ratio(2 * hits, predicted + true)}


def show(report: Report, as_json: bool = False) -> None:
    if as_json:
        print(report.as_json())
        return
    columns = list(dict.fromkeys(name for row in report.rows.values() for name in row))
    table = Table("", box=None)
    for name in columns:
        table.add_column(name, justify="right")
    for name, row in report.rows.items():
        table.add_row(name, *(_cell(row.get(column)) for column in columns))
    # Wide enough that rich never cuts a figure short.
    console = Console(markup=False, highlight=False, emoji=False, width=400)
    for part in (report.title, table, *report.notes):
        console.print(part)


def _cell(value: float | int | str | None) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def save(report: Report, out: Path) -> None:
    with replacing(out / "scores.json") as draft:
        draft.write_text(report.as_json(), encoding="utf-8")


def save_pictures(path: Path, panels: Sequence[Panel], legend: str = "green: true    red: found") -> None:
    """One sheet of panels. With none, an earlier sheet is removed, since its errors are gone."""
    if not panels:
        path.unlink(missing_ok=True)
        return
    from matplotlib.figure import Figure

    across, down = min(len(panels), PANELS_ACROSS), -(-len(panels) // PANELS_ACROSS)
    figure = Figure(figsize=(max(3.6 * across, 6), 3.6 * down + 0.4), layout="constrained")
    figure.suptitle(legend, fontsize=9, parse_math=False)
    for place, (title, draw) in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, place)
        axes.set_title(title, fontsize=9, parse_math=False)
        axes.tick_params(labelsize=7)
        draw(axes)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=90)


def draw_boxes(axes: Any, image: Pixels, true_xyxy: Floats, found_xyxy: Floats) -> None:
    axes.imshow(image)
    axes.set(xticks=[], yticks=[], autoscale_on=False)
    for boxes, colour in ((true_xyxy, TRUE_COLOUR), (found_xyxy, FOUND_COLOUR)):
        for x1, y1, x2, y2 in boxes:
            axes.plot([x1, x2, x2, x1, x1], [y1, y1, y2, y2, y1], color=colour, linewidth=1)
