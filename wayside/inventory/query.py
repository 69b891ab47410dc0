"""The typed, read-only query language. Its docstrings and descriptions are what a language model sees of it."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from wayside.core.errors import WaysideError

Comparison = Literal["eq", "gt", "ge", "lt", "le"]
RelationKind = Literal[
    "within", "same_pole", "above", "below", "north", "south", "east", "west",
    "before", "after", "same_side", "opposite_side",
]  # fmt: skip
Statistic = Literal["minimum", "maximum", "mean", "median", "sum"]
Value = bool | int | float | str | None

NEAR_M = 25.0


class Unanswerable(WaysideError):
    """The question was not understood, or the data cannot tell. The message says which."""


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Condition(Part):
    """A test of one field: against `values`, a `number`, or the same field of other assets. Unknown never passes."""

    field: str
    op: Comparison = "eq"
    values: list[str] = []
    number: float | None = None
    than: "Selection | None" = Field(None, description="Compare with these assets: their mean, or their label.")
    alternatives: "list[Condition]" = Field([], description="Passing any of these passes too.")
    negated: bool = False


class Relation(Part):
    """A link of the scene graph to other assets. Distances are in plan; before and after follow the drive."""

    kind: RelationKind
    to: "Selection"
    radius_m: float = Field(NEAR_M, ge=0, description="For `within`.")
    at_least: int = Field(1, ge=1, le=100, description="For `within`: how many of them must be that close.")
    negated: bool = False


class Quantity(Part):
    field: str = Field(description="A numeric field; or `distance` to the nearest of `to`; or `neighbours` among `to`.")
    to: "Selection | None" = None
    radius_m: float = Field(NEAR_M, ge=0, description="For `neighbours`.")


class Pick(Quantity):
    """Keeps the assets with the least or the most of a quantity, such as the tallest or the nearest."""

    order: Literal["minimum", "maximum"]
    count: int = Field(1, ge=1)
    skip: int = Field(0, ge=0, description="1 for the second nearest.")


class Selection(Part):
    """The assets that meet every part given; `pick` applies last. Rejected and missing ones count only if asked for."""

    categories: list[str] = []
    ids: list[str] = []
    result: int | None = Field(None, description="The assets of an earlier result, by its number.")
    point: tuple[float, float] | None = Field(None, description="In place of assets, an x and y to measure from.")
    any_of: "list[Selection]" = []
    excluding: "Selection | None" = None
    where: list[Condition] = []
    relations: list[Relation] = []
    pick: Pick | None = None
    include_absent: bool = Field(False, description="Also rejected and missing assets.")


class Find(Part):
    """Which assets, how many, whether any, or where they are."""

    op: Literal["list", "count", "exists", "locate"]
    of: Selection


class Test(Part):
    """Whether all of `of` are among `are`, or what share is."""

    op: Literal["all", "percentage", "fraction"]
    of: Selection
    are: Selection


class CountTest(Part):
    """Whether the number of assets compares so with `number`."""

    op: Literal["count_is"]
    of: Selection
    test: Comparison
    number: float


class Group(Part):
    """The value of a field for one asset, or the number of assets for each value."""

    op: Literal["value", "group", "most_common", "least_common", "count_distinct"]
    of: Selection
    field: str


class Aggregate(Quantity):
    op: Statistic
    of: Selection
    by: str | None = Field(None, description="A field to group by.")
    best: Literal["minimum", "maximum"] | None = Field(None, description="Name the group with this extreme.")


class Distance(Part):
    """Metres in plan between the closest pair, or the compass direction from `to` towards `of`."""

    op: Literal["distance", "direction"]
    of: Selection
    to: Selection


class Compare(Quantity):
    """Compares selections by `count`, by distance, or by a field (its mean over several assets)."""

    op: Literal["which", "whether", "difference"]
    sides: list[Selection] = Field(min_length=2)
    test: Comparison = "gt"


Query = Annotated[Find | Test | CountTest | Group | Aggregate | Distance | Compare, Field(discriminator="op")]


class Result(BaseModel):
    """What a query or another tool found. Every number in it was computed from the inventory."""

    text: str
    value: Value = None
    asset_ids: list[str] = []
    reading: str = ""  # how the request was understood, in words
    subject: Selection | None = None  # what "those" or "it" means next
