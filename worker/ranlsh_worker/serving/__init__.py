"""The way of a chunk, from its records to their predictions."""
