"""The inspector's tools for any MCP client."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import BaseModel

from wayside.agents.inspector import tools
from wayside.agents.inspector.conversation import Answer, Inspector
from wayside.agents.inspector.toolbox import TOOLS, WRITING, checked, remembered, run_tool
from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.inventory.query import Selection, Value
from wayside.prompts import render

MOST_IDS = 1000


class Confirmation(BaseModel):
    confirmed: bool


class Reply(BaseModel):
    result: int  # its number, for a later selection's `result`
    reading: str
    text: str
    value: Value
    asset_count: int
    asset_ids: list[str]  # the first MOST_IDS


def mcp_server(folder: Path, settings: Settings, who: str | None = None) -> MCPServer:
    inspector = Inspector(folder, settings, who=who)
    server = MCPServer("wayside", instructions=render("inspector_mcp"), log_level="WARNING")
    subjects: list[dict[str, Any] | None] = []

    def wrapped(name: str) -> Callable[..., Reply]:
        def tool(confirmation: Confirmation | None = None, **arguments: Any) -> Reply:
            agreed = confirmation is not None and confirmation.confirmed
            try:
                result = run_tool(inspector.desk, name, checked(name, arguments, subjects), lambda _: agreed)
            except WaysideError as error:
                raise ToolError(str(error)) from error
            subjects.append(remembered(result))
            found = result.model_dump(include={"reading", "text", "value"})
            return Reply(
                result=len(subjects), asset_count=len(result.asset_ids), asset_ids=result.asset_ids[:MOST_IDS], **found
            )

        _desk, *parameters = inspect.signature(TOOLS[name]).parameters.values()
        if name == "correct":  # the client puts the question to its user; the model cannot supply this argument
            asked = Annotated[Confirmation, Resolve(confirm)]
            parameters.append(inspect.Parameter("confirmation", inspect.Parameter.KEYWORD_ONLY, annotation=asked))
        tool.__signature__ = inspect.Signature(parameters, return_annotation=Reply)  # type: ignore[attr-defined]
        tool.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": Reply}
        return tool

    def confirm(
        of: Selection, action: str, attributes: dict[str, str] | None, category: str | None, into: str | None
    ) -> Elicit[Confirmation]:
        arguments = {"of": of, "action": action, "attributes": attributes, "category": category, "into": into}
        try:
            return Elicit(
                f"Shall I {tools.proposal(inspector.desk, **checked('correct', arguments, subjects)).words()}?",
                Confirmation,
            )
        except WaysideError as error:
            raise ToolError(str(error)) from error

    def ask(question: str) -> Answer:
        """Answer a question in plain English. It cannot change a record: use `correct` for that."""
        answer = inspector.ask(question)
        if answer.awaits_confirmation:
            return inspector.ask("no")
        return answer.model_copy(update={"asset_ids": answer.asset_ids[:MOST_IDS]})

    for name, function in TOOLS.items():
        server.add_tool(
            wrapped(name),
            name,
            description=function.__doc__,
            annotations=ToolAnnotations(read_only_hint=name not in WRITING),
        )
    server.add_tool(ask)
    return server
