"""The schema, labelled exemplars and standards."""
