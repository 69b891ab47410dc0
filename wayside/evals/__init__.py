"""Metrics, accuracy suites and speed benchmarks."""
