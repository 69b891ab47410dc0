"""An authority's policy: the action, priority and deadline for each finding."""

import datetime
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from wayside.core.errors import WaysideError
from wayside.core.files import replacing
from wayside.core.records import Asset
from wayside.inventory.entries import Action
from wayside.inventory.flat import MEASUREMENTS
from wayside.knowledge_base.schema import Defect, Schema, load_schema, split_value

SHIPPED_POLICY = Path(__file__).with_name("policy.toml")


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Priority(_Entry):
    name: str
    days: int = Field(ge=0, le=36500)
    working_days: bool = False
    inspect_from: float = Field(0.7, ge=0, le=1)

    def due(self, found_on: datetime.date) -> datetime.date:
        if self.working_days and self.days:
            return datetime.date.fromisoformat(str(np.busday_offset(found_on, self.days, roll="backward")))
        return found_on + datetime.timedelta(self.days)

    @property
    def period(self) -> str:
        unit = "working day" if self.working_days else "day"
        return f"within {self.days} {unit}{'s' * (self.days > 1)}" if self.days else "the same day"


class Rule(_Entry):
    categories: list[str] = []
    findings: list[Defect | Literal["missing", "moved", "new"]] = []
    names: str = ""
    when: dict[str, list[str]] = {}
    above: dict[str, float] = {}
    below: dict[str, float] = {}
    ignore: bool = False
    action: Action = "inspect"
    task: str = ""
    priority: str = ""

    @model_validator(mode="after")
    def _can_apply(self) -> Self:
        if strangers := (self.above | self.below).keys() - MEASUREMENTS:
            raise ValueError(f"{min(strangers)} is not among the measurements {', '.join(MEASUREMENTS)}")
        if bool(self.findings) == bool(self.names) or (self.names and not self.above | self.below):
            raise ValueError("a rule needs either `findings`, or `names` with `above` or `below`")
        return self

    def fits(self, asset: Asset) -> bool:
        if self.categories and asset.category not in self.categories:
            return False
        for name, wanted in self.when.items():
            if name not in asset.attributes or set(wanted).isdisjoint(split_value(asset.attributes[name].value or "")):
                return False
        return all(margin is not None and margin > 0 for _, margin in self.margins(asset))

    def margins(self, asset: Asset) -> Iterator[tuple[str, float | None]]:
        """How far each measurement is beyond its limit; None where it was not measured."""
        for sign, limits in ((1, self.above), (-1, self.below)):
            for name, limit in limits.items():
                value = asset.measured(name)
                yield name, None if value is None else sign * (value - limit)


class Policy(_Entry):
    name: str
    sure_from: float = Field(0.8, ge=0, le=1)
    priorities: list[Priority] = Field(min_length=1)
    rules: list[Rule]

    @model_validator(mode="after")
    def _priorities_exist(self) -> Self:
        for number, rule in enumerate(self.rules, 1):
            if not rule.ignore and rule.priority not in (priority.name for priority in self.priorities):
                raise ValueError(f"rule {number} has the priority {rule.priority!r}, which is not listed")
        return self

    def rule_for(self, asset: Asset, finding: str) -> Rule | None:
        fitting = (rule for rule in self.rules if finding in (*rule.findings, rule.names) and rule.fits(asset))
        rule = next(fitting, None)
        return None if rule is None or rule.ignore else rule

    def level(self, rule: Rule) -> int:
        """1 is the most urgent."""
        return [priority.name for priority in self.priorities].index(rule.priority) + 1


def _in_force(*folders: Path | None) -> Path:
    own = (folder / SHIPPED_POLICY.name for folder in folders if folder)
    return next(filter(Path.exists, own), SHIPPED_POLICY)


def copy_policy(folder: Path, kb: Path | None = None) -> Path:
    """The folder's policy.toml, which unless it exists is made from the knowledge base's or the shipped one."""
    path = folder / SHIPPED_POLICY.name
    if not path.exists():
        with replacing(path) as draft:
            draft.write_bytes(_in_force(kb).read_bytes())
    return path


def load_policy(schema: Schema, *folders: Path | None) -> Policy:
    """The policy.toml of the first folder that has one, or else the shipped one."""
    path = _in_force(*folders)
    try:
        policy = Policy.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig", errors="replace")))
    except tomllib.TOMLDecodeError as error:
        raise WaysideError(f"{path}: not valid TOML ({error}). Correct that line.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"][:3])
        raise WaysideError(f"{path}: {place or 'rules'}: {fault['msg']}. Correct that entry.") from error
    # A misspelt category or value would silently demote its hazards to the general rules.
    known = load_schema().categories | schema.categories
    for rule in policy.rules:
        rule.categories = [name if name in known else schema.require_category(name) for name in rule.categories]
        for name, values in rule.when.items():
            listed = [known[each].attributes[name] for each in rule.categories if name in known[each].attributes]
            if listed and (stray := [value for value in values if all(value not in each.values for each in listed)]):
                raise WaysideError(f"{path}: {name} is never {stray[0]!r}. Use {', '.join(listed[0].values)}.")
    return policy
