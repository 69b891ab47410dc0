"""Finding assets in images."""
