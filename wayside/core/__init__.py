"""Types, camera models, settings and errors."""
