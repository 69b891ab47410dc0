"""The best that retrieval over examples could do in place of the grammar, for choosing between the two."""

import json
from pathlib import Path

import numpy as np

from wayside.agents.inspector.calls import call
from wayside.agents.inspector.language.reader import Reader
from wayside.core.settings import Settings
from wayside.evals.questions import read_questions
from wayside.inventory.query import Unanswerable
from wayside.inventory.scene import load_scene
from wayside.inventory.store import Inventory
from wayside.models.text_encoder import load_text_encoder
from wayside.simulation.questions import generate_questions

SLOTS = {"categories", "ids", "where", "radius_m", "field", "count"}
GENERATED = 600


def retrieval_ceiling(folder: Path, file: Path, settings: Settings) -> str:
    """How often the nearest example has the shape of query that the grammar finds, were every slot then filled rightly.

    The examples are generated questions, and the file's own other than rewordings with the same answer.
    """
    scene, model = load_scene(Inventory(folder)), settings.model("text_embedder")
    reader, texts, shapes, answers = Reader(scene, model), [], [], []
    for question in read_questions(file):
        try:
            shapes.append(_shape(reader.read(question.question).calls[-1]))
        except Unanswerable:
            continue
        texts.append(question.question)
        answers.append(str((question.value, question.asset_ids)))
    asked = len(texts)
    for question in generate_questions(scene, GENERATED):
        texts.append(question.question)
        shapes.append(_shape(call("query", query=question.query)))
        answers.append("")
    vectors = load_text_encoder(model).encode(texts)
    similarity = vectors[:asked] @ vectors.T
    similarity[np.array(answers[:asked])[:, None] == answers] = -1
    right = sum(shapes[row] == shapes[nearest] for row, nearest in enumerate(similarity.argmax(axis=1)))
    return f"Retrieval finds the right shape of query for {right} of {asked} questions, among {len(texts)} examples."


def _shape(made: object) -> str:
    def emptied(part: dict[str, object]) -> dict[str, object]:
        return {name: None if name in SLOTS else value for name, value in part.items()}

    return json.dumps(json.loads(json.dumps(made), object_hook=emptied), sort_keys=True)
