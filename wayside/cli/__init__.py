"""The command line. Commands import their work inside their bodies, so that `--help` is quick."""

import sys

# Importing a module registers its commands.
from wayside.cli import (  # noqa: F401
    bench,
    change,
    detection,
    diagnosis,
    fusion,
    inspector,
    inventory,
    matching,
    points,
    run,
    simulate,
    survey,
    web,
)
from wayside.cli.app import app
from wayside.core.errors import WaysideError


def main() -> None:
    try:
        app()
    except (WaysideError, OSError) as error:
        sys.exit(f"wayside: {' '.join(str(error).split())}")
