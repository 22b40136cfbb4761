"""Reaching the brokers, and reading and writing logs."""
