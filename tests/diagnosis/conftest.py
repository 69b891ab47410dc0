import numpy as np
import pytest
from PIL import Image, ImageDraw

from wayside.core.settings import Settings
from wayside.evals.benchmarks.random_qwen import random_qwen
from wayside.training.learn import learn


def draw_manhole(is_open, seed):
    """A grey cover or a black hole, on noisy asphalt."""
    random = np.random.default_rng(seed)
    picture = Image.fromarray(random.normal(random.uniform(110, 160), 9, (96, 96, 3)).astype(np.uint8))
    pen = ImageDraw.Draw(picture)
    edge = int(random.integers(14, 22))
    pen.ellipse([edge, edge, 96 - edge, 96 - edge], (8, 8, 8) if is_open else (95, 85, 75), (50, 50, 50), 3)
    for x in [] if is_open else range(32, 68, 6):
        pen.line([x, 32, x, 64], (45, 45, 45), 2)
    return np.asarray(picture)


@pytest.fixture(scope="session")
def manhole():
    return draw_manhole


@pytest.fixture(scope="session")
def labels(tmp_path_factory):
    """Twelve manholes to teach from and four to test on, half of them open."""
    folder = tmp_path_factory.mktemp("drawn")
    rows = ["image,category,group,split,lid"]
    for seed in range(16):
        Image.fromarray(draw_manhole(seed % 2, seed)).save(folder / f"{seed}.png")
        rows.append(f"{seed}.png,manhole,g{seed},{'train' if seed < 12 else 'test'},{'open' if seed % 2 else 'closed'}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"


@pytest.fixture(scope="session")
def taught(labels, tmp_path_factory):
    """Settings with a knowledge base that tests may read, but must copy to change."""
    settings = Settings(kb=tmp_path_factory.mktemp("taught") / "kb")
    learn(labels, settings, "train")
    return settings


@pytest.fixture(scope="session")
def tiny_qwen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny-qwen")
    vlm = random_qwen("tiny")
    vlm.model.save_pretrained(folder)
    vlm.processor.save_pretrained(folder)
    return str(folder)
