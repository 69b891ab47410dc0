"""An inventory in the formats that other programs read."""

from wayside.inventory.exports.formats import FORMATS, export

__all__ = ["FORMATS", "export"]
