from pathlib import Path

import pytest

from tests.inspector.street import small_street
from wayside.agents.decision import decide
from wayside.agents.inspector import Inspector
from wayside.core.settings import Settings
from wayside.inventory.register import import_register
from wayside.knowledge_base.schema import load_schema


@pytest.fixture(scope="session")
def register(tmp_path_factory):
    """The inventory that data/development.jsonl is about."""
    folder = tmp_path_factory.mktemp("register")
    decide(import_register(Path(__file__).parent / "data" / "register.csv", folder, load_schema()), Settings())
    return folder


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return small_street(tmp_path_factory.mktemp("street"))


@pytest.fixture(scope="module")
def inspector(street):
    return Inspector(street, who="tester")
