"""Caffe2's name for the error of a net that cannot be exported."""

from netbuilder.onnx.exporting.conversion import ExportError as Unsupported

__all__ = ["Unsupported"]
