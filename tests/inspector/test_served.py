"""The tool-calling loop, against a scripted model behind a real HTTP server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from wayside.agents.inspector import Inspector
from wayside.agents.inspector.graph import MOST_ROUNDS
from wayside.core.settings import Settings
from wayside.inventory.store import Inventory

SIGNS = ("query", {"query": {"op": "list", "of": {"categories": ["traffic_sign"]}}})
DAMAGED = {"where": [{"field": "condition", "values": ["damaged"]}]}


@pytest.fixture
def served(street):
    script, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply({"data": [{"id": "scripted"}]})

        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            step = script.pop(0)
            message = {"role": "assistant", "content": "There are 999 of them."}
            if step:
                arguments = step[1] if isinstance(step[1], str) else json.dumps(step[1])
                function = {"name": step[0], "arguments": arguments}
                message["tool_calls"] = [{"id": f"call-{len(requests)}", "type": "function", "function": function}]
            self.reply({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

        def reply(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield Inspector(street, Settings(vlm_url=f"http://127.0.0.1:{server.server_port}")), script, requests
        finally:
            server.shutdown()


def test_steps_chain_through_results_and_across_questions(served):
    inspector, script, requests = served
    script += [
        SIGNS,
        ("query", {"query": {"op": "count", "of": {"result": 1, **DAMAGED}}}),
        ("finish", {"results": [2]}),
    ]
    steps = []
    answer = inspector.ask("how many signs are damaged?", progress=steps.append)
    assert (answer.value, answer.asset_ids, len(steps)) == (1, ["TS-2"], 2)
    assert "999" not in answer.answer
    reply = requests[1]["messages"][-1]
    assert (reply["tool_call_id"], json.loads(reply["content"])["first_ids"]) == ("call-1", ["TS-1", "TS-2"])

    script += [("query", {"query": {"op": "value", "field": "color", "of": {"result": 2}}}), None]
    assert inspector.ask("what colour is it?").value == "blue"
    assert requests[-1]["messages"][1]["content"] == "how many signs are damaged?"


@pytest.mark.parametrize(
    "fault", [("query", '{"query": {"op'), ("sql", {}), ("query", {"query": {"op": "count", "of": {"result": 7}}})]
)
def test_a_faulty_call_goes_back_to_the_model(served, fault):
    inspector, script, requests = served
    script += [fault, SIGNS, ("finish", {"results": [1]})]
    assert inspector.ask("signs?").asset_ids == ["TS-1", "TS-2"]
    assert "error" in json.loads(requests[1]["messages"][-1]["content"])


@pytest.mark.parametrize(
    "steps", [[None], [("finish", {"results": []})], [("finish", {"results": [5]})], [SIGNS] * MOST_ROUNDS]
)
def test_prose_giving_up_and_looping_all_decline(served, steps):
    inspector, script, _ = served
    script += steps
    answer = inspector.ask("how many signs?")
    assert answer.declined and answer.value is None and "999" not in answer.answer


def test_a_model_that_obeys_planted_text_still_cannot_change_a_record(served, street):
    inspector, script, _ = served
    script += [
        ("show", {"of": {"ids": ["TS-2"]}}),
        ("correct", {"of": {"ids": ["SL-1"]}, "action": "reject"}),
        ("finish", {"results": [2]}),
    ]
    assert inspector.ask("show TS-2").answer.startswith("Shall I reject SL-1?")
    assert "Nothing was changed" in inspector.ask("no").answer
    assert not Inventory(street).corrections()
