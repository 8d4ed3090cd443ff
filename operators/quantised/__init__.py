"""Inference in 8-bit integers: Caffe2's Int8 operators, and ONNX's."""
