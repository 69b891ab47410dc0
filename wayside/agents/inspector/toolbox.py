"""The tools wrapped once, for the local reader, a served model and MCP alike."""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from wayside.agents.inspector import tools
from wayside.agents.inspector.desk import Desk
from wayside.inventory.query import Result, Selection, Unanswerable

TOOLS: dict[str, Callable[..., Result]] = {
    tool.__name__: tool
    for tool in (
        tools.query, tools.show, tools.explain, tools.purpose, tools.standard, tools.history, tools.work_orders,
        tools.look, tools.look_around, tools.export, tools.correct, tools.guide,
    )
}  # fmt: skip
WRITING = ("export", "correct")


def _arguments_model(name: str) -> type[BaseModel]:
    _desk, *parameters = inspect.signature(TOOLS[name]).parameters.values()
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in parameters
    }
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)


ARGUMENTS = {name: _arguments_model(name) for name in TOOLS}


def checked(tool: str, arguments: object, subjects: list[dict[str, Any] | None]) -> dict[str, Any]:
    """The typed arguments of a call, with each earlier result's number replaced by its selection."""
    if tool not in TOOLS:
        raise Unanswerable(f"There is no tool {tool}. There are {', '.join(TOOLS)}.")
    try:
        model = ARGUMENTS[tool].model_validate(arguments)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:3]]
        raise Unanswerable(f"The request does not fit {tool} ({'; '.join(faults)}).") from None
    _link(model, subjects)
    return dict(model)


def run_tool(desk: Desk, tool: str, arguments: dict[str, Any], confirm: Callable[[str], bool]) -> Result:
    """No record changes unless `confirm`, which must ask a person, agrees."""
    if tool == "correct" and not confirm(proposal := tools.proposal(desk, **arguments).words()):
        return Result(text="Nothing was changed.", reading=proposal)
    return TOOLS[tool](desk, **arguments)


def remembered(result: Result) -> dict[str, Any] | None:
    return result.subject.model_dump(exclude_defaults=True) if result.subject else None


def _link(part: object, subjects: list[dict[str, Any] | None]) -> None:
    for child in part if isinstance(part, list) else dict(part).values() if isinstance(part, BaseModel) else ():
        _link(child, subjects)
    if isinstance(part, Selection) and part.result is not None:
        if not 1 <= part.result <= len(subjects) or subjects[part.result - 1] is None:
            raise Unanswerable(f"There is no earlier result {part.result} with assets.")
        if part.any_of:
            raise Unanswerable("Give `result` or `any_of`, not both.")
        part.any_of, part.result = [Selection.model_validate(subjects[part.result - 1])], None
