"""Synthetic examples of rare defects, made from a knowledge base's intact crops."""

import base64
import io
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from PIL import Image

from wayside.core.arrays import Mask, Pixels
from wayside.core.errors import WaysideError
from wayside.core.images import encoded, read_image
from wayside.core.progress import track
from wayside.core.settings import Settings
from wayside.knowledge_base.effects import EFFECTS, blend, object_mask
from wayside.knowledge_base.exemplars import Added, Exemplar, ExemplarStore, Labelled
from wayside.knowledge_base.schema import Category, Defect, in_words, load_schema
from wayside.models.vlm_server import Server, connect
from wayside.prompts import render

DEFECT_OF: dict[str, Defect] = {
    "rust": "damaged",
    "fading": "faded",
    "graffiti": "graffiti",
    "dirt": "dirty",
    "occlusion": "obstructed",
    "tilt": "tilted",
    "breakage": "damaged",
}
LEAST_SIDE_PX = 32

Label = tuple[str, str]  # an attribute and a value


def synthesize(
    settings: Settings,
    effects: Sequence[str] = (),
    *,
    count: int = 70,
    category: str | None = None,
    label: Label | None = None,
    editor_url: str | None = None,
) -> Added:
    """Adds a variant of each of up to `count` intact crops of a category, with the effects taking turns.

    A variant gets `label`, or else the value that the schema maps to its defect; an attribute is added where there is
    none. Its source is added again, recompressed, with the sound value: so both sides of the attribute are taught.
    """
    if strange := [effect for effect in effects if effect not in EFFECTS]:
        raise WaysideError(f"--effect {strange[0]}: choose among {', '.join(EFFECTS)}.")
    store, schema = ExemplarStore(settings), load_schema(settings.kb)
    editor = connect(editor_url) if editor_url else None
    stored = sorted(store.read(), key=lambda exemplar: exemplar.id)
    items: list[Labelled] = []
    defects = {}
    for name in [schema.require_category(category)] if category else schema.categories:
        kind = schema.categories[name]
        possible = [effect for effect in effects or EFFECTS if effect != "tilt" or kind.form != "flat"]
        intact = [exemplar for exemplar in stored if exemplar.category == name and _is_intact(exemplar, kind, label)]
        for exemplar, effect in track(list(zip(intact[:count], cycle(possible))), f"Synthesizing {name}"):
            image = read_image(store.image_path(exemplar))
            if min(image.shape[:2]) < LEAST_SIDE_PX:
                continue
            attribute, value = label or _label_for(effect, kind)
            if attribute not in kind.attributes:
                defects[attribute, value] = DEFECT_OF[effect]
            mask = object_mask(image)
            if editor:
                variant = _edited(editor, image, mask, effect, name)
            else:
                variant = EFFECTS[effect](image, mask, np.random.default_rng(int(exemplar.id, 16)))
            sound = exemplar.labels.get(attribute) or _sound_value(kind, attribute)
            for picture, shown, how in ((variant, value, effect), (image, sound, "copy")):
                source = f"{how} of {exemplar.id}"
                items.append(
                    Labelled(_recompressed(picture), name, {attribute: shown}, exemplar.group, source, None, True)
                )
    if not items:
        wanted = f"with another value of {label[0]} " if label else ""
        raise WaysideError(f"{store.kb}: has no intact exemplars {wanted}that these effects suit. Teach some first.")
    return store.add(items, defects)


def _is_intact(exemplar: Exemplar, category: Category, label: Label | None) -> bool:
    if label and exemplar.labels.get(label[0], label[1]) == label[1]:
        return False
    flawed = (exemplar.labels.get(name) in attribute.defects for name, attribute in category.attributes.items())
    return not exemplar.synthetic and not any(flawed)


def _label_for(effect: str, category: Category) -> Label:
    for name, attribute in category.attributes.items():
        for value, defect in attribute.defects.items():
            if defect == DEFECT_OF[effect]:
                return name, value
    return DEFECT_OF[effect], "yes"


def _sound_value(category: Category, name: str) -> str:
    attribute = category.attributes.get(name)
    return next((value for value in attribute.values if value not in attribute.defects), "no") if attribute else "no"


def _recompressed(image: Pixels) -> Pixels:
    """Paint has sharper edges than a photo, which a model would otherwise learn in place of the defect."""
    return np.asarray(Image.open(io.BytesIO(encoded(Image.fromarray(image), "JPEG"))))


def _edited(editor: Server, image: Pixels, mask: Mask, effect: str, category: str) -> Pixels:
    """Asks an image-editing model behind the OpenAI images interface, and keeps its work inside the mask."""
    with editor.errors():
        reply = editor.client.images.edit(
            model=editor.model,
            image=("crop.png", encoded(Image.fromarray(image), "PNG"), "image/png"),
            prompt=render("synthesize_defect", category=in_words(category), effect=effect),
            response_format="b64_json",
        )
        picture = Image.open(io.BytesIO(base64.b64decode(reply.to_dict()["data"][0]["b64_json"])))  # type: ignore[index]
    edited = np.asarray(picture.convert("RGB").resize(image.shape[1::-1]))
    return edited if effect == "tilt" else blend(image, edited, mask * 1.0)
