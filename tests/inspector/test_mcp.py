import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from tests.inspector.street import small_street
from wayside.agents.inspector.toolbox import TOOLS
from wayside.inventory.store import Inventory


def test_a_real_client_queries_and_corrects_only_with_its_users_consent(tmp_path):
    command = StdioServerParameters(
        command=str(Path(sys.executable).with_name("wayside")), args=["mcp", str(small_street(tmp_path))]
    )
    consents, prompts = [False, True], []

    async def user(context, request):
        prompts.append(request.message)
        return ElicitResult(action="accept", content={"confirmed": consents.pop(0)})

    async def session():
        async with Client(command, elicitation_callback=user) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert tools.keys() == {*TOOLS, "ask"}
            assert "confirmation" not in tools["correct"].input_schema["properties"]
            await client.call_tool("query", {"query": {"op": "list", "of": {"categories": ["trash_bin"]}}})
            full = {"result": 1, "where": [{"field": "fullness", "values": ["full"]}]}
            reply = (await client.call_tool("query", {"query": {"op": "count", "of": full}})).structured_content
            assert (reply["value"], reply["asset_ids"]) == (1, ["TB-1"])
            assert (await client.call_tool("ask", {"question": "how many lamps"})).structured_content["value"] == 2
            assert (await client.call_tool("show", {"of": {"ids": ["nothing"]}})).is_error
            await client.call_tool("ask", {"question": "reject SL-1"})
            await client.call_tool("ask", {"question": "yes"})
            for stored in (0, 1):
                await client.call_tool("correct", {"of": {"ids": ["SL-1"]}, "action": "reject"})
                assert len(Inventory(tmp_path).corrections()) == stored

    asyncio.run(session())
    assert prompts == ["Shall I reject SL-1?"] * 2
