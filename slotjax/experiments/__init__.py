"""Configs times overrides times seeds, and the tables that compare them."""
