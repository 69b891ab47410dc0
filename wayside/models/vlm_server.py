"""A VLM served by vLLM, over its OpenAI-compatible HTTP interface."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import openai
from scipy.special import softmax

from wayside.core.arrays import Floats, Pixels
from wayside.core.errors import WaysideError
from wayside.core.images import data_url
from wayside.models.vlm import Enquiry, Message, Question, Vlm, Written, conversation, fitted
from wayside.models.vlm_options import Fork, forks_of

TIMEOUT_S = 120
CONNECT_TIMEOUT_S = 5
RETRIES = 2
CONCURRENT_REQUESTS = 16
MOST_LOGPROBS = 20  # vLLM's default limit
NEGLIGIBLE = 0.005  # a probability that is not worth another request


@dataclass(frozen=True)
class Server:
    url: str
    client: openai.OpenAI
    model: str = ""  # the base model, as the server names it
    weights: str = ""  # what the server loaded under that name
    adapters: tuple[tuple[str, str], ...] = ()  # each one's name and folder

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except openai.APIConnectionError as error:
            raise WaysideError(
                f"{self.url}: the VLM server does not answer ({error}). Start it and repeat the command."
            ) from error
        except openai.APIError as error:
            raise WaysideError(
                f"{self.url}: the VLM server refused a request ({error.message[:300]}). Check its log, and "
                "WAYSIDE_VLM_KEY if it needs a key."
            ) from error
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise WaysideError(f"{self.url}: the reply is not vLLM's ({error!r}). Check the address.") from error

    def adapter_named(self, wanted: str) -> str:
        """The served name of an adapter given by its name or its folder."""
        for name, folder in self.adapters:
            if wanted == name or Path(wanted).resolve() == Path(folder).resolve():
                return name
        served = ", ".join(name for name, _ in self.adapters) or "none"
        raise WaysideError(
            f"{self.url}: serves no adapter {wanted!r} (it has: {served}). "
            "Start it with --enable-lora --lora-modules NAME=FOLDER."
        )


def connect(url: str, model: str | None = None) -> Server:
    if not url.startswith(("http://", "https://")):
        raise WaysideError(f"{url}: not a server's address. Give one such as http://127.0.0.1:8000/v1.")
    url = url.rstrip("/").removesuffix("/v1")
    client = openai.OpenAI(
        base_url=f"{url}/v1",
        api_key=os.environ.get("WAYSIDE_VLM_KEY") or "none",  # never OPENAI_API_KEY, which is another party's secret
        timeout=openai.Timeout(TIMEOUT_S, connect=CONNECT_TIMEOUT_S),
        max_retries=RETRIES,
    )
    with Server(url, client).errors():
        served = {entry.id: entry.to_dict() for entry in client.models.list().data}
        roots = {name: str(entry.get("root") or name) for name, entry in served.items()}
        adapters = tuple((name, roots[name]) for name, entry in served.items() if entry.get("parent"))
    model = model or next((name for name in served if name not in dict(adapters)), "")
    if model not in served:
        raise WaysideError(f"{url}: serves no model {model!r}. Give --vlm-model one of: {', '.join(served)}.")
    return Server(url, client, model, roots[str(served[model].get("parent") or model)], adapters)


class ServedVlm(Vlm):
    def __init__(self, url: str, model: str | None = None, adapter: str | None = None) -> None:
        self.server = connect(url, model)
        self.name = self.server.weights
        self._served_as = self.server.adapter_named(adapter) if adapter else self.server.model
        self.adapter = self._served_as if self._served_as in dict(self.server.adapters) else None
        self._forks: dict[tuple[str, ...], list[tuple[Fork, str]]] = {}

    def score(self, enquiries: Sequence[Enquiry]) -> list[list[Floats]]:
        pool = ThreadPoolExecutor(CONCURRENT_REQUESTS)
        try:
            with self.server.errors():
                for options in {question.options for enquiry in enquiries for question in enquiry.questions}:
                    self._learn_forks(options)
                parts = [[_image_part(image) for image in enquiry.images] for enquiry in enquiries]
                # An enquiry's first question puts its images in the prefix cache, for the others to find there.
                firsts = list(pool.map(self._score_question, parts, [enquiry.questions[0] for enquiry in enquiries]))
                others = [
                    [pool.submit(self._score_question, images, question) for question in enquiry.questions[1:]]
                    for images, enquiry in zip(parts, enquiries, strict=True)
                ]
                return [[first, *(job.result() for job in jobs)] for first, jobs in zip(firsts, others, strict=True)]
        finally:
            pool.shutdown(cancel_futures=True)

    def write(self, images: Sequence[Pixels], prompt: str, max_tokens: int = 48) -> Written:
        answer = {"type": "string", "maxLength": 3 * max_tokens}
        shape = {"type": "object", "properties": {"text": answer}, "required": ["text"], "additionalProperties": False}
        with self.server.errors():
            choice = self._complete(
                conversation([_image_part(image) for image in images], prompt),
                response_format={"type": "json_schema", "json_schema": {"name": "answer", "schema": shape}},
                max_tokens=3 * max_tokens + 16,  # a token for each character at worst, and the JSON around them
            )
            if choice.finish_reason == "length":
                return Written("", 0.0)
            text = json.loads(choice.message.content, strict=False)["text"].strip()
            return Written(text, _least_likely_inside(text, choice.logprobs.content))

    def _score_question(self, image_parts: list[Message], question: Question) -> Floats:
        probabilities = np.ones(len(question.options))
        for fork, answer_so_far in self._forks[question.options]:
            branches = list(fork.branches.values())
            shares = np.full(len(branches), 1 / len(branches))
            if probabilities[branches[0][0]] > NEGLIGIBLE:
                shares = self._shares(conversation(image_parts, question.text, answer_so_far), list(fork.branches))
            for options, share in zip(branches, shares, strict=True):
                probabilities[options] *= share
        return probabilities

    def _shares(self, messages: list[Message], tokens: list[int]) -> Floats:
        """The probabilities of `tokens` among themselves.

        A reply holds the logprobs of the 20 likeliest tokens, and of the one chosen. Allowing only the tokens that
        are still unknown therefore reveals the likeliest of them, which is a ceiling for the rest.
        """
        known: dict[int, float] = {}
        ceiling = 0.0
        while unknown := [token for token in tokens if token not in known]:
            if known and len(unknown) * np.exp(ceiling - max(known.values())) < NEGLIGIBLE:
                break
            extras = {**_continuation(messages), "allowed_token_ids": unknown, "return_tokens_as_token_ids": True}
            reply = self._complete(messages, max_tokens=1, top_logprobs=MOST_LOGPROBS, extra_body=extras)
            chosen = reply.logprobs.content[0]
            seen = {int(item.token.removeprefix("token_id:")): item.logprob for item in (chosen, *chosen.top_logprobs)}
            if not seen.keys() & unknown:
                raise ValueError("allowed_token_ids was ignored")
            known |= {token: seen[token] for token in unknown if token in seen}
            ceiling = min(seen.values())
        return softmax([known.get(token, ceiling) for token in tokens])

    def _complete(self, messages: Any, **options: Any) -> Any:
        return self.server.client.chat.completions.create(
            model=self._served_as, messages=messages, temperature=0, logprobs=True, **options
        ).choices[0]

    def _learn_forks(self, options: tuple[str, ...]) -> None:
        if options not in self._forks:
            forks = forks_of(
                options, lambda chat: self._post("tokenize", messages=chat, **_continuation(chat))["tokens"]
            )
            self._forks[options] = [
                (fork, self._post("detokenize", tokens=fork.path)["prompt"].lstrip() if fork.path else "")
                for fork in forks
            ]

    def _post(self, route: str, **body: object) -> Any:
        body["model"] = self.server.model
        return self.server.client.post(f"{self.server.url}/{route}", body=body, cast_to=object)


def _continuation(messages: list[Message]) -> dict[str, bool]:
    begun = messages[-1]["role"] == "assistant"
    return {"add_generation_prompt": not begun, "continue_final_message": begun}


def _image_part(image: Pixels) -> Message:
    return {"type": "image_url", "image_url": {"url": data_url(fitted(image), "PNG")}}


def _least_likely_inside(text: str, tokens: Sequence[Any]) -> float:
    """The JSON around the text was forced on the model, so only the text's own tokens count."""
    ends = np.cumsum([len(token.token) for token in tokens])
    start = "".join(token.token for token in tokens).rfind(text)
    inside = [token.logprob for token, end in zip(tokens, ends, strict=True) if start < end <= start + len(text)]
    return float(np.exp(min(inside))) if inside and start >= 0 else 0.0
