"""The HTTP back end against a small server that answers as vLLM does, from the tiny Qwen3-VL's real logits."""

import base64
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch
from PIL import Image

from wayside.agents.comprehension import diagnose
from wayside.core.errors import WaysideError
from wayside.core.images import encoded
from wayside.core.settings import Settings
from wayside.models import vlm_server
from wayside.models.vlm import Enquiry, Question
from wayside.models.vlm_local import LocalVlm
from wayside.models.vlm_server import ServedVlm, connect
from wayside.training.synth import _edited

MODELS = [{"id": "base", "root": "Qwen/tiny"}, {"id": "tuned", "root": "/adapters/one", "parent": "base"}]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply({"data": MODELS})

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.keys.add(self.headers["Authorization"])
        if self.path == "/v1/images/edits":
            white = encoded(Image.new("RGB", (64, 64), "white"), "PNG")
            return self.reply({"data": [{"b64_json": base64.b64encode(white).decode()}] if b"rust" in raw else []})
        body, vlm = json.loads(raw), self.server.vlm
        if self.path == "/tokenize":
            return self.reply({"tokens": vlm.tokens_of(vlm._chat(body["messages"]))})
        if self.path == "/detokenize":
            return self.reply({"prompt": vlm.processor.decode(body["tokens"])})
        self.server.completions.append(body)
        if self.server.failures:
            self.server.failures -= 1
            return self.reply({"error": {"message": "engine dead"}}, 503)
        return self.reply({"choices": [self.write(body) if "response_format" in body else self.next_token(body)]})

    def write(self, body):
        tokens = [('{"text": "', -9.0), ("ST", -0.1), ("OP", -0.2), ('"}', -7.0)]
        content = [{"token": token, "logprob": logprob} for token, logprob in tokens]
        return {"message": {"content": '{"text": "STOP"}'}, "logprobs": {"content": content}}

    def next_token(self, body):
        vlm, parts = self.server.vlm, body["messages"][0]["content"]
        images = [
            Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].split(",")[1]))) for part in parts[:-1]
        ]
        parts[:-1] = [{"type": "image"}] * len(images)
        inputs = vlm.processor(images=images or None, text=vlm._chat(body["messages"]), return_tensors="pt")
        with torch.no_grad():
            logprobs = vlm.model(**inputs).logits[0, -1].log_softmax(0)
        entries = [{"token": f"token_id:{token}", "logprob": value} for token, value in enumerate(logprobs.tolist())]
        chosen = max(body["allowed_token_ids"], key=lambda token: logprobs[token])
        likeliest = [entries[token] for token in logprobs.topk(min(body["top_logprobs"], 20)).indices]
        return {"logprobs": {"content": [{**entries[chosen], "top_logprobs": likeliest}]}}

    def reply(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tiny_qwen):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.vlm, server.completions, server.failures, server.keys = LocalVlm(tiny_qwen), [], 0, set()
        server.vlm.model.float()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_shared_first_tokens_and_more_than_twenty_options_score_as_in_process(server, manhole):
    questions = [
        Question("Which?", ("Warning", "Warning bend", "Warning double bend", "Stop")),
        Question("Which letter?", tuple("ABCDEFGHIJKLMNOPQRSTUVWXYZ")),
    ]
    enquiries = [Enquiry([manhole(True, 0)[:30]], questions), Enquiry([manhole(False, 1)[:30]] * 2, questions[:1])]
    served, local = ServedVlm(server.url).score(enquiries), server.vlm.score(enquiries)
    assert np.concatenate([*served[0], *served[1]]) == pytest.approx(np.concatenate([*local[0], *local[1]]), abs=0.01)


@pytest.mark.parametrize("adapter", ["tuned", "/adapters/one"])
def test_an_adapter_is_asked_for_by_its_served_name(server, adapter, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    vlm = ServedVlm(f"{server.url}/v1/", adapter=adapter)
    vlm.choose([], "Well?", ["Yes", "No"])
    assert {body["model"] for body in server.completions} == {"tuned"}
    assert (vlm.title, server.keys) == ("Qwen/tiny + tuned", {"Bearer none"})


def test_what_the_server_lacks_is_refused_with_what_it_has(server):
    with pytest.raises(WaysideError, match=r"no adapter 'other' \(it has: tuned"):
        ServedVlm(server.url, adapter="other")
    with pytest.raises(WaysideError, match=r"no model 'other'.*base, tuned"):
        ServedVlm(server.url, model="other")
    with pytest.raises(WaysideError, match="not a server's address"):
        ServedVlm("base")


def test_retries_are_bounded(server):
    vlm = ServedVlm(server.url)
    server.failures = vlm_server.RETRIES
    assert vlm.choose([], "Well?", ["Yes", "No"]).sum() == pytest.approx(1)
    server.failures, server.completions = 100, []
    with pytest.raises(WaysideError, match="engine dead"):
        vlm.choose([], "Well?", ["Yes", "No"])
    assert len(server.completions) == vlm_server.RETRIES + 1


def test_a_server_that_hangs_times_out(server, monkeypatch):
    monkeypatch.setattr(vlm_server, "TIMEOUT_S", 0.05)
    monkeypatch.setattr(vlm_server, "RETRIES", 0)
    server.shutdown()  # the socket still listens
    with pytest.raises(WaysideError, match="does not answer"):
        connect(server.url)


def test_a_legend_comes_as_json_with_the_confidence_of_its_own_tokens(server, labels):
    settings = Settings(vlm_url=server.url)
    (found,) = diagnose([labels.with_name("0.png")], "sign", settings, read_texts=True)
    assert found.attributes["legend"].value == "STOP"
    assert found.attributes["legend"].confidence == pytest.approx(np.exp(-0.2), abs=1e-3)
    assert server.completions[-1]["response_format"]["type"] == "json_schema"
    assert "vlm" in found.attributes["condition"].sources


def test_an_editing_model_changes_only_the_object(server, manhole):
    image, mask = manhole(False, 0), np.pad(np.ones((32, 32), bool), 32)
    edited = _edited(connect(server.url), image, mask, "rust", "manhole")
    assert (edited[mask] == 255).all() and (edited[~mask] == image[~mask]).all()
