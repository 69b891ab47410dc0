"""How well a shape fits each category: the schema's sizes, times what is known of the category's outline."""

import numpy as np

from wayside.core.arrays import Floats
from wayside.knowledge_base.schema import Schema
from wayside.tools.propose.records import CROWNED, Form, Pole
from wayside.tools.shapes import fit_box, fit_plane, fits, spread

OUTLINE_UNKNOWN = 0.4  # a category added to the schema is judged by size alone, which is never enough to assert it


def shape_scores(
    schema: Schema, form: Form, size_m: Floats, centre_height_m: float, outlines: dict[str, float], belief: float
) -> dict[str, float]:
    """`belief` is that the points are one whole, made thing at all."""
    return {
        name: belief
        * (category.form in (form, "any"))
        * fits(size_m[0], *category.width_m)
        * fits(size_m[2], *category.height_m)
        * fits(centre_height_m, *category.centre_height_m)
        * outlines.get(name, OUTLINE_UNKNOWN)
        for name, category in schema.categories.items()
    }


def pole_outlines(pole: Pole) -> dict[str, float]:
    """A bare pole as tall as a lamp column may have lost its lamp to foliage or to the scanner's field of view."""
    tall = fits(pole.height_m, 6.5, 20)
    score = max(0.6 + 0.35 * tall if pole.has_lamp else 0, (0.55 if pole.has_arm else 0.4) * tall, 0.15)
    if pole.crown >= CROWNED:
        score = max(score * fits(pole.crown, 0, CROWNED, 0.4), 0.4) * tall * fits(pole.radius_m, 0, 0.18)
    return {"street_light": score}


def mounted_outlines(xyz: Floats, dull: bool) -> dict[str, float]:
    """A large plate that is `dull`, in a cloud with intensity, is a hoarding and not sheeting."""
    width_m, depth_m, height_m = fit_box(xyz).size_m
    normal, offset_m = fit_plane(xyz)
    flat = (
        fits(spread(offset_m), 0, 0.02, 0.15)
        * fits(abs(normal[2]), 0, 0.5)
        * fits(depth_m, 0, 0.08 + 0.15 * max(width_m, height_m), 0.4)
    )
    tall = fits(height_m / max(width_m, 0.01), 1.7, 6)
    return {
        "traffic_sign": (0.3 + 0.65 * flat)
        * (0.4 if dull and width_m > 1.5 else 1)
        * fits(height_m / max(width_m, 0.01), 0.12, 2.0, 0.4),
        "signal_light": (0.9 - 0.7 * flat)
        * max(tall, 0.7)
        * fits(height_m, 0.5, 1.7)
        * fits(width_m, 0.2, min(1.2, 1.2 * height_m))
        * fits(depth_m, 0.18, 1),
        "surveillance_camera": (0.8 - 0.6 * flat) * fits(height_m, 0.1, 0.45) * fits(width_m, 0.15, 0.8),
    }


def upright_outlines(xyz: Floats, over_m: Floats) -> dict[str, float]:
    height_m = over_m.max()
    width_m, depth_m, _ = fit_box(xyz).size_m
    band = np.digitize(over_m, np.linspace(over_m.min(), height_m, 4)[1:3])
    low_m, middle_m, high_m = (
        max(fit_box(xyz[band == third], 0.03).size_m[0], 0.02) if (band == third).any() else 0.02 for third in range(3)
    )
    widest_m = max(low_m, middle_m, high_m)
    taper, slenderness = high_m / low_m, height_m / widest_m
    solid = fits(depth_m / max(width_m, 0.01), 0.4, 1, 0.3)
    tallest_bin_m = 1.75 if min(low_m, middle_m) > 0.55 else 1.4  # an open lid, but not a person
    even = fits(min(low_m, middle_m, high_m) / widest_m, 0.75, 1, 0.15)
    return {
        "cylindrical_bollard": 0.9 * even * fits(slenderness, 3.2, 20) * fits(widest_m, 0.05, 0.28),
        "traffic_cone": 0.9
        * fits(taper, 0.2, 0.6)
        * fits(middle_m / low_m, 0.5, 0.85, 0.1)
        * fits(slenderness, 1.8, 5),
        "fire_hydrant": 0.8 * solid * fits(slenderness, 1.5, 3.2) * fits(widest_m, 0.25, 0.5) * fits(taper, 0.6, 1.7),
        "spherical_bollard": 0.9 * solid * fits(slenderness, 0.85, 1.3, 0.15) * fits(taper, 0.55, 0.92, 0.1),
        "trash_bin": 0.85
        * solid
        * fits(taper, 0.9, 1.5)
        * fits(widest_m, 0.45, 1.1, 0.25)
        * fits(height_m, 0.75, tallest_bin_m, 0.12),
    }
