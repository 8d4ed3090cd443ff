"""Checkpoints from which training resumes bit for bit: see docs/files.md.

A checkpoint is an array file (see array_file.py) in which each numeric blob stands under its own name. Two metadata
keys hold JSON. `netbuilder_metadata` is the script's `metadata`. `netbuilder_state` has the net's random streams and
totals, string blobs, the state of objects, and which tensors have kept their first shape; the arrays named `!!state/N`
belong to it. It also has the work left before the net is compiled, because the interpreter and the compiler differ in
the last bits.
"""

from netbuilder.files.checkpoint.restoring import restore
from netbuilder.files.checkpoint.saving import save

__all__ = ["restore", "save"]
