"""Benchmarks of the shared model and its join."""
