"""The back end for NVIDIA's GPUs: the same trace and plan, printed as CUDA C, with products by cuBLAS."""
