"""Prints, compiles, keeps and runs native code."""
