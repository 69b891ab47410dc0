"""`wayside serve`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from wayside.cli.app import AdapterOption, InventoryArgument, KbOption, ProfileOption, VlmModelOption, VlmOption, app
from wayside.cli.inspector import WhoOption
from wayside.core.errors import WaysideError
from wayside.core.settings import Profile, Settings


@app.command("serve")
def serve_command(
    folder: InventoryArgument,
    host: Annotated[str, typer.Option(help="Any but loopback needs --token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8080,
    token: Annotated[str | None, typer.Option(envvar="WAYSIDE_TOKEN", help="Visitors must give this secret.")] = None,
    tiles: Annotated[str | None, typer.Option(metavar="URL", help="A background map, with {z}, {x} and {y}.")] = None,
    who: WhoOption = None,
    kb: KbOption = None,
    profile: ProfileOption = Profile.LITE,
    vlm: VlmOption = None,
    vlm_model: VlmModelOption = None,
    adapter: AdapterOption = None,
) -> None:
    """Serve the web app: map, chat, assets, work orders and review."""
    if not find_spec("nicegui"):
        raise WaysideError('The web app is not installed. Run pip install ".[web]" in Wayside\'s folder.')
    from wayside.web.server import serve

    serve(
        folder, Settings(profile, kb, vlm, vlm_model, adapter), host=host, port=port, token=token, tiles=tiles, who=who
    )
