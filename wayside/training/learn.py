"""Teaching a knowledge base from labelled pictures."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.knowledge_base.exemplars import ExemplarStore, vocabulary_of
from wayside.knowledge_base.labels import read_labels
from wayside.knowledge_base.schema import Defect, load_schema
from wayside.knowledge_base.teaching import DefectMap, extend_schema


@dataclass(frozen=True)
class Learned:
    summary: str
    schema_changes: list[str]


def learn(
    labels: Path,
    settings: Settings,
    split: str | None = None,
    *,
    category: str | None = None,
    attribute: str | None = None,
    defects: DefectMap | None = None,
    schema_only: bool = False,
) -> Learned:
    """Adds exemplars to `settings.kb`, or boxes if `labels` is a COCO file. Repeating it changes nothing."""
    store = ExemplarStore(settings)
    if labels.suffix.lower() == ".json":
        from wayside.training.detector_head import learn_boxes

        return Learned(learn_boxes(labels, store.kb, split, settings), [])
    items = read_labels(labels, load_schema(store.kb), split, category, attribute)
    if schema_only:
        return Learned("No exemplars were added.", extend_schema(store.kb, vocabulary_of(items), defects))
    added = store.add(items, defects)
    summary = f"Pictures read: {len(items)}. New exemplars: {added.new}. Relabelled: {added.relabelled}."
    return Learned(summary, added.schema_changes)


def parse_label(written: str) -> tuple[str, str]:
    attribute, _, value = map(str.strip, written.partition(":"))
    if not (attribute and value):
        raise WaysideError(f"{written}: write a label as ATTRIBUTE:VALUE, such as wear:weathered.")
    return attribute, value


def parse_defects(written: list[str]) -> DefectMap:
    """From entries such as "wear:weathered=faded"."""
    defects = {}
    for entry in written:
        label, _, defect = entry.rpartition("=")
        if defect not in get_args(Defect):
            raise WaysideError(f"--defect {entry}: write ATTRIBUTE:VALUE= and one of {', '.join(get_args(Defect))}.")
        defects[parse_label(label)] = defect
    return defects
