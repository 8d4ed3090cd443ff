"""Sparse and sequence operators."""

_SHORT_GRADIENT = "where max_length cuts rows off, Caffe2's gradient has fewer rows than the input, and misaligned ones"

CAFFE2_BUGS = {("PackSegments", 5): _SHORT_GRADIENT, ("PackSegments", 6): _SHORT_GRADIENT}
