"""Bytes to batches and back: formats, envelopes and outputs."""
