"""Models on disk: see docs/files.md."""

from netbuilder.files.net_files import load_model, load_net, save_model, save_net
from operators.core.files.atomic import FileError
from operators.core.files.text import text_lines

__all__ = ["FileError", "load_model", "load_net", "save_model", "save_net", "text_lines"]
