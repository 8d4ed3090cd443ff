"""Generators of CPU kernels: loop nests, the walk over a table's rows, and matrix products."""
