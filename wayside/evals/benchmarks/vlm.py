"""Scoring a crop's attributes against generating them as JSON, with one model, precision and image size."""

import json
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch

from wayside.core.arrays import Pixels
from wayside.core.settings import Settings
from wayside.evals.benchmarks.timing import Timing, seconds
from wayside.knowledge_base.questions import question_about
from wayside.knowledge_base.schema import Category, in_words, load_schema
from wayside.models.vlm import Enquiry
from wayside.models.vlm_local import LocalVlm
from wayside.prompts import render

CROP_SIDE_PX = 256


def score_attributes(vlm: LocalVlm, crop: Pixels, name: str, category: Category) -> dict[str, str]:
    questions = [question_about(name, *named) for named in category.attributes.items()]
    replies = zip(category.attributes.items(), vlm.score([Enquiry([crop], questions)])[0], strict=True)
    return {key: attribute.values[reply.argmax()] for (key, attribute), reply in replies}


def generate_attributes(vlm: LocalVlm, crop: Pixels, name: str, category: Category) -> dict[str, str]:
    """The baseline at its best: decoding is held to the shortest valid JSON, so no token is wasted."""
    last = len(category.attributes) - 1
    fields = [
        [
            vlm.tokens_of(
                ("{" if place == 0 else " ") + json.dumps({key: value})[1:-1] + ("}" if place == last else ",")
            )
            for value in attribute.values
        ]
        for place, (key, attribute) in enumerate(category.attributes.items())
    ]
    prompt = render("attributes_as_json", category=in_words(name), attributes=category.attributes)
    inputs = vlm.generation_inputs([crop], prompt)
    start = inputs["input_ids"].shape[1]

    def allowed(_: int, tokens: torch.Tensor) -> list[int]:
        rest = tokens[start:].tolist()
        for spellings in fields:
            if not (done := next((whole for whole in spellings if rest[: len(whole)] == whole), None)):
                return [whole[len(rest)] for whole in spellings if whole[: len(rest)] == rest]
            rest = rest[len(done) :]
        return [vlm.processor.tokenizer.eos_token_id]

    output = vlm.model.generate(**inputs, max_new_tokens=400, do_sample=False, prefix_allowed_tokens_fn=allowed)
    return json.loads(vlm.processor.decode(output[0, start:], skip_special_tokens=True))


def time_scoring(vlm: LocalVlm, names: list[str], repeats: int) -> list[Timing]:
    """Medians, with the two ways taking turns after a warm-up. What a crop shows does not affect the time."""
    categories = load_schema().categories
    crop = np.random.default_rng(0).integers(0, 256, (CROP_SIDE_PX, CROP_SIDE_PX, 3), np.uint8)
    for way in (score_attributes, generate_attributes):
        way(vlm, crop, names[0], categories[names[0]])
    timings = []
    for name in names:
        jobs = [partial(way, vlm, crop, name, categories[name]) for way in (score_attributes, generate_attributes)]
        scored, generated = map(median, zip(*([seconds(job) for job in jobs] for _ in range(repeats)), strict=True))
        job = f"VLM on one {in_words(name)}, {len(categories[name].attributes)} attributes"
        timings.append(Timing(job, scored, "generating JSON", generated, vlm.name))
    return timings


def scoring_against_generating(folder: Path, large: bool, settings: Settings | None = None) -> list[Timing]:
    names = list(load_schema().categories) if large else ["traffic_sign", "manhole"]
    return time_scoring(LocalVlm((settings or Settings()).model("vlm")), names, repeats=3)
