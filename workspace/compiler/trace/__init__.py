"""Calls reference kernels on stand-ins, which record a graph."""
