"""A call of a tool, as the local reader and a served model both make it."""

from typing import Any, TypedDict

from pydantic import BaseModel


class Call(TypedDict):
    id: str
    tool: str
    arguments: Any  # JSON values; checked when the tool runs


def call(tool: str, **arguments: object) -> Call:
    plain = {
        name: value.model_dump(exclude_defaults=True) if isinstance(value, BaseModel) else value
        for name, value in arguments.items()
    }
    return Call(id="", tool=tool, arguments=plain)
