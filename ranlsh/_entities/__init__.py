"""Entities' pasts: bounded tables of what each card, user or machine has done so far."""
