"""Lowering a net's memory by rewriting it."""
