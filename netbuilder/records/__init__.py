"""Records of named, typed blobs, and the layers that are built over them."""
