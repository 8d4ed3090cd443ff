"""Models of the first Caffe, read without Caffe."""
