"""Nested fields of blobs, which a net takes and gives. `schema` is their public face."""
