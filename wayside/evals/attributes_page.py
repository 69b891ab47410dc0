"""The attribute evaluation as one self-contained page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from wayside.core.files import replacing
from wayside.core.images import data_url
from wayside.evals.attributes_metrics import Sample, confusion, split_by
from wayside.evals.reporting import Report
from wayside.knowledge_base.exemplars import Labelled, read_crops

MISTAKES_SHOWN = 12  # for each attribute and method, the surest first
THUMBNAIL_PX = 160


@dataclass(frozen=True)
class _Panel:
    method: str
    values: list[str]
    counts: list[list[int]]
    mistakes: list[Sample]


def write_page(path: Path, report: Report, samples: Sequence[Sample], pictures: Mapping[str, Labelled]) -> None:
    tasks = {
        task: [_panel(method, part) for method, part in split_by(own, "method").items()]
        for task, own in split_by(samples, "task").items()
    }
    shown = sorted({sample.picture for panels in tasks.values() for panel in panels for sample in panel.mistakes})
    thumbnails = {}
    for name, crop in zip(shown, read_crops(pictures[name] for name in shown), strict=True):
        thumbnail = Image.fromarray(crop)
        thumbnail.thumbnail((THUMBNAIL_PX, THUMBNAIL_PX))
        thumbnails[name] = data_url(thumbnail, "JPEG")
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("attributes.html.j2").render(report=report, tasks=tasks, thumbnails=thumbnails)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _panel(method: str, samples: Sequence[Sample]) -> _Panel:
    values, counts = confusion(samples)
    mistakes = sorted((sample for sample in samples if not sample.right), key=lambda sample: -sample.confidence)
    return _Panel(method, values, counts.sum(axis=0).astype(int).tolist(), mistakes[:MISTAKES_SHOWN])
