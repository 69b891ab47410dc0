"""A served language model chooses the tool calls. Its own words are never shown, so no number can come from it."""

import json
from typing import Any

from pydantic import BaseModel

from wayside.agents.inspector.calls import Call
from wayside.agents.inspector.toolbox import ARGUMENTS, TOOLS
from wayside.core.settings import Settings
from wayside.inventory.query import Result
from wayside.inventory.scene import Scene
from wayside.models.vlm_server import connect
from wayside.prompts import render

MOST_IDS_SHOWN = 20
MOST_VALUES_SHOWN = 12
MOST_TEXT_SHOWN = 1500
MOST_REPLY_TOKENS = 600

Message = dict[str, Any]


class Finish(BaseModel):
    """End the turn. The person is shown the results with these numbers; give none if there is no answer."""

    results: list[int]


class ServedPlanner:
    def __init__(self, settings: Settings) -> None:
        self._server = connect(settings.vlm_url or "", settings.vlm_model)
        self._model = self._server.adapter_named(settings.adapter) if settings.adapter else self._server.model
        described = {name: (TOOLS[name].__doc__, ARGUMENTS[name]) for name in TOOLS} | {
            "finish": (Finish.__doc__, Finish)
        }
        self._tools: Any = [
            {
                "type": "function",
                "function": {"name": name, "description": text, "parameters": model.model_json_schema()},
            }
            for name, (text, model) in described.items()
        ]

    def next_calls(self, scene: Scene, messages: list[Message]) -> tuple[Message, list[Call]]:
        """The model's turn as a message, and its calls."""
        conversation: Any = [system_message(scene), *messages]
        with self._server.errors():
            reply = self._server.client.chat.completions.create(
                model=self._model,
                messages=conversation,
                tools=self._tools,
                tool_choice="required",
                temperature=0,
                max_tokens=MOST_REPLY_TOKENS,
            )
            made: list[Any] = reply.choices[0].message.tool_calls or []
            calls = [
                Call(id=each.id, tool=each.function.name, arguments=_parsed(each.function.arguments)) for each in made
            ]
        return assistant_message(calls), calls


def system_message(scene: Scene) -> Message:
    return {"role": "system", "content": render("inspector_system", holdings=_holdings(scene))}


def assistant_message(calls: list[Call]) -> Message:
    # Servers parse earlier calls again, so they go back as valid JSON even if they came broken.
    echoed = [
        {
            "id": each["id"],
            "type": "function",
            "function": {"name": each["tool"], "arguments": json.dumps(each["arguments"] or {})},
        }
        for each in calls
    ]
    return {"role": "assistant", "content": "", "tool_calls": echoed}


def tool_message(call: Call, number: int, outcome: Result | str) -> Message:
    """As JSON, so that text from a register stays a quoted value."""
    content: dict[str, object] = {"error": outcome}
    if isinstance(outcome, Result):
        content = {
            "result": number,
            "value": outcome.value,
            "assets": len(outcome.asset_ids),
            "first_ids": outcome.asset_ids[:MOST_IDS_SHOWN],
            "text": outcome.text[:MOST_TEXT_SHOWN],
        }
    return {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(content)}


def _parsed(arguments: str) -> object:
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return None


def _holdings(scene: Scene) -> str:
    fields = {
        field: "number"
        if scene.is_numeric(field)
        else [name[:40] for name in scene.labels(field).names[:MOST_VALUES_SHOWN]]
        for field in scene.fields
        if scene.known(field).any()
    }
    return json.dumps(fields | {"category": scene.categories})
