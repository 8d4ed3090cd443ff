"""Checkpoints from which training resumes bit for bit: see docs/files.md."""

from netbuilder.files.checkpoint.restoring import restore
from netbuilder.files.checkpoint.saving import save

__all__ = ["restore", "save"]
