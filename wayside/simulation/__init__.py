"""Synthetic streets with full truth."""
