"""The built-in helpers, a file to a family. Those that Caffe2 has emit the same operators, names and arguments."""
