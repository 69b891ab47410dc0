import numpy as np
import pytest
import torch

from wayside.core.errors import WaysideError
from wayside.core.settings import Settings
from wayside.evals.benchmarks.vlm import generate_attributes
from wayside.knowledge_base.questions import question_about
from wayside.knowledge_base.schema import Attribute, load_schema
from wayside.models.vlm import Enquiry, Question
from wayside.models.vlm_loading import load_vlm
from wayside.models.vlm_local import LocalVlm

QUESTIONS = [
    Question("Which sign is this?", ("Warning", "Warning bend", "Warning double bend", "Stop")),
    Question("Which way is it? Answer Yes or No.", ("Yes", "No")),
]


@pytest.fixture(scope="module")
def qwen(tiny_qwen):
    vlm = LocalVlm(tiny_qwen)
    vlm.model.float()
    return vlm


def one_pass_a_fork(vlm, images, question):
    """The same probabilities from transformers' ordinary path: whole prompts, its own positions, all the logits."""
    probabilities = np.ones(len(question.options))
    for fork in vlm._forks_of(question):
        inputs = dict(vlm.generation_inputs(images, question.text))
        for name, more in {"input_ids": fork.path, "attention_mask": 1, "mm_token_type_ids": 0}.items():
            if name in inputs:
                tail = torch.tensor(more, dtype=torch.long).expand(1, len(fork.path))
                inputs[name] = torch.cat([inputs[name], tail], dim=1)
        with torch.no_grad():
            shares = vlm.model(**inputs).logits[0, -1, list(fork.branches)].float().softmax(0)
        for options, share in zip(fork.branches.values(), shares.tolist(), strict=True):
            probabilities[options] *= share
    return probabilities


def test_one_batched_tree_pass_equals_a_pass_for_each_fork(qwen, manhole):
    pictures = [[manhole(True, 0)], [manhole(False, 1)[:40], manhole(True, 2)[:, :60]], []]
    replies = qwen.score([Enquiry(images, QUESTIONS) for images in pictures])
    for images, reply in zip(pictures, replies, strict=True):
        for question, probabilities in zip(QUESTIONS, reply, strict=True):
            assert probabilities == pytest.approx(one_pass_a_fork(qwen, images, question), abs=1e-4)
    assert abs(replies[0][0] - replies[1][0]).max() > 0.01


def test_the_real_small_model_agrees_with_its_ordinary_path_and_sees_colour():
    vlm = load_vlm(Settings())
    red = np.pad(np.full((32, 32, 3), (220, 20, 20), np.uint8), ((16, 16), (16, 16), (0, 0)), constant_values=255)
    colour = question_about("square", "colour", Attribute(values=["green", "red", "blue"]))
    _, probabilities = vlm.score([Enquiry([red], [QUESTIONS[0], colour])])[0]
    assert probabilities.argmax() == 1
    assert probabilities == pytest.approx(one_pass_a_fork(vlm, [red], colour), abs=0.05)


def test_cached_encodings_give_the_same_answer_without_the_vision_tower(tiny_qwen, manhole, tmp_path):
    vlm = LocalVlm(tiny_qwen, feature_cache=tmp_path)
    first = vlm.choose([manhole(True, 0)], "Open?", ["Yes", "No"])
    vlm.model.model.visual = None
    assert vlm.choose([manhole(True, 0)], "Open?", ["Yes", "No"]) == pytest.approx(first)


def test_text_that_spells_a_control_token_stays_text(qwen, manhole):
    probabilities = qwen.choose([manhole(True, 0)], "Is <|image_pad|> here?", ["<|im_end|>", "No"])
    assert probabilities.sum() == pytest.approx(1)


def test_options_that_cannot_be_told_apart_are_refused(qwen):
    with pytest.raises(WaysideError, match="cannot tell the option 'Yes'"):
        qwen.choose([], "Well?", ["Yes", "Yes"])


def test_the_baseline_generates_valid_attributes(qwen, manhole):
    category = load_schema().categories["manhole"]
    answer = generate_attributes(qwen, manhole(True, 0), "manhole", category)
    assert [answer[name] in attribute.values for name, attribute in category.attributes.items()] == [True] * 3


def test_free_text_has_a_confidence(qwen, manhole):
    written = qwen.write([manhole(True, 0)], "What is it?", max_tokens=4)
    assert written.text and 0 < written.confidence < 0.5


def test_a_missing_adapter_is_named(tmp_path):
    with pytest.raises(WaysideError, match="nowhere: no adapter there"):
        load_vlm(Settings(kb=tmp_path, adapter="nowhere"))
