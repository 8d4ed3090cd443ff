"""Reverse-mode differentiation of a list of operators."""
