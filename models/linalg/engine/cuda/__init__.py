"""The CUDA backend: each program becomes one Triton kernel, with one matrix to a thread."""
