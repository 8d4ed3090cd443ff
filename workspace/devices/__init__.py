"""The GPUs: where blobs live, how they are fed, and the faults that a device reports."""
