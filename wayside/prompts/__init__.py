"""Every prompt, as a template file beside this module."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

PROMPTS = Path(__file__).parent


@cache
def _environment() -> Environment:
    return Environment(loader=FileSystemLoader(PROMPTS), undefined=StrictUndefined, trim_blocks=True)


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(**values)
