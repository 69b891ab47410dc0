"""An OpenStreetMap file to review in an editor. It is marked so that JOSM will not upload it as it stands."""

import datetime
import re
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pandas as pd

from wayside.core.files import replacing

TAGS = {
    "traffic_sign": {"traffic_sign": "yes"},
    "street_light": {"highway": "street_lamp"},
    "signal_light": {"highway": "traffic_signals"},
    "surveillance_camera": {"man_made": "surveillance", "surveillance:type": "camera"},
    "cylindrical_bollard": {"barrier": "bollard"},
    "spherical_bollard": {"barrier": "bollard"},
    "fire_hydrant": {"emergency": "fire_hydrant"},
    "trash_bin": {"amenity": "waste_basket"},
    "manhole": {"man_made": "manhole"},
}
LONGEST_VALUE = 255


def write_osm(path: Path, table: pd.DataFrame, surveyed: datetime.date) -> None:
    """`table` is in WGS84. Categories that OpenStreetMap does not map, such as cones, are left out."""
    rows = table.loc[table["category"].isin(TAGS), ["id", "category", "x", "y", "status"]].itertuples(index=False)
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6" generator="Wayside" upload="never">\n')
        for number, (asset_id, category, longitude, latitude, status) in enumerate(rows, 1):
            tags = TAGS[category] | {
                "wayside:id": re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", asset_id)[:LONGEST_VALUE],
                "fixme": f"From an inventory of {surveyed}, with the status {status}. Check it against the map.",
            }
            file.write(f'  <node id="-{number}" visible="true" lat="{latitude:.7f}" lon="{longitude:.7f}">\n')
            file.writelines(f'    <tag k="{key}" v={quoteattr(value)}/>\n' for key, value in tags.items())
            file.write("  </node>\n")
        file.write("</osm>\n")
