"""Extending a knowledge base's schema with what it is taught. People's own edits and comments are kept."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, get_args

import tomlkit
from filelock import FileLock

from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.knowledge_base.schema import (
    MOST_VALUES,
    Attribute,
    Category,
    Defect,
    load_schema,
    parse_schema,
    schema_path,
    spelling_key,
    split_value,
)
from wayside.knowledge_base.wear import SOUND_GRADES, WORN_GRADES

Vocabulary = Mapping[str, Mapping[str, Iterable[str]]]  # the values of each attribute of each category
DefectMap = Mapping[tuple[str, str], str]  # the standard defect for an attribute and a value

GRADES = {*SOUND_GRADES, *WORN_GRADES}  # a matter of judgement, which only exemplars can convey


def locked(kb: Path) -> AbstractContextManager[object]:
    """Held for every change, and for every use of Chroma, whose embedded client is not safe across processes."""
    return FileLock(kb / ".lock")


def extend_schema(kb: Path, vocabulary: Vocabulary, defects: DefectMap | None = None) -> list[str]:
    """Adds the categories, attributes and values that are new, and says in words what it added."""
    with locked(kb):
        schema = load_schema(kb)
        document: Any = tomlkit.parse(schema_path(kb).read_text(encoding="utf-8-sig"))
        added, unmapped = [], dict(defects or {})
        for name, attributes in vocabulary.items():
            if name not in document:
                document[name] = tomlkit.table()
                added.append(f"new category {name}")
            category = schema.categories.get(name, Category())
            for attribute, written in attributes.items():
                tables = document[name].setdefault("attributes", tomlkit.table(is_super_table=True))
                entry = tables.setdefault(attribute, {"values": []})
                new = _new_values(category.attributes.get(attribute), written, f"{name} {attribute}")
                entry["values"].extend(new)
                if attribute not in category.attributes and GRADES.intersection(map(spelling_key, new)):
                    entry["subtle"] = True
                added += [f"{name} {attribute} takes {', '.join(new)}"] if new else []
                for value in entry["values"]:
                    unmapped.pop((attribute, value), None)
                    defect = (defects or {}).get((attribute, value)) or (value in new and _evident(category, value))
                    if defect and entry.get("defects", {}).get(value) != defect:
                        entry.setdefault("defects", tomlkit.inline_table())[value] = defect
                        added.append(f"{name} {attribute}: {value} counts as the defect {defect}")
                    elif not defect and value in new and spelling_key(value) in WORN_GRADES:
                        added.append(f"{name} {attribute}: {value} raises no work order until mapped with --defect")
        for attribute, value in unmapped:
            raise WaysideError(f"--defect {attribute}:{value}: the labels have no such attribute and value.")
        text = tomlkit.dumps(document)
        parse_schema(text, kb / "schema.toml")
        if added or not (kb / "schema.toml").exists():
            with replacing(kb / "schema.toml") as draft:
                draft.write_text(text, encoding="utf-8")
    return added


def spelled(category: Category | None, labels: Mapping[str, str]) -> dict[str, str]:
    """Labels in the schema's own spelling, where it has one."""
    known = category.attributes if category else {}
    return {name: known[name].spelling(value) if name in known else value for name, value in labels.items()}


def _new_values(known: Attribute | None, written: Iterable[str], title: str) -> list[str]:
    values = sorted(set(written))
    if len(values) > MOST_VALUES:
        raise WaysideError(
            f"{title} has {len(values)} different values, and an attribute may have {MOST_VALUES}. "
            "Remove that column from the labels, or group its values."
        )
    if known and known.multiple:
        values = [part for value in values for part in (*split_value(value), value)]
    grown = known.model_copy(deep=True) if known else Attribute.model_construct(values=[])
    for value in values:
        if grown.spelling(value) not in grown.values:
            grown.values.append(value)
    return grown.values[len(known.values) if known else 0 :]


def _evident(category: Category, value: str) -> str | None:
    """The defect that a new value plainly names. An open lid is a defect of a manhole, but not of a bin."""
    mapped = {word: defect for known in category.attributes.values() for word, defect in known.defects.items()}
    own_names = {name: name for name in get_args(Defect) if name != "open" or name in mapped.values()}
    meanings = {spelling_key(word): defect for word, defect in (mapped | own_names).items()}
    return meanings.get(spelling_key(value)) if spelling_key(value) not in ("yes", "no") else None
