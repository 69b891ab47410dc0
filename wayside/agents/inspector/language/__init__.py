"""Reads a question into typed tool calls with no server: words, then terms, then noun phrases, then the question."""
