"""The small, blurred pictures on an asset's card."""

import base64
import io
from contextlib import suppress
from typing import NamedTuple

from wayside.core.errors import UnreadableImage
from wayside.core.records import Asset, Change
from wayside.inventory.privacy import shareable_crop
from wayside.inventory.store import Inventory
from wayside.knowledge_base.schema import Schema

PICTURES_ON_A_CARD = 3
PICTURE_PX = (240, 200)


class Picture(NamedTuple):
    jpeg_base64: str
    caption: str
    image: str


def pictures(inventory: Inventory, asset: Asset, schema: Schema) -> list[Picture]:
    """The best views, after the best of the survey before where the asset has changed."""
    views = [(view, f"{view.range_m:.0f} m" if view.range_m else "from above") for view in asset.views]
    if asset.change == Change.MISSING:
        views = [(view, "last seen") for view in asset.views]
    if asset.change in (Change.CHANGED, Change.MOVED):
        sightings = [entry.asset for entry in inventory.history(asset.id) if entry.asset]
        views = [(view, "before") for earlier in sightings[-2:-1] for view in earlier.views[:1]] + views
    category = schema.categories[asset.category]
    pole_height_m = (asset.measured("height_m") or category.height_m[0]) if category.form == "pole" else None
    found = []
    for view, caption in views[:PICTURES_ON_A_CARD]:
        with suppress(UnreadableImage):  # the inventory is whole without its evidence folder
            picture, encoded = shareable_crop(inventory.folder, view, pole_height_m), io.BytesIO()
            picture.thumbnail(PICTURE_PX)
            picture.save(encoded, "JPEG", quality=80)
            found.append(Picture(base64.b64encode(encoded.getvalue()).decode(), caption, view.image))
    return found
