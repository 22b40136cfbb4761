"""Decoding what earlier releases stored."""
